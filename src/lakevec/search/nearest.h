// The nearest rows of a plan, before any column is fetched: search each bucket, merge, rerank.
#pragma once

#include <functional>
#include <vector>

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

// One version, planned for one request. The version must outlive it.
class NearestRows {
 public:
  // Searches add their steps to `explanation`, if there is one.
  NearestRows(Context& context, const Version& version, const SearchRequest& request,
              Explanation* explanation = nullptr);

  const SearchPlan& plan() const { return plan_; }

  Hits Find(Matrix queries) const;
  // All rows within the request's max_distance, whatever its k.
  Hits FindAllWithin(Matrix queries) const;

 private:
  // Marks the hits that count.
  using Chooser = std::function<std::vector<bool>(const Hits&)>;

  Hits FindRows(Matrix queries, int64_t k) const;
  std::vector<bool> BestOfEachGroup(const Hits& hits) const;
  // Searches ever deeper, until each query has `wanted` hits that count or has no more rows.
  Hits Deepen(Matrix queries, size_t depth, size_t wanted, const Chooser& choose) const;

  Context& context_;
  const Definition& definition_;
  const SearchRequest request_;
  Explanation* explanation_;
  SearchPlan plan_;
};

}  // namespace lakevec
