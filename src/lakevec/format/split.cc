#include "lakevec/format/split.h"

#include <array>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/format/file_name.h"
#include "lakevec/format/java_string.h"
#include "lakevec/format/meta_row.h"
#include "lakevec/io/checksum.h"

namespace lakevec {
namespace {

constexpr std::string_view kVectorMagic = "PKVSPLIT";
constexpr std::string_view kDataMagic = "\xDE\xC3\xD2\x30\x2C\x19\xEC\x66";
constexpr std::string_view kIndexedMagic = "\xF2\xF9\xE0\x54\x42\x24\x2E\x31";
constexpr std::string_view kJavaObjectMagic{"\xAC\xED\x00\x05", 4};
constexpr int32_t kIndexedVersion = 1;
constexpr int32_t kFrameVersion = 1;
constexpr int32_t kDataFrame = 1;
constexpr int32_t kIndexedFrame = 3;

// The first versions of DataSplit with a magic number, a deletion vector's cardinality, and the
// total of buckets.
constexpr int32_t kSinceMagic = 2;
constexpr int32_t kSinceCardinality = 4;
constexpr int32_t kSinceTotalBuckets = 6;

constexpr size_t kMinRowBytes = 68;  // A length, a header and seven slots.

class SplitWriter {
 public:
  std::string Finish() { return std::move(out_); }

  void Head(std::string_view magic, int32_t version) {
    out_ += magic;
    PutBig(out_, version);
  }
  void Int(size_t value) { PutBig(out_, static_cast<int32_t>(value)); }

  void Put(const DataSplit& split) {
    if (split.version >= kSinceMagic) Head(kDataMagic, split.version);
    PutBig(out_, split.snapshot_id);
    Sized(split.bucket.partition);
    PutBig(out_, split.bucket.bucket);
    PutJavaString(out_, split.bucket_path);
    if (split.version >= kSinceTotalBuckets && Flag(split.total_buckets.has_value())) {
      PutBig(out_, *split.total_buckets);
    }
    Int(0);  // Retired: the files before a change, and their deletion vectors.
    Flag(false);
    Int(split.files.size());
    for (const DataFileMeta& file : split.files)
      Sized(EncodeMetaRow(file, split.first_absent_field()));
    if (Flag(split.deletion_files.has_value())) {
      Int(split.deletion_files->size());
      for (const std::optional<DeletionFile>& file : *split.deletion_files) {
        if (Flag(file.has_value())) Put(*file, split.version);
      }
    }
    Flag(split.streaming);
    Flag(split.raw_convertible);
  }

  void Put(const VectorSplit& split) {
    Head(kVectorMagic, VectorSplit::kVersion);
    Put(split.data);
    Int(split.payloads.size());
    for (const IndexFileMeta& payload : split.payloads) Sized(EncodeMetaRow(payload));
    std::vector<std::string> names;
    for (const auto& [name, ranges] : split.row_ranges) names.push_back(name);
    std::ranges::sort(names, JavaStringLess);
    Int(names.size());
    for (const std::string& name : names) {
      PutJavaString(out_, name);
      Put(split.row_ranges.at(name));
    }
  }

  void Put(const SegmentSplit& split) {
    Head(SegmentSplit::kMagic, SegmentSplit::kVersion);
    PutBig(out_, split.snapshot_id);
    PutBig(out_, split.plan);
    PutBig(out_, split.number);
    Sized(split.column.Encode());
    Int(split.buckets.size());
    for (const DataSplit& bucket : split.buckets) Put(bucket);
    PutBig(out_, Crc32(out_));
  }

  void Put(const IndexedSplit& split) {
    Head(kIndexedMagic, kIndexedVersion);
    Put(split.data);
    Put(split.ranges);
    if (!Flag(split.scores.has_value())) return;
    Int(split.scores->size());
    for (const float score : *split.scores) PutBig(out_, score);
  }

 private:
  bool Flag(bool value) {
    out_ += static_cast<char>(value);
    return value;
  }

  void Sized(std::string_view bytes) {
    Int(bytes.size());
    out_ += bytes;
  }

  void Put(const DeletionFile& file, int32_t version) {
    PutJavaString(out_, file.path);
    PutBig(out_, file.offset);
    PutBig(out_, file.length);
    if (version >= kSinceCardinality) PutBig(out_, file.cardinality.value_or(-1));
  }

  void Put(const std::vector<PositionRange>& ranges) {
    Int(ranges.size());
    for (const PositionRange range : ranges) {
      PutBig(out_, range.first);
      PutBig(out_, range.last);
    }
  }

  std::string out_;
};

class SplitReader {
 public:
  // Returns (reader.*read)(), which must use all of `bytes`.
  template <typename Split>
  static Split Decode(std::string_view bytes, Split (SplitReader::*read)()) {
    SplitReader reader(bytes);
    try {
      Check(!bytes.starts_with(kJavaObjectMagic),
            "it is a Java object stream; send the bytes of the split's serialize method");
      Split split = (reader.*read)();
      Check(reader.Next().remaining() == 0, "{} bytes follow its end", reader.in_.remaining());
      return split;
    } catch (const Error& error) {
      if (error.code() != Errc::kCorrupt) throw;
      Fail(Errc::kCorrupt, "the split is corrupt at offset {}: {}", reader.item_offset_,
           error.what());
    }
  }

  DataSplit Data() {
    DataSplit split{.version = 1};
    if (ByteReader(Next()).Bytes(kDataMagic.size()) == kDataMagic) {
      split.version = Head(kDataMagic, "DataSplit", DataSplit::kLatestVersion, kSinceMagic);
    }
    split.snapshot_id = Next().Big<int64_t>();
    split.bucket.partition = Sized();
    CheckKeyRow(split.bucket.partition);
    split.bucket.bucket = Next().Big<int32_t>();
    split.bucket_path = ReadJavaString(Next());
    if (split.version >= kSinceTotalBuckets && Flag()) split.total_buckets = Next().Big<int32_t>();
    Check(Next().Big<int32_t>() == 0 && !Flag(), "it has the retired list of earlier files");
    DataFiles(split);
    if (Flag()) {
      const size_t count = Count(1);
      Check(count == split.files.size(), "{} deletion vectors for {} files", count,
            split.files.size());
      for (std::optional<DeletionFile>& file : split.deletion_files.emplace(count)) {
        if (Flag()) file = Deletions(split.version);
      }
    }
    split.streaming = Flag();
    split.raw_convertible = Flag();
    return split;
  }

  VectorSplit Vector() {
    Head(kVectorMagic, kVectorMagic, VectorSplit::kVersion);
    VectorSplit split{Data()};
    for (size_t count = Count(kMinRowBytes); count > 0; --count) {
      const IndexFileMeta& payload = split.payloads.emplace_back(FileMeta<IndexFileMeta>(""));
      Check(payload.global && payload.global->source_meta, "the payload {} has no _SOURCE_META",
            payload.name);
    }
    for (size_t count = Count(6); count > 0; --count) {
      const std::string name = ReadJavaString(Next());
      const auto file = rows_by_name_.find(name);
      Check(file != rows_by_name_.end(), "it has ranges for {}, but no such file", name);
      Check(!split.row_ranges.contains(name), "it has ranges for {} twice", name);
      split.row_ranges[name] = Ranges(file->second);
    }
    return split;
  }

  SegmentSplit Segment() {
    Head(SegmentSplit::kMagic, "segment split", SegmentSplit::kVersion);
    SegmentSplit split{Next().Big<int64_t>(), in_.Big<uint32_t>(), in_.Big<int32_t>(),
                       SideColumn::Decode(Sized())};
    Check(split.column.segments.size() == 1, "it has {} segments", split.column.segments.size());
    for (size_t count = Count(kDataMagic.size()); count > 0; --count) {
      rows_by_name_.clear();
      split.buckets.push_back(Data());
    }
    const uint32_t checksum = Crc32(bytes_.substr(0, in_.offset()));
    Check(Next().Big<uint32_t>() == checksum, "its checksum is wrong");
    return split;
  }

  FramedSplit Framed() {
    Head(kFrameMagic, "split frame", kFrameVersion);
    const auto type = Next().Big<int32_t>();
    if (type == kDataFrame) return Data();
    if (type != kIndexedFrame) Fail(Errc::kUnsupported, "unsupported type {} of split", type);
    Head(kIndexedMagic, "IndexedSplit", kIndexedVersion);
    // Other kinds of table put row ids in these ranges, so the files do not bound them.
    IndexedSplit split{Data(), Ranges(std::numeric_limits<int64_t>::max())};
    if (!Flag()) return split;
    for (float& score : split.scores.emplace(Count(sizeof(float)))) score = in_.Big<float>();
    return split;
  }

 private:
  explicit SplitReader(std::string_view bytes) : bytes_(bytes), in_(bytes) {}

  template <typename... Args>
  static void Check(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds) Fail(Errc::kCorrupt, format, std::forward<Args>(args)...);
  }

  static void CheckKeyRow(std::string_view row) {
    ByteReader in(row);
    const size_t fields = in.Big<uint32_t>();
    Check(8 * (CeilDiv(fields + 8, 64) + fields) <= in.remaining(),
          "a row of {} bytes claims {} fields", row.size(), fields);
  }

  // Returns the reader, and records its offset as the one that an error message will give.
  ByteReader& Next() {
    item_offset_ = in_.offset();
    return in_;
  }

  int32_t Head(std::string_view magic, std::string_view form, int32_t newest, int32_t oldest = 1) {
    Check(Next().Bytes(magic.size()) == magic, "this is not the start of a {}", form);
    const auto version = Next().Big<int32_t>();
    if (version < oldest || version > newest) {
      Fail(Errc::kUnsupported, "unsupported version {} of {} at offset {}; lakevec reads up to {}",
           version, form, item_offset_, newest);
    }
    return version;
  }

  bool Flag() {
    const auto byte = Next().Little<uint8_t>();
    Check(byte <= 1, "a flag is {}, expected 0 or 1", byte);
    return byte == 1;
  }

  size_t Count(size_t least_bytes_each) {
    const auto count = Next().Big<int32_t>();
    Check(count >= 0 && std::cmp_less_equal(count, in_.remaining() / least_bytes_each),
          "a count is {}, but {} bytes remain", count, in_.remaining());
    return count;
  }

  std::string_view Sized() { return in_.Bytes(Count(1)); }

  template <typename Meta>
  Meta FileMeta(std::string_view first_absent) {
    Meta file = DecodeMetaRow<Meta>(Sized(), first_absent);
    CheckFileName(file.name);
    Check(file.size >= 0 && file.rows >= 0, "{} claims {} bytes and {} rows", file.name, file.size,
          file.rows);
    return file;
  }

  void DataFiles(DataSplit& split) {
    int64_t rows = 0;
    for (size_t count = Count(kMinRowBytes); count > 0; --count) {
      const DataFileMeta& file =
          split.files.emplace_back(FileMeta<DataFileMeta>(split.first_absent_field()));
      CheckKeyRow(file.min_key);
      CheckKeyRow(file.max_key);
      Check(rows_by_name_.emplace(file.name, file.rows).second, "it lists {} twice", file.name);
      Check(!__builtin_add_overflow(rows, file.rows, &rows), "its rows do not fit 64 bits");
    }
  }

  DeletionFile Deletions(int32_t version) {
    DeletionFile file{ReadJavaString(Next()), in_.Big<int64_t>(), in_.Big<int64_t>()};
    const int64_t cardinality = version >= kSinceCardinality ? in_.Big<int64_t>() : -1;
    Check(file.offset >= 0 && file.length >= 0 && cardinality >= -1,
          "a deletion vector claims {} rows in {} bytes at {}", cardinality, file.length,
          file.offset);
    if (cardinality >= 0) file.cardinality = cardinality;
    return file;
  }

  std::vector<PositionRange> Ranges(int64_t rows) {
    std::vector<PositionRange> ranges(Count(sizeof(PositionRange)));
    for (PositionRange& range : ranges) {
      range = {Next().Big<int64_t>(), in_.Big<int64_t>()};
      Check(0 <= range.first && range.first <= range.last && range.last < rows,
            "the range {} to {} is not within {} rows", range.first, range.last, rows);
    }
    return ranges;
  }

  std::string_view bytes_;
  ByteReader in_;
  size_t item_offset_ = 0;
  std::map<std::string, int64_t> rows_by_name_;
};

void RelocatePath(std::string& path, std::string_view from, std::string_view to) {
  const std::string folder = std::string(from) + (from.ends_with('/') ? "" : "/");
  if (path.starts_with(folder)) path.replace(0, folder.size() - 1, to);
}

}  // namespace

std::string_view DataSplit::first_absent_field() const {
  constexpr std::array<std::string_view, kLatestVersion> kByVersion = {
      "_FILE_SOURCE",   "_VALUE_STATS_COLS",     "_EXTERNAL_PATH",
      "_EXTERNAL_PATH", "_FIRST_ROW_ID",         "_FIRST_ROW_ID",
      "_WRITE_COLS",    "_WRITE_COLS_SEQUENCES", ""};
  return kByVersion.at(version - 1);
}

std::string DataSplit::Encode() const {
  SplitWriter out;
  out.Put(*this);
  return out.Finish();
}

DataSplit DataSplit::Decode(std::string_view bytes) {
  return SplitReader::Decode(bytes, &SplitReader::Data);
}

std::string VectorSplit::Encode() const {
  SplitWriter out;
  out.Put(*this);
  return out.Finish();
}

VectorSplit VectorSplit::Decode(std::string_view bytes) {
  return SplitReader::Decode(bytes, &SplitReader::Vector);
}

std::string SegmentSplit::Encode() const {
  SplitWriter out;
  out.Put(*this);
  return out.Finish();
}

SegmentSplit SegmentSplit::Decode(std::string_view bytes) {
  return SplitReader::Decode(bytes, &SplitReader::Segment);
}

SearchSplit DecodeSearchSplit(std::string_view bytes) {
  if (bytes.starts_with(SegmentSplit::kMagic)) return SegmentSplit::Decode(bytes);
  return VectorSplit::Decode(bytes);
}

void DataSplit::Relocate(std::string_view from, std::string_view to) {
  RelocatePath(bucket_path, from, to);
  for (size_t i = 0; i < files.size(); ++i) {
    if (auto& path = files[i].external_path) RelocatePath(*path, from, to);
    if (!deletion_files) continue;
    if (auto& deletions = (*deletion_files)[i]) RelocatePath(deletions->path, from, to);
  }
}

void VectorSplit::Relocate(std::string_view from, std::string_view to) {
  data.Relocate(from, to);
  for (IndexFileMeta& payload : payloads) {
    if (payload.external_path) RelocatePath(*payload.external_path, from, to);
  }
}

void SegmentSplit::Relocate(std::string_view from, std::string_view to) {
  for (DataSplit& bucket : buckets) bucket.Relocate(from, to);
  for (SideSegment& segment : column.segments) {
    if (segment.external_path) RelocatePath(*segment.external_path, from, to);
  }
}

std::string EncodeFramed(const FramedSplit& split) {
  SplitWriter out;
  out.Head(kFrameMagic, kFrameVersion);
  out.Int(std::holds_alternative<DataSplit>(split) ? kDataFrame : kIndexedFrame);
  std::visit([&](const auto& inner) { out.Put(inner); }, split);
  return out.Finish();
}

FramedSplit DecodeFramed(std::string_view bytes) {
  return SplitReader::Decode(bytes, &SplitReader::Framed);
}

}  // namespace lakevec
