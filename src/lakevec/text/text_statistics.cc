#include "lakevec/text/text_statistics.h"

namespace lakevec {
namespace {

// A term in fewer rows than this is quick to count again.
constexpr uint64_t kLeastRowsRemembered = kBlockPostings;
constexpr size_t kMostTermsRemembered = 16'384;

}  // namespace

TextSize TextStatistics::Size(std::span<const IndexedText> live) const {
  const std::lock_guard lock(mutex_);
  if (size_) return *size_;
  TextSize total;
  for (const auto& [index, hidden] : live) {
    const TextSize own = index->Measure(hidden.get());
    total = {total.rows + own.rows, total.words + own.words};
  }
  return size_.emplace(total);
}

uint64_t TextStatistics::RowsWith(std::span<const IndexedText> live,
                                  const std::string& term) const {
  std::unique_lock lock(mutex_);
  if (const auto known = rows_by_term_.find(term); known != rows_by_term_.end())
    return known->second;
  lock.unlock();
  uint64_t rows = 0;
  for (const auto& [index, hidden] : live) rows += index->CountRowsWith(term, hidden.get());
  if (rows < kLeastRowsRemembered) return rows;
  lock.lock();
  if (rows_by_term_.size() == kMostTermsRemembered) rows_by_term_.clear();
  return rows_by_term_[term] = rows;
}

QueryWeights TextStatistics::Weigh(std::span<const IndexedText> live,
                                   const TextQuery& query) const {
  const TextSize size = Size(live);
  QueryWeights weights{Bm25(size.mean_length())};
  for (const auto& [term, count] : query.terms) {
    const uint64_t rows = std::min(RowsWith(live, term), size.rows);
    weights.terms.push_back(rows == 0 ? 0
                                      : static_cast<float>(count) * Bm25::Weight(size.rows, rows));
  }
  return weights;
}

}  // namespace lakevec
