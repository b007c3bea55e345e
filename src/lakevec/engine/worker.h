// Searching in several processes. Dataset::Plan cuts a table into splits, and a Worker searches
// some of them, knowing only the table's place and its schema: it reads no snapshot and no
// manifest.
//
// One worker with all splits can simply Search. Otherwise the planner takes the Shortlist, each
// worker runs FindCandidates, someone merges those, and Fetch reranks them and reads the rows.
// Splits and candidates travel as bytes. A side index is built in the same way: see
// Dataset::PlanIndex. All of it is thread-safe.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/engine/requests.h"
#include "lakevec/engine/result.h"
#include "lakevec/search/divided.h"

namespace lakevec::engine {

// Some splits of one snapshot, ready to be searched.
class OpenSplits {
 public:
  explicit OpenSplits(SearchScope scope) : scope_(std::move(scope)) {}

  Result<QueryVectors> ReadQueries(Context& context, const Data& rows,
                                   const SearchRequest& request) const;
  RowsResult Search(Context& context, const QuerySource& queries, const SearchRequest& request,
                    Explanation* explanation = nullptr) const;

  // The value of SearchRequest::shortlist for every worker. These must be all of the search's
  // splits.
  int64_t Shortlist(const SearchRequest& request) const;
  // What each split would cost a worker to hold, in the order of the plan.
  std::vector<SplitSize> Measure(const SearchRequest& request) const;

  Result<std::string> FindCandidates(Context& context, Matrix queries, const SearchRequest& request,
                                     Explanation* explanation = nullptr) const;
  // These two need the splits that the candidates came from, and read no others.
  RowsResult Fetch(Context& context, Matrix queries, const SearchRequest& request,
                   std::string_view candidates, Explanation* explanation = nullptr) const;
  // The hits of one query as Java's IndexedSplits, for another engine to read the rows.
  Result<std::vector<std::string>> Locate(Context& context, Matrix query,
                                          const SearchRequest& request,
                                          std::string_view candidates) const;

 private:
  SearchScope scope_;
};

// Keep one between searches, since it keeps the files of recent splits warm.
class Worker {
 public:
  Worker(const Place& place, std::string_view schema_json);
  Worker(WorkerTable table, std::shared_ptr<SplitOpener> opener)
      : table_(std::move(table)), opener_(std::move(opener)) {}

  // The column that a search of PKVSPLITs uses by default, with its dimension and metric. Empty if
  // the schema has none.
  std::optional<VectorField> vector_field() const { return DefaultVectorField(*table_.definition); }
  // Throws unless there is a split, all are from one plan, and none comes twice.
  OpenSplits Open(std::span<const std::string_view> splits) const;
  // Indexes one of the splits of Dataset::PlanIndex. The result is for Dataset::CommitIndex.
  Result<std::string> BuildSegment(Context& context, std::string_view split) const;

 private:
  WorkerTable table_;
  std::shared_ptr<SplitOpener> opener_;
};

// The best of several workers' candidates for the same queries, in any order and grouping.
std::string MergeCandidates(std::span<const std::string_view> candidates);
// Cuts candidates into those of consecutive groups of queries, which have these sizes.
std::vector<std::string> DivideCandidates(std::string_view candidates,
                                          std::span<const size_t> sizes);

}  // namespace lakevec::engine
