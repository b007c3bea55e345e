#include "lakevec/table/side/segment_split.h"

#include <algorithm>
#include <map>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/io/checksum.h"
#include "lakevec/table/version/bucket_split.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {
namespace {

// Rows without an index are cut into splits with about this many bytes of vectors.
constexpr size_t kScannedBytesPerSplit = 128 << 20;

enum class Purpose { kSearch, kBuild };

// Adds the files that a worker needs to read one part, and for a search to know which of its rows
// are visible.
void AddNeededFiles(const Bucket& bucket, uint32_t part, Purpose purpose,
                    std::set<uint32_t>& files) {
  const Definition& definition = *bucket.definition();
  if (purpose == Purpose::kSearch && definition.merges_on_read()) {
    for (uint32_t file = files.size(); file < bucket.files().size(); ++file) files.insert(file);
    return;
  }
  files.insert(bucket.OriginOf(part).file);
  for (size_t column = 0; definition.evolves && column < definition.width(); ++column) {
    files.insert(bucket.OriginOf(part, column).file);
  }
}

// Groups of the parts that must be scanned, each within one bucket. A bucket that is merged on
// read stays whole, since each of its splits would have to merge all of it.
std::vector<std::vector<uint32_t>> GroupUncoveredParts(const ColumnCoverage& coverage) {
  std::vector<std::vector<uint32_t>> groups;
  const Bucket* bucket = nullptr;
  size_t bytes = 0;
  for (const uint32_t part : coverage.uncovered_parts()) {
    const size_t more = coverage.sources()[part].rows * coverage.field().row_bytes();
    const bool is_full =
        bytes + more > kScannedBytesPerSplit && !coverage.version()->definition->merges_on_read();
    if (coverage.origins()[part].bucket != bucket || is_full) {
      groups.emplace_back();
      bucket = coverage.origins()[part].bucket;
      bytes = 0;
    }
    groups.back().push_back(part);
    bytes += more;
  }
  return groups;
}

// A split of the coverage's `parts`, which are the sources of `segment`. If the rows have no index,
// `segment` has no name.
SegmentSplit MakeSplit(const ColumnCoverage& coverage, SideSegment segment,
                       std::span<const uint32_t> parts, size_t number, Purpose purpose) {
  const Version& version = *coverage.version();
  Require(IsUtf8(version.store->root()), "a split cannot name {}, which is not UTF-8",
          version.store->root());
  std::map<BucketId, std::set<uint32_t>> needed;
  // If two segments list the same rows, the coverage gives them to the first. The second's split
  // lists them as absent, so that no row is in two splits.
  segment.sources.clear();
  for (const uint32_t part : parts) {
    if (!coverage.IsPresent(part)) {
      segment.sources.push_back({.rows = coverage.files().parts[part].file->rows()});
      continue;
    }
    segment.sources.push_back(coverage.sources()[part]);
    const ColumnCoverage::Origin& origin = coverage.origins()[part];
    AddNeededFiles(*origin.bucket, origin.part, purpose, needed[origin.bucket->id()]);
  }

  const SideColumn& column = coverage.column();
  SegmentSplit split{version.snapshot_id(),
                     /*plan=*/0,
                     static_cast<int32_t>(number),
                     {column.field_id,
                      column.dim,
                      column.metric,
                      column.type,
                      column.options,
                      {std::move(segment)},
                      column.is_global}};
  for (const auto& [id, numbers] : needed) {
    const Bucket& bucket = *version.buckets.at(id);
    std::vector<ManifestEntry> files;
    for (const uint32_t file : numbers) files.push_back(bucket.files()[file]);
    split.buckets.push_back(ToDataSplit(bucket, split.snapshot_id, files));
  }
  return split;
}

}  // namespace

SegmentSplit MakeBuildSplit(const ColumnCoverage& coverage, std::span<const uint32_t> parts,
                            size_t number) {
  return MakeSplit(coverage, {}, parts, number, Purpose::kBuild);
}

std::vector<SegmentSplit> PlanSegmentSplits(const ColumnCoverage& coverage, const Filter* filter) {
  const auto is_wanted = [&](uint32_t part) {
    return coverage.IsPresent(part) &&
           (filter == nullptr || PartitionMayMatch(*coverage.origins()[part].bucket, *filter));
  };
  std::vector<SegmentSplit> splits;
  const uint32_t plan = Crc32(coverage.column().Encode());
  size_t next_number = 0;
  const auto add = [&](const SideSegment& segment, std::span<const uint32_t> parts) {
    const size_t number = next_number++;
    if (std::ranges::none_of(parts, is_wanted)) return;
    splits.emplace_back(MakeSplit(coverage, segment, parts, number, Purpose::kSearch)).plan = plan;
  };
  for (size_t i = 0; i < coverage.segments().size(); ++i) {
    add(coverage.column().segments[i], coverage.segments()[i].sources.parts);
  }
  for (const std::vector<uint32_t>& parts : GroupUncoveredParts(coverage)) add({}, parts);
  return splits;
}

std::shared_ptr<const ColumnCoverage> OpenSegmentSplit(
    const std::shared_ptr<Store>& store, const std::shared_ptr<const Definition>& definition,
    const SideFolder& folder, const SegmentSplit& split,
    const std::function<std::shared_ptr<const Bucket>(const DataSplit&)>& open_bucket) {
  Require(FindSideColumn(*definition, split.column).has_value(),
          "its column, with the id {} and {} dimensions, is not in the schema",
          split.column.field_id, split.column.dim);
  auto version = std::make_shared<Version>(Version{store, definition});
  for (const DataSplit& bucket : split.buckets) {
    Require(version->buckets.emplace(bucket.bucket, open_bucket(bucket)).second,
            "it has bucket {} twice", bucket.bucket.bucket);
  }
  return std::make_shared<const ColumnCoverage>(version, folder, split.column,
                                                CoveredRows::kOnlyListed);
}

}  // namespace lakevec
