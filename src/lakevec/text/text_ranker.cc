#include "lakevec/text/text_ranker.h"

#include <algorithm>
#include <array>
#include <bit>

#include "lakevec/text/phrase_matcher.h"

namespace lakevec {
namespace {

constexpr uint32_t kWindowRows = 2048;
// A bound is computed in another way than a score, so it allows for the rounding of both.
constexpr double kBoundSlack = 1 + 1e-5;

// The best k hits so far, as a heap with the worst on top. Rows are offered in the order that
// breaks ties, so a new one must score more than that worst.
class TopHits {
 public:
  explicit TopHits(size_t k) : k_(k) {}

  size_t k() const { return k_; }
  // No row with at most this score can be a hit.
  float threshold() const { return threshold_; }

  // Says that k rows, which may be still to come, have at least this score.
  void Expect(float score) { threshold_ = std::max(threshold_, std::nextafter(score, 0.0F)); }

  void Add(const TextHit& hit) {
    if (heap_.size() == k_) {
      std::ranges::pop_heap(heap_, IsBetter());
      heap_.pop_back();
    }
    heap_.push_back(hit);
    std::ranges::push_heap(heap_, IsBetter());
    if (heap_.size() == k_) threshold_ = heap_.front().score;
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
    if (!query.required.empty()) phrases_.emplace(index_, query, extents);
  }

  // Returns the number of rows scored.
  uint64_t Run(Context& context) {
    if (!phrases_ && !screen_) EstimateThreshold();
    for (uint32_t begin = NextRow(0); begin < index_.rows();) {
      context.Check();
      const uint32_t end = begin + std::min(kWindowRows, index_.rows() - begin);
      if (BoundTerms(begin, end) > top_.threshold()) {
        phrases_ ? RankRowsWithPhrases(begin, end) : RankRowsWithAnyTerm(begin, end);
      }
      begin = NextRow(end);
    }
    return rows_scored_;
  }

 private:
  struct ScoredTerm {
    PostingCursor cursor;
    float weight;
    double bound = 0;         // The most that it adds to a row of the window.
    double bound_so_far = 0;  // The sum of the bounds in `by_bound_` up to and with this one.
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
    std::array<float, kBlockPostings> scores;
    ScoredTerm* best = nullptr;
    for (ScoredTerm& term : terms_) {
      size_t count = 0;
      term.cursor.VisitBlock(index_.rows(), [&](uint32_t, uint32_t) { ++count; });
      if (count >= top_.k() && (best == nullptr || term.weight > best->weight)) best = &term;
    }
    if (best == nullptr || best->weight <= top_.threshold()) return;
    size_t count = 0;
    best->cursor.VisitBlock(index_.rows(), [&](uint32_t row, uint32_t frequency) {
      if (!IsHidden(row)) scores[count++] = Score(*best, row, frequency);
    });
    if (count < top_.k()) return;
    std::nth_element(scores.data(), &scores[count - top_.k()], scores.data() + count);
    top_.Expect(scores[count - top_.k()]);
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
    const auto is_minor = [&](ScoredTerm* term) { return term->bound_so_far <= top_.threshold(); };
    const size_t minor = std::ranges::partition_point(by_bound_, is_minor) - by_bound_.begin();
    for (ScoredTerm* term : std::span(by_bound_).subspan(minor)) Accumulate(*term, begin, end);
    for (size_t word = 0; word < scored_.size(); ++word) {
      for (uint64_t bits = std::exchange(scored_[word], 0); bits != 0; bits &= bits - 1) {
        const uint32_t at = word * 64 + std::countr_zero(bits);
        Complete(begin + at, std::exchange(sums_[at], 0), minor);
      }
    }
  }

  void RankRowsWithPhrases(uint32_t begin, uint32_t end) {
    for (uint32_t row = begin; row < end; row = phrases_->NextWithWords(row + 1, end)) {
      if (!IsHidden(row)) Complete(row, 0, by_bound_.size());
    }
  }

  // Adds the term's scores in the window to `sums_`. It leaves out the blocks that hold no hit even
  // with the most that the other terms could add.
  void Accumulate(ScoredTerm& term, uint32_t begin, uint32_t end) {
    PostingCursor& cursor = term.cursor;
    const double others = by_bound_.back()->bound_so_far - term.bound;
    for (uint32_t from = begin; from < end && cursor.FindBlock(from) < cursor.blocks();) {
      const SkipEntry block = cursor.Skip(cursor.FindBlock(from));
      if (Bound(term, block.least_cost) + others > top_.threshold()) {
        cursor.SkipTo(from);
        cursor.VisitBlock(end, [&](uint32_t row, uint32_t frequency) {
          if (IsHidden(row)) return;
          const uint32_t at = row - begin;
          sums_[at] += Score(term, row, frequency);
          scored_[at / 64] |= uint64_t{1} << at % 64;
        });
      }
      from = std::min(block.last_row, end) + 1;
    }
  }

  // Adds to `sum` the first `missing` terms of `by_bound_`, for as long as the row could be a hit.
  void Complete(uint32_t row, double sum, size_t missing) {
    ++rows_scored_;
    for (; missing > 0; --missing) {
      ScoredTerm& term = *by_bound_[missing - 1];
      if (sum + term.bound_so_far <= top_.threshold()) return;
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
  uint64_t rows_scored_ = 0;

  // These describe the present window.
  std::vector<ScoredTerm*> by_bound_;  // Ascending.
  std::array<double, kWindowRows> sums_ = {};
  std::array<uint64_t, kWindowRows / 64> scored_ = {};  // A bit for each of `sums_` that is in use.
};

}  // namespace

TextRanking RankText(Context& context, std::span<const IndexedText> searched,
                     const TextQuery& query, const QueryWeights& weights, size_t k,
                     const TextScreen& screen) {
  TopHits top(k);
  uint64_t rows_scored = 0;
  for (uint32_t i = 0; i < searched.size(); ++i)
    rows_scored += IndexRanker(searched[i], i, query, weights, screen, top).Run(context);
  return {top.Take(), rows_scored};
}

}  // namespace lakevec
