// Finds the rows with the highest BM25 scores, exactly, by block-max MaxScore.
//
// Rows are taken in windows. The skip tables bound what each term can add in a window. The terms
// whose bounds together do not reach the k-th score so far cannot make a hit by themselves, and are
// *non-essential*. So only the others' postings are read through, and the former are looked up for
// those rows that still could be hits. Most blocks of a common word are thus never decoded.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lakevec/text/text_statistics.h"

namespace lakevec {

struct TextHit {
  float score;
  uint32_t index;  // Which of the searched indexes has the row.
  uint32_t row;
};

struct TextRanking {
  std::vector<TextHit> hits;   // The best first. Equal scores are in the order of index and row.
  uint64_t postings_read = 0;  // Those that were scored or looked for.
};

// Says whether a row that is not hidden may be a hit.
using TextScreen = std::function<bool(uint32_t index, uint32_t row)>;

// `k` must be at least 1. `screen` may be null.
TextRanking RankText(Context& context, std::span<const IndexedText> searched,
                     const TextQuery& query, const QueryWeights& weights, size_t k,
                     const TextScreen& screen = nullptr);

}  // namespace lakevec
