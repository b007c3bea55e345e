#include "lakevec/table/side/column_coverage.h"

namespace lakevec {
namespace {

std::shared_ptr<const Payload> OpenGlobalPayload(Store& store, const VectorField& field,
                                                 const SideSegment& segment) {
  const std::string path = GlobalPayloadPath(store, segment);
  return store.OpenPayload(path, store.Opener(path, segment.bytes),
                           {field.dim, field.metric, field.index}, segment.ordinals());
}

}  // namespace

std::string GlobalPayloadPath(const Store& store, const SideSegment& segment) {
  if (!segment.external_path) return store.Path("index/" + segment.name);
  return store.files().Resolve(*segment.external_path, PathSource::kMetadata);
}

VectorField FieldOf(const Definition& definition, size_t position, const SideColumn& column) {
  VectorField field = VectorFieldAt(definition, position);
  field.dim = column.dim;
  field.metric = ParseMetric(column.metric);
  field.index = column.type;
  return field;
}

std::shared_ptr<const Payload> OpenSidePayload(Store& store, const SideFolder& folder,
                                               const VectorField& field,
                                               const SideSegment& segment) {
  if (segment.name.empty()) return nullptr;
  return store.OpenPayload(folder.PathOf(segment.name), folder.Opener(segment),
                           {field.dim, field.metric, field.index}, segment.ordinals());
}

ColumnCoverage::ColumnCoverage(VersionPtr covered, const SideFolder& folder, SideColumn listed,
                               CoveredRows rows)
    : SourceCoverage(std::move(covered), std::move(listed), rows),
      field_(FieldOf(*version()->definition, position(), column())) {
  Store& store = *version()->store;
  payload_files_.reserve(column().segments.size());  // Segments point into it.
  for (const SideSegment& stored : column().segments) {
    if (rows == CoveredRows::kOnlyListed && stored.name.empty()) continue;
    payload_files_.push_back({column().type, stored.name, stored.bytes, stored.vectors});
    segments_.push_back({segment_sources()[segments_.size()], &payload_files_.back(),
                         column().is_global ? OpenGlobalPayload(store, field_, stored)
                                            : OpenSidePayload(store, folder, field_, stored),
                         Calibration::FromProperties(stored.calibration),
                         /*is_optional=*/true});
  }
}

}  // namespace lakevec
