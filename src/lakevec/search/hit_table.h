// The last step of a search: hits become rows.
#pragma once

#include <memory>
#include <optional>

#include "lakevec/search/nearest.h"
#include "lakevec/table/read/fetch.h"

namespace lakevec {

// The columns that a request asks for, followed by kDistanceColumn or kScoreColumn.
class HitTable {
 public:
  // The definition must outlive this object. Without a metric, hits have scores: see Ranking.
  HitTable(const Definition& definition, std::optional<Metric> metric,
           const SearchRequest& request);
  HitTable(const SearchScope& scope, const SearchRequest& request)
      : HitTable(*scope.definition, scope.FieldFor(request).metric, request) {}

  // The stored columns that are fetched.
  const std::vector<size_t>& columns() const { return columns_; }

  std::shared_ptr<arrow::Table> Fetch(Context& context, std::span<const Part> parts,
                                      Hits hits) const;
  // As Fetch, for the final result: adds kQueryColumn if requested, appends `more` columns, and
  // records the step in `explanation`.
  std::shared_ptr<arrow::Table> Finish(Context& context, std::span<const Part> parts, Hits hits,
                                       Explanation* explanation,
                                       std::vector<ResultColumn> more = {}) const;

 private:
  std::vector<ResultColumn> FetchAndCompute(Context& context, std::span<const Part> parts,
                                            std::span<const RowRef> rows,
                                            std::vector<float> distances) const;

  const Definition& definition_;
  std::optional<Metric> metric_;
  bool number_queries_;
  std::vector<size_t> columns_;
  // The position in the result, and the name, of each score or row-id column.
  std::vector<std::pair<size_t, const char*>> computed_;
};

ResultColumn MakeResultColumn(const char* name, std::vector<float> values);
ResultColumn MakeResultColumn(const char* name, std::vector<int64_t> values);

// Throws if there is a column of that name already.
void InsertColumn(std::vector<ResultColumn>& columns, size_t position, ResultColumn column);

}  // namespace lakevec
