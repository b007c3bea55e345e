// One column's side index, laid over one version of its table. The visible files of all buckets
// form one list of parts, and each segment finds its sources among them. A source that the version
// lacks gets a part whose rows are all hidden, so a segment serves any snapshot, older or newer.
//
// Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/side/side_folder.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

class SideCoverage {
 public:
  // The version must have the column.
  SideCoverage(VersionPtr version, const SideFolder& folder, SideColumn column);

  const VersionPtr& version() const { return version_; }
  const SideColumn& column() const { return column_; }
  const VectorField& field() const { return field_; }

  // One for each of the column's, in the same order.
  const std::vector<Segment>& segments() const { return segments_; }
  // The version's visible files with no row hidden, and after them the sources that it lacks.
  const LsmTree& files() const { return files_; }
  // One for each of the version's own files.
  const std::vector<SideSource>& sources() const { return sources_; }
  bool IsPresent(uint32_t part) const { return part < sources_.size(); }

  // As BucketReader::Select, for all buckets together. Its parts are numbered as in files(), and
  // any that were merged in memory come last.
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const;

 private:
  LsmTree SelectRows(Context& context, const Filter* filter) const;

  VersionPtr version_;
  SideColumn column_;
  VectorField field_;
  LsmTree files_;
  std::vector<SideSource> sources_;
  std::vector<IndexFileMeta> payload_files_;
  std::vector<Segment> segments_;
  SelectionCache selections_;
};

// Runs `use`, which reads the segment's payload and no other file. If that is a side index's, and
// is damaged or gone, this marks it so and returns false.
template <typename Use>
bool TrySidePayload(const Segment& segment, Use use) try {
  if (segment.payload->is_damaged()) return false;
  use();
  return true;
} catch (const Error& error) {
  if (!segment.is_side || !IsDamage(error)) throw;
  segment.payload->MarkDamaged();
  return false;
}

// The position of the column in the table, or empty if it has been dropped or can no longer be
// searched.
std::optional<size_t> FindSideColumn(const Definition& definition, const SideColumn& column);

// The column at `position`, with the dimension, metric and index that the side index gives it.
VectorField FieldOf(const Definition& definition, size_t position, const SideColumn& column);

std::shared_ptr<const Payload> OpenSidePayload(Store& store, const SideFolder& folder,
                                               const VectorField& field,
                                               const SideSegment& segment);

}  // namespace lakevec
