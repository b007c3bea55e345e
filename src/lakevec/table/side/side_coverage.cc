#include "lakevec/table/side/side_coverage.h"

#include <map>

#include "lakevec/base/parallel_io.h"

namespace lakevec {

std::optional<size_t> FindSideColumn(const Definition& definition, const SideColumn& column) {
  const std::vector<Field>& fields = definition.schema.fields;
  const auto field = std::ranges::find(fields, column.field_id, &Field::id);
  if (field == fields.end() || !field->type.is_searchable()) return std::nullopt;
  if (field->type.is_float_vector() && field->type.size != column.dim) return std::nullopt;
  return field - fields.begin();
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
  uint32_t ordinals = 0;
  for (const SideSource& source : segment.sources) ordinals += source.rows;
  const std::string path = folder.PathOf(segment.name);
  const auto open = [files = folder.files(), path, seal = SealOf(segment)] {
    return OpenChecked(*files, path, seal);
  };
  return store.OpenPayload(path, open, {field.dim, field.metric, field.index}, ordinals);
}

SideCoverage::SideCoverage(VersionPtr version, const SideFolder& folder, SideColumn column)
    : version_(std::move(version)), column_(std::move(column)) {
  const Definition& definition = *version_->definition;
  field_ = FieldOf(definition, FindSideColumn(definition, column_).value(), column_);
  std::map<SideSource, uint32_t> uncovered;
  for (const auto& [id, bucket] : version_->buckets) {
    const std::string partition = Store::PartitionPath(definition, id.partition);
    for (size_t i = 0; i < bucket->visible_files().size(); ++i) {
      const DataFileMeta& file = bucket->files()[i].file;
      sources_.push_back({fmt::format("{}{}bucket-{}/{}", partition, partition.empty() ? "" : "/",
                                      id.bucket, file.name),
                          file.rows, file.size});
      uncovered[sources_.back()] = files_.parts.size();
      files_.parts.push_back(bucket->parts()[i]);
    }
  }

  payload_files_.reserve(column_.segments.size());  // Segments point into it.
  for (const SideSegment& stored : column_.segments) {
    IndexSources own{{.level = static_cast<int32_t>(segments_.size())}};
    for (const SideSource& source : stored.sources) {
      own.meta.files.push_back({source.path, source.rows});
      const auto present = uncovered.extract(source);
      own.parts.push_back(present ? present.mapped() : files_.parts.size());
      if (present) continue;
      files_.parts.push_back(
          AllHidden(std::make_shared<DataFile>(source.path, source.rows, version_->definition)));
    }
    payload_files_.push_back({column_.type, stored.name, stored.bytes, stored.vectors});
    segments_.push_back({std::move(own), &payload_files_.back(),
                         OpenSidePayload(*version_->store, folder, field_, stored),
                         Calibration::FromProperties(stored.calibration), /*is_side=*/true});
  }
}

LsmTree SideCoverage::SelectRows(Context& context, const Filter* filter) const {
  std::vector<const Bucket*> buckets;
  for (const auto& [id, bucket] : version_->buckets) buckets.push_back(bucket.get());
  std::vector<std::shared_ptr<const LsmTree>> trees(buckets.size());
  ParallelReads(context, version_->store->remote(), buckets.size(),
                [&](size_t b) { trees[b] = buckets[b]->reader().Select(context, filter)->tree(); });

  LsmTree all = files_;
  for (size_t b = 0, first = 0; b < buckets.size(); ++b) {
    const std::vector<Part>& own = trees[b]->parts;
    const size_t visible = buckets[b]->visible_files().size();
    for (size_t i = 0; i < visible; ++i) {
      // A bucket whose partition fails the filter has no parts.
      all.parts[first + i] = own.empty() ? AllHidden(all.parts[first + i].file) : own[i];
    }
    for (size_t i = visible; i < own.size(); ++i) all.parts.push_back(own[i]);
    all.own_bytes += trees[b]->own_bytes;
    first += visible;
  }
  return all;
}

std::shared_ptr<const Selection> SideCoverage::Select(Context& context,
                                                      const Filter* filter) const {
  return selections_.Get(context, filter,
                         [&] { return std::make_shared<LsmTree>(SelectRows(context, filter)); });
}

}  // namespace lakevec
