// The queries on which a new index is calibrated, each with its exact neighbours. They are made
// from indexed rows that were held out of training.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/ann/core/index.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

struct SampleQueries {
  static constexpr uint32_t kNoRow = std::numeric_limits<uint32_t>::max();

  // The first `row_queries` are rows as they are, and the next `mixtures` are from MixRows. Then
  // come `midpoints` of two rows, as a user's vector may be of two items that they liked. Any
  // others are one row less another, as it may be of an item that they liked and one that they did
  // not.
  size_t row_queries = 0;
  size_t mixtures = 0;
  size_t midpoints = 0;
  size_t dim = 0;
  std::vector<float> values;
  std::vector<uint32_t> own_ordinals;  // For each query, the row that it is, or kNoRow.
  // For each query, nearest first, without its own row and that row's near copies.
  std::vector<std::vector<Candidate>> neighbors;
  std::vector<std::vector<uint32_t>> left_out;  // That row and its copies, ascending.

  Matrix matrix() const { return {values.data(), neighbors.size(), dim}; }
};

// Makes `count` random mixtures of all the `rows`, which vary in the same directions as the rows
// but belong to none of their clusters. They stand for queries about nothing that the table has.
std::vector<float> MixRows(Matrix rows, size_t count);

// Finds `depth` neighbours for each query, less the near copies among them.
SampleQueries MakeSampleQueries(Context& context, const IndexRows& rows, const IndexFacts& index,
                                size_t depth);

}  // namespace lakevec
