// One column's segments, of a side index or a global index, laid over one version of its table. The
// visible rows of all buckets form one list of parts, and each segment finds its sources among
// them. Rows that the version lacks get a part in which all are hidden, so a segment serves any
// snapshot, older or newer. A part is a whole file unless a source begins or ends inside that.
//
// Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/side/side_folder.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

// Which rows of the version a coverage has.
enum class CoveredRows { kAll, kOnlyListed };

class ColumnCoverage {
 public:
  // Where a part comes from: the rows from `first` on of one of a bucket's parts.
  struct Origin {
    const Bucket* bucket;
    uint32_t part;
    uint32_t first;
  };

  // The version must have the column. With kOnlyListed, the rows are just the segments' sources,
  // and a segment without a name stands for rows that no index covers.
  ColumnCoverage(VersionPtr version, const SideFolder& folder, SideColumn column,
                 CoveredRows rows = CoveredRows::kAll);

  const VersionPtr& version() const { return version_; }
  const SideColumn& column() const { return column_; }
  const VectorField& field() const { return field_; }

  // One for each of column().segments, in the same order. With kOnlyListed, those without a name
  // are left out.
  const std::vector<Segment>& segments() const { return segments_; }
  // The version's visible files with no row hidden, and after them the sources that it lacks.
  const LsmTree& files() const { return files_; }
  // These two have an element for each part that the version has.
  const std::vector<SideSource>& sources() const { return sources_; }
  const std::vector<Origin>& origins() const { return origins_; }
  bool IsPresent(uint32_t part) const { return part < sources_.size(); }
  size_t PresentRows(const Segment& segment) const;
  // Those of the version's parts that no segment has, ascending.
  std::vector<uint32_t> UncoveredParts() const;
  size_t uncovered_rows() const { return uncovered_rows_; }

  // As BucketReader::Select, for all buckets together. Its parts are numbered as in files(), and
  // any that were merged in memory come last.
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const;

 private:
  void AddPresentParts();
  void AddSegments(const SideFolder& folder);
  void AddMergedParts(Context& context, const Bucket& bucket, const LsmTree& selected,
                      LsmTree& all) const;
  LsmTree SelectRows(Context& context, const Filter* filter) const;

  VersionPtr version_;
  SideColumn column_;
  CoveredRows rows_;
  VectorField field_;
  LsmTree files_;
  std::vector<SideSource> sources_;
  std::vector<Origin> origins_;
  std::vector<IndexFileMeta> payload_files_;
  std::vector<Segment> segments_;
  size_t uncovered_rows_ = 0;
  SelectionCache selections_;
};

// Runs `use`, which reads the segment's payload and no other file. If the segment is optional, and
// its payload is damaged or gone, this marks it so and returns false.
template <typename Use>
bool TryPayload(const Segment& segment, Use use) try {
  if (segment.payload->is_damaged()) return false;
  use();
  return true;
} catch (const Error& error) {
  if (!segment.is_optional || !IsDamage(error)) throw;
  segment.payload->MarkDamaged();
  return false;
}

// For each visible part of the bucket, the stored rows from which it reads `column`.
std::vector<SideSource> SourcesOfParts(const Bucket& bucket, size_t column);

// The position of the column in the table, or empty if it has been dropped or can no longer be
// searched.
std::optional<size_t> FindSideColumn(const Definition& definition, const SideColumn& column);

// The column at `position`, with the dimension, metric and index that its segments give it.
VectorField FieldOf(const Definition& definition, size_t position, const SideColumn& column);

// The path of a payload of Paimon's global index.
std::string GlobalPayloadPath(const Store& store, const SideSegment& segment);

std::shared_ptr<const Payload> OpenSidePayload(Store& store, const SideFolder& folder,
                                               const VectorField& field,
                                               const SideSegment& segment);

}  // namespace lakevec
