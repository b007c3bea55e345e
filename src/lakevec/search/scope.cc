#include "lakevec/search/scope.h"

namespace lakevec {

SearchScope SearchScope::Of(const Version& version) {
  SearchScope scope{version.definition, version.snapshot_id()};
  scope.shards.reserve(version.buckets.size());
  for (const auto& [id, bucket] : version.buckets) scope.shards.push_back(Shard::Of(bucket));
  return scope;
}

SearchScope SearchScope::Of(Context& context, const VersionPtr& version, SideIndex& side,
                            const SearchRequest& request, size_t query_dim) {
  SearchScope scope = Of(*version);
  VectorField& field =
      scope.searched.emplace(ResolveSearchedField(context, version, side, request.vector)).field;
  if (field.dim == 0) field.dim = query_dim;
  Require(field.dim > 0, "no row has a vector in column '{}' yet, so its dimension is unknown",
          field.name);
  return scope;
}

VectorField SearchScope::FieldFor(const SearchRequest& request) const {
  return WithMetric(searched ? searched->field : ResolveVectorField(*definition, request.vector),
                    request.metric, request.exact || request.recall == 1);
}

}  // namespace lakevec
