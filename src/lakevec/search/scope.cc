#include "lakevec/search/scope.h"

#include <algorithm>

#include "lakevec/table/side/table_wide_index.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {

std::vector<const Bucket*> Shard::Buckets() const {
  if (bucket) return {bucket.get()};
  std::vector<const Bucket*> buckets;
  for (const auto& entry : coverage->version()->buckets) buckets.push_back(entry.second.get());
  return buckets;
}

bool Shard::MayMatch(const Filter* filter) const {
  const auto may_match = [&](const Bucket& own) {
    return !own.visible_files().empty() && (filter == nullptr || PartitionMayMatch(own, *filter));
  };
  if (bucket) return may_match(*bucket);
  return std::ranges::any_of(coverage->version()->buckets,
                             [&](const auto& entry) { return may_match(*entry.second); });
}

SearchScope SearchScope::Of(const Version& version) {
  SearchScope scope{version.definition, version.snapshot_id()};
  scope.shards.reserve(version.buckets.size());
  for (const auto& [id, bucket] : version.buckets) scope.shards.push_back(Shard::Of(bucket));
  return scope;
}

SearchScope SearchScope::Of(Context& context, const VersionPtr& version, SideIndex& side,
                            const SearchRequest& request, size_t query_dim) {
  SearchedField searched = ResolveSearchedField(context, version, side, request.vector);
  SearchScope scope =
      searched.coverage
          ? SearchScope{version->definition, version->snapshot_id(), {Shard::Of(searched.coverage)}}
          : Of(*version);
  const std::optional<IndexDefinition>& index = version->definition->index;
  if (!searched.coverage && index && index->column == searched.field.column && !request.exact) {
    if (const auto coverage = FindTableWideIndex(context, version, side))
      scope.table_wide = Shard::Of(coverage);
  }
  VectorField& field = scope.field.emplace(std::move(searched.field));
  if (field.dim == 0) field.dim = query_dim;
  Require(field.dim > 0, "no row has a vector in column '{}' yet, so its dimension is unknown",
          field.name);
  return scope;
}

VectorField SearchScope::FieldFor(const SearchRequest& request) const {
  if (field && request.vector) {
    Require(definition->schema.IndexOf(*request.vector) == field->column,
            "the splits were planned for column '{}', not '{}'", field->name, *request.vector);
  }
  return WithMetric(field ? *field : ResolveVectorField(*definition, request.vector),
                    request.metric, request.exact || request.recall == 1);
}

}  // namespace lakevec
