// The nearest rows of a plan, before any column is fetched: search each bucket, merge, rerank.
#pragma once

#include <functional>
#include <vector>

#include "lakevec/search/candidates.h"
#include "lakevec/search/explanation.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/search_options.h"

namespace lakevec {

// By query, and then nearest first. Rows are those of the plan's parts.
struct Hits {
  std::vector<RowRef> rows;
  std::vector<float> distances;
  std::vector<int64_t> queries;

  size_t size() const { return rows.size(); }
  void Add(RowRef row, float distance, int64_t query) {
    rows.push_back(row);
    distances.push_back(distance);
    queries.push_back(query);
  }
  // Equal queries keep their order.
  void SortByQuery();
};

// Throws kInvalidArgument unless the table can be searched with these.
void CheckQueries(const VectorField& field, Matrix queries);

// One scope, planned for one request. The scope must outlive it.
class NearestRows {
 public:
  // Searches add their steps to `explanation`, if there is one.
  NearestRows(Context& context, const SearchScope& scope, const SearchRequest& request,
              Explanation* explanation = nullptr);

  const SearchPlan& plan() const { return plan_; }

  Hits Find(Matrix queries) const;
  // The two halves of Find, for a search that is divided. The second needs no more than the buckets
  // that the candidates name, and no filter.
  WorkerCandidates FindCandidates(Matrix queries) const;
  Hits Rerank(Matrix queries, const WorkerCandidates& candidates) const;
  // All rows within the request's max_distance, whatever its k.
  Hits FindAllWithin(Matrix queries) const;

 private:
  // Marks the hits that count.
  using Chooser = std::function<std::vector<bool>(const Hits&)>;

  class Searcher;

  Hits FindNearest(Matrix queries, int64_t k) const;
  std::vector<bool> BestOfEachGroup(const Hits& hits) const;
  // Searches with a growing k, until each query has `wanted` hits that count or has no more rows.
  Hits FindUntilEnough(Matrix queries, size_t k, size_t wanted, const Chooser& choose) const;

  Context& context_;
  const SearchScope& scope_;
  const VectorField field_;
  const SearchRequest request_;
  const std::shared_ptr<const Filter> filter_;
  Explanation* explanation_;
  SearchPlan plan_;
};

}  // namespace lakevec
