// The units of work that planners hand to workers. All but SegmentSplit are in Java's byte forms.
// Integers are big-endian, except inside the rows that describe files (meta_row.h).
//
// Decoding throws kUnsupported for a version from the future, and otherwise kCorrupt with the
// offset. What Java wrote encodes back to the same bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lakevec/format/manifest.h"
#include "lakevec/format/side_manifest.h"

namespace lakevec {

// Where one data file's deletion vector lies.
struct DeletionFile {
  std::string path;
  int64_t offset = 0;
  int64_t length = 0;
  std::optional<int64_t> cardinality;

  bool operator==(const DeletionFile&) const = default;
};

// Some of the files of one bucket.
struct DataSplit {
  static constexpr int32_t kLatestVersion = 9;

  int32_t version = kLatestVersion;  // Encode omits the members that this version lacks.
  int64_t snapshot_id = 0;
  BucketId bucket;
  std::string bucket_path;  // The planner's absolute path or URI.
  std::optional<int32_t> total_buckets;
  std::vector<DataFileMeta> files;
  std::optional<std::vector<std::optional<DeletionFile>>> deletion_files;  // One for each file.
  bool streaming = false;
  bool raw_convertible = false;

  // Replaces the leading folder `from` with `to` in every path, for a worker that reaches the table
  // at another location than the planner did.
  void Relocate(std::string_view from, std::string_view to);

  // The first of DataFileMeta's fields that this version lacks. Empty for the latest.
  std::string_view first_absent_field() const;

  std::string Encode() const;
  static DataSplit Decode(std::string_view bytes);

  bool operator==(const DataSplit&) const = default;
};

// Physical positions in one data file.
struct PositionRange {
  int64_t first = 0;
  int64_t last = 0;  // Inclusive.

  bool operator==(const PositionRange&) const = default;
};

// The rows that a search may return, by file name. A file without an entry allows all of its rows;
// one with an empty entry allows none. Ranges may overlap, and come in any order.
using RowRanges = std::map<std::string, std::vector<PositionRange>>;

// Java's BucketVectorSearchSplit:
//
//   "PKVSPLIT" | version | DataSplit | count, payloads | count, (file name, count, ranges)
struct VectorSplit {
  // The version also fixes the fields of IndexFileMeta, which nothing in the bytes describes.
  static constexpr int32_t kVersion = 1;

  DataSplit data;
  // The bucket's vector index files, including stale ones: the worker decides which are current.
  std::vector<IndexFileMeta> payloads;
  RowRanges row_ranges;

  std::string Encode() const;
  static VectorSplit Decode(std::string_view bytes);

  void Relocate(std::string_view from, std::string_view to);

  bool operator==(const VectorSplit&) const = default;
};

// One segment of a side or global index, or some rows that have none, for a search that a
// VectorSplit cannot describe. This form is lakevec's own:
//
//   "LVSEGSPL" | version | snapshot | plan | number | column as JSON | count, DataSplits | CRC-32
struct SegmentSplit {
  static constexpr std::string_view kMagic = "LVSEGSPL";
  static constexpr int32_t kVersion = 1;

  int64_t snapshot_id = 0;
  uint32_t plan =
      0;  // A checksum of all of the column's segments, which can change within a snapshot.
  int32_t number = 0;  // Its place in a plan without a filter, which identifies it and breaks ties.
  // The searched column, with exactly one segment, whose sources are the rows of this split. If
  // the segment has no name, they are scanned.
  SideColumn column;
  // The files that hold those rows, and any others that decide which of them are visible.
  std::vector<DataSplit> buckets;

  std::string Encode() const;
  static SegmentSplit Decode(std::string_view bytes);

  void Relocate(std::string_view from, std::string_view to);

  bool operator==(const SegmentSplit&) const = default;
};

// What a worker can search.
using SearchSplit = std::variant<VectorSplit, SegmentSplit>;
SearchSplit DecodeSearchSplit(std::string_view bytes);

// Chosen rows of one file: the form in which Java takes hits back, and reads their columns.
struct IndexedSplit {
  DataSplit data;
  std::vector<PositionRange> ranges;
  std::optional<std::vector<float>> scores;  // One for each row, by position.

  bool operator==(const IndexedSplit&) const = default;
};

// What Java's SplitSerializer frames: "SPLIT_V1" | version | type | the split.
using FramedSplit = std::variant<DataSplit, IndexedSplit>;
inline constexpr std::string_view kFrameMagic = "SPLIT_V1";
std::string EncodeFramed(const FramedSplit& split);
FramedSplit DecodeFramed(std::string_view bytes);

// A split as JSON for people to read, with Java's field names, and bytes in hexadecimal.
std::string ToJson(const DataSplit& split);
std::string ToJson(const VectorSplit& split);
std::string ToJson(const SegmentSplit& split);
std::string ToJson(const IndexedSplit& split);
// Decodes a SearchSplit or a FramedSplit, whichever `bytes` holds, and returns its JSON.
std::string SplitToJson(std::string_view bytes);

}  // namespace lakevec
