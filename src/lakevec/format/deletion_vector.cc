#include "lakevec/format/deletion_vector.h"

#include <roaring/roaring.h>

#include <memory>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/io/checksum.h"

namespace lakevec {
namespace {

constexpr std::string_view kMagic32 = "\x5E\x43\xF2\xD0";
constexpr std::string_view kMagic64 = "\xD1\xD3\x39\x64";

using Roaring = std::unique_ptr<roaring_bitmap_t, decltype(&roaring_bitmap_free)>;

Bitmap DecodeRoaring(std::string_view bytes, size_t rows) {
  // The size is checked first because CRoaring prints to stderr when it fails to decode.
  const Roaring roaring(roaring_bitmap_portable_deserialize_size(bytes.data(), bytes.size()) > 0
                            ? roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size())
                            : nullptr,
                        roaring_bitmap_free);
  if (!roaring) Fail(Errc::kCorrupt, "a deletion vector is not a Roaring bitmap");
  Bitmap deleted(rows);
  const auto add = [](uint32_t position, void* state) {
    Bitmap& bitmap = *static_cast<Bitmap*>(state);
    if (position < bitmap.size()) bitmap.Set(position);
    return position < bitmap.size();
  };
  if (!roaring_iterate(roaring.get(), add, &deleted)) {
    Fail(Errc::kCorrupt, "a deletion vector names a row beyond the {} of its data file", rows);
  }
  return deleted;
}

Bitmap DecodeBody(std::string_view body, size_t rows) {
  ByteReader in(body);
  const std::string_view magic = in.Bytes(kMagic32.size());
  if (magic == kMagic64) {
    const auto bitmaps = in.Little<uint64_t>();
    if (bitmaps == 0) return Bitmap(rows);
    if (bitmaps > 1 || in.Little<uint32_t>() != 0) {
      Fail(Errc::kCorrupt, "a deletion vector names a row beyond the {} of its data file", rows);
    }
  } else if (magic != kMagic32) {
    Fail(Errc::kCorrupt, "a deletion vector has an unknown magic number");
  }
  return DecodeRoaring(in.Bytes(in.remaining()), rows);
}

}  // namespace

void DeletionFileWriter::Add(const std::string& data_file, const Bitmap& deleted) {
  std::vector<uint32_t> positions;
  positions.reserve(deleted.count());
  deleted.ForEach([&](size_t position) { positions.push_back(position); });
  const Roaring roaring(roaring_bitmap_of_ptr(positions.size(), positions.data()),
                        roaring_bitmap_free);
  roaring_bitmap_run_optimize(roaring.get());
  std::string body(kMagic32);
  body.resize(body.size() + roaring_bitmap_portable_size_in_bytes(roaring.get()));
  roaring_bitmap_portable_serialize(roaring.get(), &body[kMagic32.size()]);

  ranges_.push_back({data_file, static_cast<int32_t>(bytes_.size()),
                     static_cast<int32_t>(body.size()), static_cast<int64_t>(deleted.count())});
  PutBig<uint32_t>(bytes_, body.size());
  bytes_ += body;
  PutBig(bytes_, Crc32(body));
}

Bitmap ReadDeletionVector(const ByteSource& file, const DeletionRange& range, size_t rows) {
  return WithErrorContext(file.name(), [&] {
    const auto size = ByteReader(file.Read(range.offset, 4).bytes).Big<uint32_t>();
    const Blob blob = file.Read(range.offset + uint64_t{4}, size + uint64_t{4});
    ByteReader in(blob.bytes);
    const std::string_view body = in.Bytes(size);
    // The 64-bit form counts the size and the checksum in its length.
    if (range.length != int64_t{size} + (body.starts_with(kMagic64) ? 8 : 0) ||
        in.Big<uint32_t>() != Crc32(body)) {
      Fail(Errc::kCorrupt, "the deletion vector at offset {} has a wrong length or checksum",
           range.offset);
    }
    return DecodeBody(body, rows);
  });
}

}  // namespace lakevec
