#include "lakevec/format/source_meta.h"

#include <arrow/util/utf8.h>

#include "lakevec/base/bytes.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr int32_t kVersion = 1;
constexpr size_t kMinFileBytes = 10;

std::u16string ToUtf16(std::string_view text) {
  return Unwrap(arrow::util::UTF8StringToUTF16(text), "a file name", Errc::kCorrupt);
}

// Java's modified UTF-8 encodes each UTF-16 code unit alone, and NUL in two bytes.
void PutJavaString(std::string& out, std::string_view text) {
  std::string bytes;
  const auto put = [&](unsigned byte) { bytes += static_cast<char>(byte); };
  for (const unsigned unit : ToUtf16(text)) {
    if (unit > 0 && unit < 0x80) {
      put(unit);
      continue;
    }
    if (unit >= 0x800) put(0xE0 | unit >> 12);
    put(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3F) : 0xC0 | unit >> 6);
    put(0x80 | (unit & 0x3F));
  }
  PutBig<uint16_t>(out, bytes.size());
  out += bytes;
}

std::string ReadJavaString(ByteReader& outer) {
  ByteReader in(outer.Bytes(outer.Big<uint16_t>()));
  std::u16string units;
  while (in.remaining() > 0) {
    const auto lead = in.Little<uint8_t>();
    const int length = std::countl_one(lead);
    unsigned unit = lead & 0x7F >> length;
    bool valid = length == 0 || length == 2 || length == 3;
    for (int i = 1; valid && i < length; ++i) {
      const auto next = in.Little<uint8_t>();
      valid = (next & 0xC0) == 0x80;
      unit = unit << 6 | (next & 0x3F);
    }
    if (!valid) Fail(Errc::kCorrupt, "a file name is not in Java's modified UTF-8");
    units += static_cast<char16_t>(unit);
  }
  return Unwrap(arrow::util::UTF16StringToUTF8(units), "a file name", Errc::kCorrupt);
}

}  // namespace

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
  PutBig(out, kVersion);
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
  if (const auto version = in.Big<int32_t>(); version != kVersion) {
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

bool JavaStringLess(std::string_view a, std::string_view b) { return ToUtf16(a) < ToUtf16(b); }

}  // namespace lakevec
