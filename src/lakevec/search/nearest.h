// The core of a search: finds each query's nearest rows, without fetching any column. Every shard
// offers candidates to shared shortlists, which are then reranked with the stored vectors.
#pragma once

#include <vector>

#include "lakevec/search/candidates.h"
#include "lakevec/search/explanation.h"
#include "lakevec/search/hits.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/screen.h"
#include "lakevec/search/search_options.h"

namespace lakevec {

// Throws kInvalidArgument unless `queries` have the field's dimension and usable elements.
void CheckQueries(const VectorField& field, Matrix queries);

// A scope that has been planned for one request. The scope must outlive this object, which is for
// one thread at a time.
class NearestRows {
 public:
  // Searches add their steps to `explanation`, if there is one.
  NearestRows(Context& context, const SearchScope& scope, const SearchRequest& request,
              Explanation* explanation = nullptr);

  const SearchPlan& plan() const { return plan_; }
  // Gives up the plan's parts, after the last search.
  std::vector<Part> TakeParts() && { return std::move(plan_.parts); }

  // The hits refer to the plan's parts. `exclusions`, which may be null, are for these queries.
  Hits Find(Matrix queries, const Exclusions* exclusions = nullptr) const;
  // The same among only these live rows of the plan, which are ascending. The request must be
  // exact. It takes a context, so that a stream can keep one plan for all of its calls.
  Hits FindAmong(Context& context, std::span<const uint32_t> rows, Matrix queries,
                 const Exclusions* exclusions) const;
  // The two halves of Find, for a search divided among processes (divided.h). Rerank needs only the
  // shards that the candidates name, and no filter.
  WorkerCandidates FindCandidates(Matrix queries) const;
  Hits Rerank(Matrix queries, const WorkerCandidates& candidates) const;
  // All rows within the request's max_distance, whatever its k. They may be many, so `visit`
  // gets those of some queries at a time, in no particular order.
  void FindAllWithin(Matrix queries, const std::function<void(const Hits&)>& visit) const;

 private:
  class Searcher;

  const RowHashes* groups() const { return groups_ ? &*groups_ : nullptr; }
  ExcludedRows Exclude(Context& context, Matrix queries, const Exclusions* exclusions) const;
  // The number of rows or groups to find, from which ApplyMmrOrGroupSize makes the request's hits.
  int64_t CandidateCount() const;
  Hits FindCandidateHits(Matrix queries, const ExcludedRows& excluded) const;
  Hits FindInEachGroup(std::span<const uint64_t> groups, Matrix queries,
                       const ExcludedRows& excluded) const;
  // Applies `mmr` or `group_size`. `among` is FindAmong's rows, or empty for all.
  Hits ApplyMmrOrGroupSize(Context& context, Hits first, std::span<const uint32_t> among,
                           Matrix queries, const ExcludedRows& excluded) const;
  Hits FillGroups(Context& context, const Hits& best, std::span<const uint32_t> among,
                  Matrix queries, const ExcludedRows& excluded) const;

  Context& context_;
  const SearchScope& scope_;
  const VectorField field_;
  const SearchRequest request_;
  const std::shared_ptr<const Filter> filter_;
  Explanation* explanation_;
  SearchPlan plan_;
  std::optional<RowHashes> groups_;        // Of the request's group_by.
  mutable std::optional<RowHashes> keys_;  // Loaded for the first search with exclusions.
};

}  // namespace lakevec
