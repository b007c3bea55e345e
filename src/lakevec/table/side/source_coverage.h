// The sources of one column's segments, of a side index or a global index, laid over one version of
// its table. The visible rows of all buckets form one list of parts, and each segment finds its
// sources among them. Rows that the version lacks get a part in which all are hidden, so a segment
// serves any snapshot, older or newer. A part is a whole file unless a source begins or ends inside
// that.
//
// It knows nothing of what a segment's file holds: ColumnCoverage adds that for vectors, and
// TextCoverage for text. Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/table/side/side_folder.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

// Which rows of the version a coverage has.
enum class CoveredRows { kAll, kOnlyListed };

class SourceCoverage {
 public:
  // Where a part comes from: the rows from `first` on of one of a bucket's parts.
  struct Origin {
    const Bucket* bucket;
    uint32_t part;
    uint32_t first;
  };

  virtual ~SourceCoverage() = default;

  const VersionPtr& version() const { return version_; }
  const SideColumn& column() const { return column_; }
  size_t position() const { return position_; }  // Of the column in the table.

  // One for each of column().segments, in the same order. With kOnlyListed, those without a name
  // are left out.
  const std::vector<IndexSources>& segment_sources() const { return segment_sources_; }
  // Whether a read of that segment's file has failed for good.
  virtual bool IsDamaged(size_t segment) const = 0;

  // The version's visible files with no row hidden, and after them the sources that it lacks.
  const LsmTree& files() const { return files_; }
  // These two have an element for each part that the version has.
  const std::vector<SideSource>& sources() const { return sources_; }
  const std::vector<Origin>& origins() const { return origins_; }
  bool IsPresent(uint32_t part) const { return part < sources_.size(); }
  size_t PresentRows(const IndexSources& segment) const;
  // Those of the version's parts that no segment has, ascending.
  const std::vector<uint32_t>& uncovered_parts() const { return uncovered_parts_; }
  size_t uncovered_rows() const { return uncovered_rows_; }

  // As BucketReader::Select, for all buckets together. Its parts are numbered as in files(), and
  // any that were merged in memory come last.
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const;

 protected:
  // The version must have the column. With kOnlyListed, the rows are just the segments' sources,
  // and a segment without a name stands for rows that no index covers.
  SourceCoverage(VersionPtr version, SideColumn column, CoveredRows rows);

 private:
  void AddPresentParts();
  void AddSegmentSources();
  void AddMergedParts(Context& context, const Bucket& bucket, const LsmTree& selected,
                      LsmTree& all) const;
  LsmTree SelectRows(Context& context, const Filter* filter) const;

  VersionPtr version_;
  SideColumn column_;
  size_t position_;
  CoveredRows rows_;
  LsmTree files_;
  std::vector<SideSource> sources_;
  std::vector<Origin> origins_;
  std::vector<IndexSources> segment_sources_;
  std::vector<uint32_t> uncovered_parts_;
  size_t uncovered_rows_ = 0;
  SelectionCache selections_;
};

// For each visible part of the bucket, the stored rows from which it reads `column`.
std::vector<SideSource> SourcesOfParts(const Bucket& bucket, size_t column);

// The position of the column in the table, or empty if it has been dropped, or no longer has the
// type that the index needs.
std::optional<size_t> FindSideColumn(const Definition& definition, const SideColumn& column);

}  // namespace lakevec
