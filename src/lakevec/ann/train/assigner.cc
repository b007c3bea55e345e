#include "lakevec/ann/train/assigner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// With fewer centroids or vectors than these, grouping would cost about as much as it saves.
constexpr size_t kMinCentroids = 256;
constexpr size_t kMinVectorsPerCentroid = 16;
constexpr size_t kRoundsForNewGroups = 6;

// Some members of a wide group are much nearer to a vector than its mean is. So a group's score is
// the distance to its mean, less this share of its members' mean squared distance from that.
constexpr float kSpreadWeight = 0.5F;

// Groups are skipped only if that leaves at most this share of the comparisons.
constexpr double kMostComparedShare = 0.7;

// A vector that skips the group of its true centroid may land in a distant list, where no search
// would look for it. So this fraction of the vectors, those farthest from their centroids, is
// compared with all centroids.
constexpr double kRecheckedShare = 0.02;

// The vectors of one task. They must be enough to fill several tiles for each group.
constexpr size_t kPieceRowsForAllGroups = 16 * kTileQueries;
constexpr size_t kPieceRowsForSomeGroups = 96 * kTileQueries;

// Whole blocks, and about twice as many groups as the square root of the number of centroids.
size_t ChooseGroupSize(size_t centroids) {
  return kBlockRows * std::max<size_t>(1, std::lround(std::sqrt(centroids) / (2 * kBlockRows)));
}

// The median of a few centroids, along each axis. One distant centroid would move a mean so far
// that rounding around it could not tell the others apart.
std::vector<float> MedianOfFew(Matrix centroids) {
  constexpr size_t kFew = 31;
  std::vector<float> median(centroids.dim);
  std::vector<float> values(std::min(kFew, centroids.rows));
  for (size_t j = 0; j < centroids.dim; ++j) {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = centroids.row(i * centroids.rows / values.size())[j];
    }
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    median[j] = *middle;
  }
  return median;
}

template <typename T>
T QuantileOf(std::vector<T> values, double share) {
  std::ranges::sort(values, std::less());
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

// Ascending scores, of which number i has more than i of `scores` at or below it. The scores are
// folded into columns, and these are the columns' minima: far quicker than sorting all scores.
using ScoreLadder = std::array<float, 2 * kBlockRows>;
ScoreLadder LadderOf(const Kernels& kernels, std::span<const float> scores) {
  ScoreLadder minima{};
  kernels.fold_minima(scores.data(), scores.size(), minima.size(), minima.data());
  std::array<uint32_t, minima.size()> ranks{};
  kernels.count_smaller(minima.data(), minima.size(), ranks.data());
  ScoreLadder ladder{};
  ladder.fill(std::numeric_limits<float>::lowest());
  for (size_t i = 0; i < minima.size(); ++i) ladder[ranks[i]] = minima[i];
  // Equal minima have one rank, and leave gaps after it.
  for (size_t i = 1; i < ladder.size(); ++i) ladder[i] = std::max(ladder[i], ladder[i - 1]);
  return ladder;
}

}  // namespace

// Some vectors, rounded to int8, and their search on one thread.
class Assigner::Piece {
 public:
  Piece(const Assigner& assigner, Matrix vectors)
      : assigner_(assigner),
        vectors_(vectors),
        codes_(vectors.rows * QueryBytes(vectors.dim)),
        queries_(vectors.rows),
        group_count_(assigner.groups_.count()),
        visitors_(kWaves * group_count_ * vectors.rows),
        visitor_counts_(kWaves * group_count_) {
    for (size_t i = 0; i < vectors.rows; ++i) {
      if (i + 1 < vectors.rows) Prefetch(vectors.row(i + 1), vectors.dim * sizeof(float));
      int8_t* const codes = &codes_[i * QueryBytes(vectors.dim)];
      const auto [step, squared_norm] = kernels_.quantize(vectors.row(i), assigner.center_.data(),
                                                          vectors.dim, kQueryCodes, codes);
      queries_[i] = {.codes = codes,
                     .start = -kRowZero * PackQuery(vectors.dim, codes),
                     .weight = -2 * step,
                     .offset = squared_norm,
                     .bound = std::numeric_limits<float>::infinity()};
    }
  }

  void Assign(std::span<Candidate> nearest) {
    std::ranges::fill(nearest, Candidate(std::numeric_limits<float>::infinity(), 0));
    if (assigner_.skips_groups()) {
      PlanNearestGroups(assigner_.reach_);
      Search(nearest);
    }
    for (uint32_t i = 0; i < vectors_.rows; ++i) {
      if (nearest[i].distance() <= assigner_.recheck_distance_) continue;
      for (size_t group = 0; group < group_count_; ++group) Plan(i, 0, group);
    }
    Search(nearest);
  }

  // Calls visit(i, scores) with vector i's int8 score for each group. Padding is NaN.
  template <typename Visit>
  void ScoreGroups(Visit visit) const {
    const RowBlocks& means = assigner_.means_.value().blocks();
    const size_t stride = means.padded_rows();
    std::vector<float> scores(kTileQueries * stride);
    std::array<uint64_t, kTileQueries> passed{};
    for (size_t first = 0; first < vectors_.rows; first += kTileQueries) {
      const size_t count = std::min(kTileQueries, vectors_.rows - first);
      for (size_t row = 0; row < stride; row += kTileRows) {
        kernels_.score_tile(&queries_[first], count, means.TileAt(row), &scores[row], stride,
                            passed.data());
      }
      for (size_t i = 0; i < count; ++i) {
        visit(first + i, std::span<const float>(&scores[i * stride], stride));
      }
    }
  }

  // Plans for each vector to probe its nearest groups, and returns the number of probes.
  size_t PlanNearestGroups(size_t reach) {
    std::vector<uint32_t> near(RoundUp(group_count_, kBlockRows));
    ScoreGroups([&](uint32_t i, std::span<const float> scores) {
      const ScoreLadder ladder = LadderOf(kernels_, scores);
      const float bound = ladder[reach - 1];
      size_t count = kernels_.find_at_most(scores.data(), scores.size(), bound, near.data());
      // If most rows are one vector, so are the center and most centroids. One group of those is
      // enough for that vector, for which all of them tie.
      if (queries_[i].weight == 0 && ladder[0] == bound) count = std::min<size_t>(count, 1);
      for (const uint32_t group : std::span(near).first(count)) {
        Plan(i, scores[group] > ladder[0] ? 1 : 0, group);
      }
    });
    return std::reduce(visitor_counts_.begin(), visitor_counts_.end());
  }

 private:
  // A vector's nearest group is probed in a first wave. That gives it a bound which few centroids
  // of the second wave pass.
  static constexpr size_t kWaves = 2;

  // A centroid whose int8 score was within a vector's bound at the time.
  struct Contender {
    uint32_t vector;
    uint32_t centroid;
    float score;
  };

  void Plan(size_t vector, size_t wave, size_t group) {
    const size_t stop = wave * group_count_ + group;
    visitors_[stop * vectors_.rows + visitor_counts_[stop]++] = static_cast<uint16_t>(vector);
  }

  // Makes the planned probes. It goes group by group, to fill the tiles.
  void Search(std::span<Candidate> nearest) {
    const CentroidGroups& groups = assigner_.groups_;
    for (size_t stop = 0; stop < visitor_counts_.size(); ++stop) {
      const std::span<const uint16_t> visitors(&visitors_[stop * vectors_.rows],
                                               std::exchange(visitor_counts_[stop], 0));
      const size_t group = stop % group_count_;
      const size_t end = group * groups.group_size + RoundUp(groups[group].size(), kBlockRows);
      for (size_t row = group * groups.group_size; row < end; row += kTileRows) {
        ScoreTile(visitors, assigner_.members_.blocks().TileAt(row, std::min(kTileRows, end - row)),
                  &groups.order[row]);
      }
    }
    Rescore(nearest);
  }

  // `centroids` has the number of each row of the tile.
  void ScoreTile(std::span<const uint16_t> visitors, const Tile& tile, const uint32_t* centroids) {
    std::array<TileQuery, kTileQueries> queries{};
    std::array<uint64_t, kTileQueries> passed{};
    for (size_t first = 0; first < visitors.size(); first += kTileQueries) {
      const size_t count = std::min(kTileQueries, visitors.size() - first);
      for (size_t i = 0; i < count; ++i) queries[i] = queries_[visitors[first + i]];
      kernels_.score_tile(queries.data(), count, tile, scores_.data(), kTileRows, passed.data());
      for (size_t i = 0; i < count; ++i) {
        if (passed[i] != 0)
          Keep(visitors[first + i], passed[i], &scores_[i * kTileRows], centroids);
      }
    }
  }

  // Tightens the vector's bound by the scores that have `passed` it, and keeps those still within.
  void Keep(uint32_t vector, uint64_t passed, const float* scores, const uint32_t* centroids) {
    float least = std::numeric_limits<float>::infinity();
    for (uint64_t rest = passed; rest != 0; rest &= rest - 1) {
      least = std::min(least, scores[std::countr_zero(rest)]);
    }
    // The margin is two of the vector's rounding steps, for the reason that CentroidIndex gives.
    TileQuery& query = queries_[vector];
    const float limit = std::sqrt(std::max(least, 0.0F)) - query.weight;
    query.bound = std::min(query.bound, std::max(least, limit * limit));
    for (uint64_t rest = passed; rest != 0; rest &= rest - 1) {
      const int row = std::countr_zero(rest);
      if (scores[row] <= query.bound) contenders_.push_back({vector, centroids[row], scores[row]});
    }
  }

  // Compares in float32 the contenders that are within their vectors' final bounds.
  void Rescore(std::span<Candidate> nearest) {
    std::erase_if(contenders_, [&](Contender c) { return c.score > queries_[c.vector].bound; });
    const Grouping by_vector(contenders_.size(), vectors_.rows,
                             [&](size_t c) { return contenders_[c].vector; });
    ExactScorer scorer(Metric::kL2);
    std::vector<RawVector> rows;
    for (size_t i = 0; i < vectors_.rows; ++i) {
      if (by_vector[i].empty()) continue;
      rows.clear();
      for (const uint32_t c : by_vector[i]) {
        rows.push_back(assigner_.centroids_.row(contenders_[c].centroid));
      }
      const float* distance = scorer.Score(vectors_.Slice(i, i + 1), rows).data();
      for (const uint32_t c : by_vector[i]) {
        nearest[i] = std::min(nearest[i], {*distance++, contenders_[c].centroid});
      }
    }
    contenders_.clear();
  }

  const Kernels& kernels_ = BestKernels();
  const Assigner& assigner_;
  Matrix vectors_;
  std::vector<int8_t> codes_;
  std::vector<TileQuery> queries_;  // These point into `codes_`.
  size_t group_count_;
  // For each group of each wave, the vectors that are to probe it, in a row with room for all.
  std::vector<uint16_t> visitors_;
  std::vector<size_t> visitor_counts_;
  std::vector<Contender> contenders_;
  std::array<float, kTileQueries * kTileRows> scores_{};
};

Assigner::Assigner(Context& context, Matrix centroids, Matrix sample, size_t vectors,
                   double exact_share, const std::optional<CentroidGroups>& earlier)
    : centroids_(centroids),
      center_(MedianOfFew(centroids)),
      groups_(earlier.value_or(CentroidGroups(centroids.rows, ChooseGroupSize(centroids.rows)))),
      members_(Metric::kL2, centroids.rows, center_, {}) {
  const bool may_skip = centroids.rows >= kMinCentroids && sample.rows > 0 &&
                        vectors >= kMinVectorsPerCentroid * centroids.rows;
  const size_t rounds = !may_skip ? 0 : earlier ? 1 : kRoundsForNewGroups;
  for (size_t round = 0; round < rounds; ++round) groups_.Improve(context, centroids);
  context.ParallelRanges(centroids.rows, kTileRows, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) members_.Set(i, centroids.row(groups_.order[i]));
  });
  if (may_skip) {
    MeasureReach(context, sample.Slice(0, std::min(sample.rows, kSampleRows)), exact_share);
  }
}

void Assigner::MeasureReach(Context& context, Matrix sample, double exact_share) {
  const std::vector<float> means = groups_.Means(centroids_);
  std::vector<float> biases(groups_.count());
  for (size_t group = 0; group < biases.size(); ++group) {
    const float weight = kSpreadWeight / static_cast<float>(groups_[group].size());
    for (const uint32_t member : groups_[group]) {
      biases[group] -=
          weight * SquaredL2(centroids_.row(member), &means[group * sample.dim], sample.dim);
    }
  }
  means_.emplace(Metric::kL2, Matrix{means.data(), groups_.count(), sample.dim}, center_,
                 PackedRows::Options{.biases = biases});
  std::vector<size_t> group_of(centroids_.rows);
  for (size_t i = 0; i < group_of.size(); ++i) group_of[groups_.order[i]] = i / groups_.group_size;

  // needs[i] is the least reach at which sample vector i probes the group of its true centroid.
  const std::vector<Candidate> nearest = Assign(context, sample);
  Piece piece(*this, sample);
  std::vector<size_t> needs(sample.rows);
  piece.ScoreGroups([&](size_t i, std::span<const float> scores) {
    const ScoreLadder ladder = LadderOf(BestKernels(), scores);
    const float own = scores[group_of[nearest[i].row()]];
    needs[i] = 1 + (std::ranges::lower_bound(ladder, own) - ladder.begin());
  });
  const size_t reach = QuantileOf(needs, exact_share);
  if (reach > ScoreLadder().size()) return;
  const size_t compared =
      groups_.count() + piece.PlanNearestGroups(reach) * groups_.group_size / sample.rows;
  if (static_cast<double>(compared) > kMostComparedShare * static_cast<double>(centroids_.rows)) {
    return;
  }
  reach_ = reach;
  recheck_distance_ = QuantileOf(nearest, 1 - kRecheckedShare).distance();
}

std::vector<Candidate> Assigner::Assign(Context& context, Matrix vectors) const {
  std::vector<Candidate> nearest(vectors.rows);
  if (vectors.rows == 0) return nearest;
  // The pieces are of even size, and give each thread as many.
  const size_t most = skips_groups() ? kPieceRowsForSomeGroups : kPieceRowsForAllGroups;
  const size_t pieces = RoundUp(CeilDiv(vectors.rows, most), context.threads());
  const size_t rows_each = RoundUp(CeilDiv(vectors.rows, pieces), kTileQueries);
  context.ParallelRanges(vectors.rows, rows_each, [&](size_t begin, size_t end) {
    Piece(*this, vectors.Slice(begin, end)).Assign(std::span(nearest).subspan(begin, end - begin));
  });
  return nearest;
}

}  // namespace lakevec
