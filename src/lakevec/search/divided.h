// A search that is divided among processes. A planner cuts the table into splits and chooses the
// shortlist; each worker finds candidates in some splits; whoever has merged those reranks them and
// fetches the rows. The result does not depend on how the splits were shared out, and with Paimon's
// splits it is that of one local search.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lakevec/search/search.h"
#include "lakevec/search/splits.h"

namespace lakevec {

// The value of SearchRequest::shortlist that every worker must use. `splits` must be all of them.
int64_t PlanShortlist(const SearchScope& splits, const SearchRequest& request);

// What a search of one split would have to hold. All is zero if the request rules the split out.
struct SplitSize {
  uint64_t rows = 0;
  uint64_t deleted_rows = 0;
  uint64_t payload_bytes = 0;
  uint64_t scanned_bytes = 0;  // The size of the vectors that must be scanned exactly.
  uint64_t memory_bytes = 0;   // An estimate of what the payloads and those vectors take in memory.
};
// Returns one size for each split, in the order of PlanSplits.
std::vector<SplitSize> MeasureSplits(const SearchScope& splits, const SearchRequest& request);

WorkerCandidates FindCandidates(Context& context, const SearchScope& splits, Matrix queries,
                                const SearchRequest& request, Explanation* explanation = nullptr);

// The rows that Search would give. `splits` must include those that the candidates came from; the
// others are not read.
std::shared_ptr<arrow::Table> FetchHits(Context& context, const SearchScope& splits, Matrix queries,
                                        const SearchRequest& request,
                                        const WorkerCandidates& candidates,
                                        Explanation* explanation = nullptr);

// The hits of one query as framed IndexedSplits, one for each file, for Java to read the rows.
std::vector<std::string> LocateHits(Context& context, const SearchScope& splits, Matrix query,
                                    const SearchRequest& request,
                                    const WorkerCandidates& candidates);

}  // namespace lakevec
