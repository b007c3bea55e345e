#include "lakevec/search/search.h"

#include <arrow/table.h>

#include <cstring>

#include "lakevec/base/text.h"
#include "lakevec/search/hit_table.h"
#include "lakevec/table/read/scan.h"

namespace lakevec {
namespace {

[[noreturn]] void FailKey(const Definition& definition, const Columns& keys, size_t row,
                          const char* problem) {
  std::vector<std::string> parts;
  for (const size_t column : definition.primary_key.indexes) {
    const Datum value = ColumnView(*keys[column])[row];
    parts.push_back(IsNull(value) ? "null" : FormatDatum(definition.stored[column].type, value));
  }
  Fail(Errc::kNotFound, "the key '{}' {}", Join(parts, ","), problem);
}

}  // namespace

std::vector<float> VectorsOfKeys(Context& context, const SearchScope& scope,
                                 const VectorField& field, const BatchSource& keys) {
  const Definition& definition = *scope.definition;
  const size_t dim = field.dim;
  std::vector<const BucketReader*> buckets;
  for (const Shard& shard : scope.shards) {
    for (const Bucket* bucket : shard.Buckets()) buckets.push_back(&bucket->reader());
  }
  std::vector<float> vectors;
  keys(definition, [&](const Columns& batch) {
    const FoundRows found = FindRows(context, definition, buckets, batch);
    VectorLocator locate(context, found.parts, field.column, dim);
    for (size_t row = 0; row < RowCount(batch); ++row) {
      if (row == found.rows.size() || found.inputs[row].position != row) {
        FailKey(definition, batch, row, "is not in the table");
      }
      const RawVector vector = locate(found.rows[row]);
      if (vector == nullptr) FailKey(definition, batch, row, "has no vector");
      vectors.resize(vectors.size() + dim);
      std::memcpy(&vectors[vectors.size() - dim], vector, dim * sizeof(float));
    }
  });
  return vectors;
}

Ranking FindNearest(Context& context, const SearchScope& scope, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation) {
  StepMeter planning(explanation, "plan");
  NearestRows nearest(context, scope, request, explanation);
  const SearchPlan& plan = nearest.plan();
  const auto* keys = std::get_if<BatchSource>(&queries);
  const auto of_keys =
      keys ? VectorsOfKeys(context, scope, plan.field, *keys) : std::vector<float>();
  const size_t dim = plan.field.dim;
  const Matrix vectors =
      keys ? Matrix{of_keys.data(), of_keys.size() / dim, dim} : std::get<Matrix>(queries);
  planning.Finish();

  context.BeginStage("searching", vectors.rows, "queries", plan.first_rows.back());
  Ranking ranking{.hits = nearest.Find(vectors, request.exclude.get()),
                  .metric = plan.field.metric};
  if (explanation != nullptr) {
    explanation->snapshot_id = scope.snapshot_id;
    explanation->queries = vectors.rows;
    explanation->live_rows = plan.live_rows;
    explanation->rows_left_out = plan.rows_left_out;
  }
  plan.WarnOfRowsLeftOut(context);
  ranking.parts = std::move(nearest).TakeParts();
  return ranking;
}

std::shared_ptr<arrow::Table> OnCurrentVersion(
    Context& context, Table& table, bool can_repeat, Explanation* explanation,
    const std::function<std::shared_ptr<arrow::Table>(const VersionPtr&)>& search) {
  StepMeter planning(explanation, "plan");
  auto version = table.CurrentForSearch(context);
  planning.Finish();
  for (;;) {
    try {
      auto hits = search(version);
      table.WarnOfUnpublishedRows(context, *version);
      return hits;
    } catch (const Error& error) {
      if (error.code() != Errc::kNotFound || !can_repeat) throw;
      const auto failed = std::exchange(version, table.Latest());
      if (version == failed || !failed->HasExpired()) throw;
    }
  }
}

std::shared_ptr<arrow::Table> Search(Context& context, const SearchScope& scope,
                                     const Queries& queries, const SearchRequest& request,
                                     Explanation* explanation) {
  const HitTable columns(scope, request);
  Ranking ranking = FindNearest(context, scope, queries, request, explanation);
  return columns.Finish(context, ranking.parts, std::move(ranking.hits), explanation);
}

std::shared_ptr<arrow::Table> Search(Context& context, Table& table, const Queries& queries,
                                     const SearchRequest& request, Explanation* explanation) {
  const auto* matrix = std::get_if<Matrix>(&queries);  // Keys can be read only once.
  return OnCurrentVersion(
      context, table, matrix != nullptr, explanation, [&](const VersionPtr& version) {
        const auto scope =
            SearchScope::Of(context, version, table.side(), request, matrix ? matrix->dim : 0);
        return Search(context, scope, queries, request, explanation);
      });
}

}  // namespace lakevec
