#include "lakevec/text/text_ranker.h"

#include <algorithm>
#include <array>
#include <bit>

#include "lakevec/text/phrase_matcher.h"

namespace lakevec {
namespace {

constexpr uint32_t kWindowRows = 4096;
constexpr uint64_t kPostingsPerCheck = 16 << 10;  // Checking for cancellation reads the clock.
// A bound is computed in another way than a score, so it allows for the rounding of both.
constexpr double kBoundSlack = 1 + 1e-5;

// The best k hits so far, as a heap with the worst on top. Rows are offered in the order that
// breaks ties, so a new one must score more than that worst.
class TopHits {
 public:
  explicit TopHits(size_t k) : k_(k) { heap_.reserve(std::min<size_t>(k, kBlockPostings)); }

  size_t k() const { return k_; }
  // No row with at most this score can be a hit.
  float threshold() const { return threshold_; }

  // `scores` are lower bounds for distinct rows that are still to be offered, so their k-th best is
  // a threshold. That of the maxima of a few groups is a little lower, and far quicker to find.
  void RaiseThreshold(std::span<float> scores) {
    if (scores.size() < k_) return;
    const size_t groups = std::min(scores.size(), 2 * k_);
    for (size_t first = groups; first < scores.size(); first += groups) {
      const size_t count = std::min(groups, scores.size() - first);
      for (size_t i = 0; i < count; ++i) scores[i] = std::max(scores[i], scores[first + i]);
    }
    std::nth_element(scores.data(), &scores[groups - k_], scores.data() + groups);
    threshold_ = std::max(threshold_, std::nextafter(scores[groups - k_], 0.0F));
  }

  void Add(const TextHit& hit) {
    if (heap_.size() < k_) {
      heap_.push_back(hit);
      if (heap_.size() < k_) return;
      std::ranges::make_heap(heap_, IsBetter());
    } else {
      ReplaceWorst(hit);
    }
    threshold_ = std::max(threshold_, heap_.front().score);
  }

  std::vector<TextHit> Take() {
    std::ranges::sort(heap_, IsBetter());
    return std::move(heap_);
  }

 private:
  struct IsBetter {
    bool operator()(const TextHit& a, const TextHit& b) const {
      return std::tie(b.score, a.index, a.row) < std::tie(a.score, b.index, b.row);
    }
  };

  void ReplaceWorst(const TextHit& hit) {
    size_t at = 0;
    for (size_t child = 1; child < k_; at = child, child = 2 * at + 1) {
      child += child + 1 < k_ && IsBetter()(heap_[child], heap_[child + 1]) ? 1 : 0;
      if (!IsBetter()(hit, heap_[child])) break;
      heap_[at] = heap_[child];
    }
    heap_[at] = hit;
  }

  size_t k_;
  float threshold_ = 0;
  std::vector<TextHit> heap_;
};

// Offers the rows of one index to `top`. A term's score is a float, and a row's is their sum in
// double, which is exact. So it does not depend on the order in which pruning takes the terms.
class IndexRanker {
 public:
  IndexRanker(const IndexedText& text, uint32_t number, const TextQuery& query,
              const QueryWeights& weights, const TextScreen& screen, TopHits& top)
      : index_(*text.index),
        hidden_(text.hidden && text.hidden->count() > 0 ? text.hidden.get() : nullptr),
        number_(number),
        lengths_(index_.lengths()),
        bm25_(weights.bm25),
        cost_factor_(bm25_.CostFactor(index_.stored_mean_length())),
        screen_(screen),
        top_(top) {
    std::vector<std::optional<PostingsExtent>> extents(query.terms.size());
    terms_.reserve(extents.size());
    for (size_t i = 0; i < extents.size(); ++i) {
      if (weights.terms[i] > 0) extents[i] = index_.Find(query.terms[i].text);
      if (extents[i]) terms_.push_back({index_.Read(*extents[i]), weights.terms[i]});
    }
    by_bound_.reserve(terms_.size());
    if (!query.required.empty()) phrases_.emplace(index_, query, extents);
  }

  // Returns the number of postings read.
  uint64_t Run(Context& context) {
    if (terms_.size() > 1 && !phrases_ && !screen_) EstimateThreshold();
    uint64_t next_check = kPostingsPerCheck;
    for (uint32_t begin = NextRow(0); begin < index_.rows();) {
      if (postings_read_ >= next_check) {
        context.Check();
        next_check = postings_read_ + kPostingsPerCheck;
      }
      const uint32_t end = EndOfWindow(begin);
      if (BoundTerms(begin, end) > top_.threshold()) {
        phrases_ ? RankRowsWithPhrases(begin, end) : RankRowsWithAnyTerm(begin, end);
      }
      begin = NextRow(end);
    }
    return postings_read_;
  }

 private:
  struct ScoredTerm {
    PostingCursor cursor;
    float weight;
    double bound = 0;         // The most that it adds to a row of the window.
    double bound_so_far = 0;  // The sum of the bounds in `by_bound_` up to and with this one.
  };

  struct PartialScore {
    double sum;
    uint32_t row;
  };

  bool IsHidden(uint32_t row) const { return hidden_ != nullptr && hidden_->Test(row); }
  float Score(const ScoredTerm& term, uint32_t row, uint32_t frequency) const {
    return bm25_.Score(term.weight, frequency, lengths_[row]);
  }
  double Bound(const ScoredTerm& term, float least_cost) const {
    return kBoundSlack * term.weight / (1 + std::max(0.0F, least_cost * cost_factor_));
  }

  // A row scores at least what one term gives it, so each term's first block shows a threshold
  // before any window is read. Otherwise the first windows would read every common word.
  void EstimateThreshold() {
    ScoredTerm* best = nullptr;
    for (ScoredTerm& term : terms_) {
      if (term.cursor.size() >= top_.k() && (best == nullptr || term.weight > best->weight))
        best = &term;
    }
    if (best == nullptr || best->weight <= top_.threshold()) return;
    std::array<float, kBlockPostings> scores;
    size_t count = 0;
    best->cursor.VisitBlock(index_.rows(), [&](uint32_t row, uint32_t frequency) {
      if (!IsHidden(row)) scores[count++] = Score(*best, row, frequency);
    });
    top_.RaiseThreshold(std::span(scores).first(count));
  }

  // No row from `row` up to the result can be a hit.
  uint32_t NextRow(uint32_t row) {
    if (hidden_ != nullptr) row = std::min<size_t>(hidden_->NextAbsent(row), index_.rows());
    if (phrases_) return phrases_->NextWithWords(row, index_.rows());
    uint32_t next = PostingCursor::kEnd;
    for (auto& term : terms_) {
      PostingCursor& cursor = term.cursor;
      if (cursor.HasDecoded(row) || cursor.FindBlock(row) == cursor.blocks()) cursor.SkipTo(row);
      next = std::min(next, std::max(row, cursor.row()));
    }
    return next;
  }

  // A window in which only one term has rows needs no sums, so it can be longer.
  uint32_t EndOfWindow(uint32_t begin) const {
    uint32_t first = PostingCursor::kEnd;
    uint32_t second = PostingCursor::kEnd;
    for (const ScoredTerm& term : terms_) {
      second = std::min(second, std::max(first, term.cursor.row()));
      first = std::min(first, term.cursor.row());
    }
    return std::min(std::max(begin + kWindowRows, second), index_.rows());
  }

  // Lists the terms that may be in the window in `by_bound_`, and returns the sum of their bounds.
  double BoundTerms(uint32_t begin, uint32_t end) {
    by_bound_.clear();
    for (ScoredTerm& term : terms_) {
      PostingCursor& cursor = term.cursor;
      if (cursor.row() >= end || cursor.FindBlock(begin) == cursor.blocks()) continue;
      float least_cost = std::numeric_limits<float>::max();
      for (uint32_t block = cursor.FindBlock(begin); block < cursor.blocks(); ++block) {
        least_cost = std::min(least_cost, cursor.Skip(block).least_cost);
        if (cursor.Skip(block).last_row + 1 >= end) break;
      }
      term.bound = Bound(term, least_cost);
      by_bound_.push_back(&term);
    }
    std::ranges::sort(by_bound_, {}, &ScoredTerm::bound);
    double sum = 0;
    for (ScoredTerm* term : by_bound_) term->bound_so_far = sum += term->bound;
    return sum;
  }

  void RankRowsWithAnyTerm(uint32_t begin, uint32_t end) {
    const auto is_non_essential = [&](ScoredTerm* term) {
      return term->bound_so_far <= top_.threshold();
    };
    const size_t non_essential =
        std::ranges::partition_point(by_bound_, is_non_essential) - by_bound_.begin();
    if (non_essential + 1 == by_bound_.size()) {
      return ForEachScore(*by_bound_.back(), begin, end,
                          [&](uint32_t row, float score) { Complete(row, score, non_essential); });
    }
    const double most_missing = non_essential > 0 ? by_bound_[non_essential - 1]->bound_so_far : 0;
    const size_t count = SumScores(std::span(by_bound_).subspan(non_essential), begin, end,
                                   top_.threshold() - most_missing);
    if (count > 2 * top_.k() && !screen_) {
      std::array<float, kWindowRows> scores;
      for (size_t i = 0; i < count; ++i) scores[i] = static_cast<float>(candidates_[i].sum);
      top_.RaiseThreshold(std::span(scores).first(count));
    }
    for (const auto [sum, row] : std::span(candidates_).first(count))
      Complete(row, sum, non_essential);
  }

  // Puts in `candidates_` the rows to which `terms` give more than `least`, and returns their
  // number.
  size_t SumScores(std::span<ScoredTerm* const> terms, uint32_t begin, uint32_t end, double least) {
    sums_.resize(std::min(kWindowRows, index_.rows()));
    std::array<uint64_t, kWindowRows / 64> scored =
        {};                   // A bit for each of `sums_` that is in use.
    uint64_t used_words = 0;  // A bit for each word of that.
    for (ScoredTerm* term : terms) {
      ForEachScore(*term, begin, end, [&](uint32_t row, float score) {
        const uint32_t at = row - begin;
        sums_[at] += score;
        scored[at / 64] |= uint64_t{1} << at % 64;
        used_words |= uint64_t{1} << at / 64;
      });
    }
    size_t count = 0;
    for (; used_words != 0; used_words &= used_words - 1) {
      const uint32_t word = std::countr_zero(used_words);
      for (uint64_t bits = scored[word]; bits != 0; bits &= bits - 1) {
        const uint32_t at = word * 64 + std::countr_zero(bits);
        candidates_[count] = {std::exchange(sums_[at], 0), begin + at};
        count += candidates_[count].sum > least ? 1 : 0;
      }
    }
    return count;
  }

  void RankRowsWithPhrases(uint32_t begin, uint32_t end) {
    for (uint32_t row = begin; row < end; row = phrases_->NextWithWords(row + 1, end)) {
      if (!IsHidden(row)) Complete(row, 0, by_bound_.size());
    }
  }

  // Calls visit(row, the term's score) for the window's live rows. It leaves out the blocks that
  // hold no hit even with the most that the other terms could add.
  template <typename Visit>
  void ForEachScore(ScoredTerm& term, uint32_t begin, uint32_t end, Visit visit) {
    PostingCursor& cursor = term.cursor;
    const double others = by_bound_.back()->bound_so_far - term.bound;
    for (uint32_t from = begin; from < end && cursor.FindBlock(from) < cursor.blocks();) {
      const SkipEntry block = cursor.Skip(cursor.FindBlock(from));
      if (Bound(term, block.least_cost) + others > top_.threshold()) {
        cursor.SkipTo(from);
        cursor.VisitBlock(end, [&](uint32_t row, uint32_t frequency) {
          if (IsHidden(row)) return;
          ++postings_read_;
          visit(row, Score(term, row, frequency));
        });
      }
      from = std::min(block.last_row, end) + 1;
    }
  }

  // Adds to `sum` the first `missing` terms of `by_bound_`, for as long as the row could be a hit.
  void Complete(uint32_t row, double sum, size_t missing) {
    for (; missing > 0; --missing) {
      ScoredTerm& term = *by_bound_[missing - 1];
      if (sum + term.bound_so_far <= top_.threshold()) return;
      ++postings_read_;
      term.cursor.SkipTo(row);
      if (term.cursor.row() == row) sum += Score(term, row, term.cursor.frequency());
    }
    const auto score = static_cast<float>(sum);
    if (score > top_.threshold() && (!phrases_ || phrases_->HasPhrases(row)) &&
        (!screen_ || screen_(number_, row)))
      top_.Add({score, number_, row});
  }

  const TextIndex& index_;
  const Bitmap* hidden_;
  uint32_t number_;
  std::span<const uint32_t> lengths_;
  Bm25 bm25_;
  float cost_factor_;
  const TextScreen& screen_;
  TopHits& top_;
  std::vector<ScoredTerm> terms_;  // Those that the index has.
  std::optional<PhraseMatcher> phrases_;
  uint64_t postings_read_ = 0;

  // These describe the present window.
  std::vector<ScoredTerm*> by_bound_;  // Ascending.
  std::vector<double> sums_;           // By row. All are zero between windows.
  std::array<PartialScore, kWindowRows> candidates_;
};

}  // namespace

TextRanking RankText(Context& context, std::span<const IndexedText> searched,
                     const TextQuery& query, const QueryWeights& weights, size_t k,
                     const TextScreen& screen) {
  TopHits top(k);
  uint64_t postings_read = 0;
  for (uint32_t i = 0; i < searched.size(); ++i)
    postings_read += IndexRanker(searched[i], i, query, weights, screen, top).Run(context);
  return {top.Take(), postings_read};
}

}  // namespace lakevec
