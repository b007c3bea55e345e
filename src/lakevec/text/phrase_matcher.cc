#include "lakevec/text/phrase_matcher.h"

#include <algorithm>

namespace lakevec {

PhraseMatcher::PhraseMatcher(const TextIndex& index, const TextQuery& query,
                             std::span<const std::optional<PostingsExtent>> extents)
    : query_(query), cursors_(query.terms.size()) {
  for (const TextQuery::Phrase& phrase : query.required) {
    for (const TextQuery::Word& word : phrase) {
      words_.push_back(&word);
      for (const uint32_t term : word.terms) {
        if (extents[term] && !cursors_[term]) cursors_[term] = index.Read(*extents[term]);
      }
    }
  }
  std::ranges::sort(words_, {}, [&](const TextQuery::Word* word) {
    uint64_t rows = 0;
    for (const uint32_t term : word->terms) rows += extents[term] ? extents[term]->rows : 0;
    return std::pair<uint64_t, const std::vector<uint32_t>&>(rows, word->terms);
  });
  const auto repeats = std::ranges::unique(words_, {}, &TextQuery::Word::terms);
  words_.erase(repeats.begin(), repeats.end());
}

uint32_t PhraseMatcher::NextWith(const TextQuery::Word& word, uint32_t row) {
  uint32_t next = PostingCursor::kEnd;
  for (const uint32_t term : word.terms) {
    if (!cursors_[term]) continue;
    cursors_[term]->SkipTo(row);
    next = std::min(next, cursors_[term]->row());
  }
  return next;
}

uint32_t PhraseMatcher::NextWithWords(uint32_t row, uint32_t end) {
  // Whenever a word is missing, the rarest one proposes the next row.
  for (size_t i = 0; i < words_.size() && row < end;) {
    const uint32_t next = NextWith(*words_[i], row);
    i = next == row || i == 0 ? i + 1 : 0;
    row = next;
  }
  return row;
}

void PhraseMatcher::ReadPositions(const TextQuery::Word& word, uint32_t row) {
  positions_.clear();
  for (const uint32_t term : word.terms) {
    if (!cursors_[term] || cursors_[term]->row() != row) continue;
    cursors_[term]->ReadPositions(other_positions_);
    const bool is_second = !positions_.empty();
    positions_.insert(positions_.end(), other_positions_.begin(), other_positions_.end());
    if (is_second) std::ranges::sort(positions_);
  }
}

bool PhraseMatcher::HasPhrases(uint32_t row) {
  for (const TextQuery::Phrase& phrase : query_.required) {
    if (phrase.size() == 1) continue;
    ReadPositions(phrase[0], row);
    starts_.swap(positions_);
    for (const TextQuery::Word& word : std::span(phrase).subspan(1)) {
      ReadPositions(word, row);
      const uint32_t offset = word.position;
      size_t at = 0;
      std::erase_if(starts_, [&](uint32_t start) {
        while (at < positions_.size() && positions_[at] < start + offset) ++at;
        return at == positions_.size() || positions_[at] != start + offset;
      });
      if (starts_.empty()) return false;
    }
  }
  return true;
}

}  // namespace lakevec
