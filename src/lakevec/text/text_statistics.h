// What BM25 needs to know of a whole table: how many rows there are, how long, and how many have a
// term. Only live rows count, so a score depends on neither the files nor the segments.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "lakevec/text/text_index.h"
#include "lakevec/text/text_query.h"

namespace lakevec {

// An index, and the rows of it that one read must not see.
struct IndexedText {
  std::shared_ptr<const TextIndex> index;
  std::shared_ptr<const Bitmap> hidden;  // May be null.
};

struct QueryWeights {
  Bm25 bm25;
  std::vector<float> terms;  // For each of the query's terms. Zero if no live row has it.
};

// Remembers its counts, so every call must give the same live rows. Thread-safe.
class TextStatistics {
 public:
  QueryWeights Weigh(std::span<const IndexedText> live, const TextQuery& query) const;

 private:
  TextSize Size(std::span<const IndexedText> live) const;
  uint64_t RowsWith(std::span<const IndexedText> live, const std::string& term) const;

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::optional<TextSize> size_;
  mutable std::unordered_map<std::string, uint64_t> rows_by_term_;
};

}  // namespace lakevec
