// Finds a payload's *strays*: the few rows that its model fits far worse than it fits the others.
//
// A population that is too small to get centroids or codewords of its own is scattered over
// unrelated lists, or has codes that misplace it. No width then finds all the hits that lie in it.
// So a search scores the strays exactly: see ScoreStrays in search/bucket_search.cc.
#pragma once

#include <cstdint>
#include <vector>

#include "lakevec/ann/core/candidate.h"

namespace lakevec {

// `errors` has each row's ordinal, and its squared distance to its centroid or, in a graph, to its
// decoded code. It must not be empty. Returns the strays' ordinals, ascending.
std::vector<uint32_t> FindStrayRows(std::vector<Candidate> errors);

}  // namespace lakevec
