// A vector column's segments over one version (source_coverage.h), each with its payload.
// Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/side/source_coverage.h"

namespace lakevec {

class ColumnCoverage final : public SourceCoverage {
 public:
  ColumnCoverage(VersionPtr covered, const SideFolder& folder, SideColumn listed,
                 CoveredRows rows = CoveredRows::kAll);

  const VectorField& field() const { return field_; }
  // One for each of segment_sources().
  const std::vector<Segment>& segments() const { return segments_; }
  bool IsDamaged(size_t segment) const override {
    return segments_[segment].payload && segments_[segment].payload->is_damaged();
  }

 private:
  VectorField field_;
  std::vector<IndexFileMeta> payload_files_;
  std::vector<Segment> segments_;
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

// The column at `position`, with the dimension, metric and index that its segments give it.
VectorField FieldOf(const Definition& definition, size_t position, const SideColumn& column);

// The path of a payload of Paimon's global index.
std::string GlobalPayloadPath(const Store& store, const SideSegment& segment);

std::shared_ptr<const Payload> OpenSidePayload(Store& store, const SideFolder& folder,
                                               const VectorField& field,
                                               const SideSegment& segment);

}  // namespace lakevec
