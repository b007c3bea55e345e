#include "lakevec/format/source_meta.h"

#include "lakevec/base/error.h"

namespace lakevec {

constexpr int32_t kSourceMetaVersion = 1;
constexpr size_t kMinFileBytes = 10;  // A name's 2-byte length, and an 8-byte row count.

int64_t SourceMeta::rows() const {
  int64_t total = 0;
  for (const File& file : files) total += file.rows;
  return total;
}

std::string SourceMeta::Encode() const {
  if (level <= 0 || rows() <= 0) {
    Fail(Errc::kInvalidArgument, "an index needs rows above level 0, but has {} at level {}",
         rows(), level);
  }
  std::string out;
  PutBig(out, kSourceMetaVersion);
  PutBig(out, level);
  PutBig<uint32_t>(out, files.size());
  for (const File& file : files) {
    PutJavaString(out, file.name);
    PutBig(out, file.rows);
  }
  return out;
}

SourceMeta SourceMeta::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  if (const auto version = in.Big<int32_t>(); version != kSourceMetaVersion) {
    Fail(Errc::kUnsupported, "_SOURCE_META version {} is not supported", version);
  }
  SourceMeta meta{.level = in.Big<int32_t>()};
  const auto count = in.Big<uint32_t>();
  if (meta.level <= 0 || count == 0 || count > in.remaining() / kMinFileBytes) {
    Fail(Errc::kCorrupt, "_SOURCE_META claims {} files at level {}", count, meta.level);
  }
  for (uint32_t i = 0; i < count; ++i) {
    const File& file = meta.files.emplace_back(File{ReadJavaString(in), in.Big<int64_t>()});
    if (file.rows < 0 || !std::in_range<int32_t>(file.rows)) {
      Fail(Errc::kCorrupt, "_SOURCE_META claims {} rows for {}", file.rows, file.name);
    }
  }
  if (in.remaining() > 0) Fail(Errc::kCorrupt, "_SOURCE_META has bytes after its last file");
  return meta;
}

GlobalIndexMeta SourceMeta::ToGlobalIndex(int32_t field_id, std::string index_meta) const {
  return {.first_row = 0,
          .last_row = rows() - 1,
          .field_id = field_id,
          .index_meta = std::move(index_meta),
          .source_meta = Encode()};
}

}  // namespace lakevec
