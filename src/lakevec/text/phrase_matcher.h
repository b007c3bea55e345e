// Tests rows for the phrases that a query requires. Its rows must ascend from call to call. For one
// thread at a time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lakevec/text/text_index.h"
#include "lakevec/text/text_query.h"

namespace lakevec {

class PhraseMatcher {
 public:
  // `extents` has the postings in `index` of each of the query's terms. The index and the query
  // must outlive the matcher.
  PhraseMatcher(const TextIndex& index, const TextQuery& query,
                std::span<const std::optional<PostingsExtent>> extents);

  // The first row from `row` on that has every required word, wherever in it. If there is none
  // below `end`, the result is at least that.
  uint32_t NextWithWords(uint32_t row, uint32_t end);
  // `row` must be what NextWithWords has just returned.
  bool HasPhrases(uint32_t row);

 private:
  uint32_t NextWith(const TextQuery::Word& word, uint32_t row);
  void ReadPositions(const TextQuery::Word& word, uint32_t row);

  const TextQuery& query_;
  std::vector<std::optional<PostingCursor>> cursors_;  // By term.
  std::vector<const TextQuery::Word*> words_;          // Those of all phrases, the rarest first.
  std::vector<uint32_t> positions_;                    // Of the word that was last read.
  std::vector<uint32_t> other_positions_;
  std::vector<uint32_t> starts_;  // Where the phrase could still begin.
};

}  // namespace lakevec
