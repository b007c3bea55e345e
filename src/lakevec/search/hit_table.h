// The last step of a search: hits become rows.
#pragma once

#include <memory>
#include <optional>

#include "lakevec/search/nearest.h"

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
                                      const Hits& hits) const;
  // As Fetch, for the final result: adds kQueryColumn if requested, and records the step in
  // `explanation`.
  std::shared_ptr<arrow::Table> Finish(Context& context, std::span<const Part> parts, Hits hits,
                                       Explanation* explanation) const;

 private:
  const Definition& definition_;
  std::optional<Metric> metric_;
  bool number_queries_;
  std::vector<size_t> columns_;
  // The position in the result, and the name, of each score or row-id column.
  std::vector<std::pair<int, const char*>> computed_;
};

// These throw if the table already has a column of that name.
void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const std::string& name,
                  const Column& column, bool nullable = false);
void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const char* name,
                  std::vector<float> values);
void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const char* name,
                  std::vector<int64_t> values);

}  // namespace lakevec
