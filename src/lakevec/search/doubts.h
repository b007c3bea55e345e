// Signs that a rerank did not reach a query's true hits, because an index's codes were too coarse
// for the rows around that query. Each function gets the same candidates twice, nearest first: with
// the distances that the index estimated, and with exact ones.
#pragma once

#include <cstddef>
#include <span>

#include "lakevec/ann/core/candidate.h"

namespace lakevec {

// When very many rows are almost equally near, the errors of their codes decide their order, and
// true hits may lie beyond the margin. The sign is that the exact k-th distance is close to the
// margin's end. `capacity` is the number of candidates that a typical query needs.
bool MarginWasTooNarrow(std::span<const Candidate> estimated, std::span<const Candidate> exact,
                        size_t k, size_t capacity);

// ivf-pq's codes are trained on the bulk of the rows, and can be far worse for a minority. The sign
// is that a third of the hits are misjudged by about the whole margin, which should be rare.
bool CodesMisled(std::span<const Candidate> estimated, std::span<const Candidate> exact, size_t k);

}  // namespace lakevec
