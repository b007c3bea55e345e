// Maximal marginal relevance (Carbonell and Goldstein, 1998), which varies a query's hits. It takes
// the best candidate, and then again and again the one with the least
//
//   mmr * (its distance from the query) - (1 - mmr) * (its distance from the nearest hit so far)
#pragma once

#include <vector>

#include "lakevec/search/hits.h"
#include "lakevec/search/request.h"
#include "lakevec/table/schema/vector_field.h"

namespace lakevec {

// How many candidates to find for `k` hits of a request that has `mmr`.
int64_t CandidatesToVary(const SearchRequest& request, int64_t k);

// Returns the indexes of up to `k` of each query's candidates, in the order in which they were
// chosen. The candidates' distances must be on the scale of the field's metric. A row without a
// vector is at distance 1 from all others.
std::vector<size_t> ChooseVaried(Context& context, std::span<const Part> parts,
                                 const VectorField& field, const Hits& candidates, size_t k,
                                 double mmr);

}  // namespace lakevec
