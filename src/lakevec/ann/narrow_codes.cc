#include "lakevec/ann/narrow_codes.h"

#include <algorithm>
#include <cmath>

namespace lakevec {
namespace {

// The error is measured on this many queries, by the nearest rows of their nearest lists.
constexpr size_t kQueries = 32;
constexpr size_t kLists = 2;
constexpr size_t kRowsCompared = 16;
// So many more are kept under narrow codes, so that even the rows that those misjudge are compared.
constexpr size_t kRowsKept = 16 * kRowsCompared;

// A search scans rows in proportion to the square root of the index's. For each unit of that root,
// narrow codes are worth reranking this many more rows. They speed up only small batches, and the
// reranks slow down large ones too.
constexpr double kReranksSavedPerRoot = 0.06;
// The mean hides queries with far more. Beyond it, they begin to need exact scans.
constexpr double kMostExtraReranks = 32;

}  // namespace

NarrowCodeJudge::NarrowCodeJudge(Context& context, const Index& index, const SampleQueries& sample,
                                 float spread)
    : context_(context),
      index_(index),
      facts_(index.facts()),
      sample_(sample),
      spread_(spread),
      queries_(sample.matrix().Slice(0, std::min(kQueries, sample.row_queries))),
      nearest_by_full_codes_(Search(kFullCodeBits, kRowsCompared)) {}

float NarrowCodeJudge::MeasureDeviation(CodeBits bits) const {
  const std::vector<std::vector<Candidate>> narrow = Search(bits, kRowsKept);
  double squares = 0;
  double count = 0;
  for (size_t q = 0; q < queries_.rows; ++q) {
    const std::vector<Candidate>& full = nearest_by_full_codes_[q];
    if (full.empty() || narrow[q].empty()) continue;
    const float unit = ScaledMargin(q, full.back().distance(), 1);
    for (const Candidate row : full) {
      const auto same = std::ranges::find(narrow[q], row.row(), &Candidate::row);
      // A row that was not kept is at least as far as the last one that was.
      const Candidate scored = same != narrow[q].end() ? *same : narrow[q].back();
      squares += std::pow((scored.distance() - row.distance()) / unit, 2);
      ++count;
    }
  }
  return static_cast<float>(std::sqrt(squares / count));
}

bool NarrowCodeJudge::CanAfford(float margin) const {
  if (!std::isfinite(margin)) return false;
  double extra = 0;
  for (size_t q = 0; q < sample_.neighbors.size(); ++q) {
    const std::span<const Candidate> nearest = sample_.neighbors[q];
    const float kth = nearest[kMinHitsJudged - 1].distance();
    const float limit = kth + ScaledMargin(q, kth, margin);
    for (const Candidate row : nearest.subspan(kMinHitsJudged))
      extra += row.distance() <= limit ? 1 : 0;
  }
  const double saved = kReranksSavedPerRoot * std::sqrt(static_cast<double>(facts_.rows));
  return extra / static_cast<double>(sample_.neighbors.size()) <=
         std::min(saved, kMostExtraReranks);
}

std::vector<std::vector<Candidate>> NarrowCodeJudge::Search(CodeBits bits, size_t count) const {
  Shortlists found(queries_.rows, count);
  index_.Search(context_, queries_,
                {.width = kLists, .codes = {bits, bits == kFullCodeBits ? 0 : spread_}}, found);
  std::vector<std::vector<Candidate>> rows(queries_.rows);
  for (size_t q = 0; q < queries_.rows; ++q) rows[q] = found.Take(q);
  return rows;
}

// How far behind `distance` the dimensionless `margin` reaches.
float NarrowCodeJudge::ScaledMargin(size_t query, float distance, float margin) const {
  const StoppingRule rule(facts_.type, facts_.metric, {sample_.matrix().row(query), facts_.dim});
  return rule.ScaleMargin(1, margin, spread_).LimitBehind(distance) - distance;
}

}  // namespace lakevec
