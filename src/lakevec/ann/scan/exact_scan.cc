#include "lakevec/ann/scan/exact_scan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "lakevec/ann/scan/packed_rows.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// With fewer queries or rows than these, rounding to int8 would cost more than it saves.
constexpr size_t kMinQueriesToRound = 32;
constexpr size_t kMinRowsToRound = 2 * kTileRows;

// Rows are scanned in strips that are small enough to stay in the L2 cache, as float32 or as int8.
constexpr size_t kStripBytes = 256 << 10;
constexpr size_t kMaxStripRows = 2048;
constexpr size_t kTaskQueries = 400 * kTileQueries;
constexpr size_t kCenterSamples = 15;
// The cosine of a shorter row needs ExactScorer's care against underflow.
constexpr float kMinPlainLength = 1e-10F;
// The rows that pass a query's int8 bound wait until they are this many, since the float32 kernel
// is several times quicker for a batch.
constexpr size_t kMinRowsToRescore = 32;

// For one query, converts a bound on the exact distance into a bound on the int8 score. No row that
// is within the first bound can exceed the second, however it was rounded.
class RoundingMargin {
 public:
  RoundingMargin() = default;
  RoundingMargin(Metric metric, const float* query, float query_step, std::span<const float> center)
      : metric_(metric) {
    // Rounding moves a vector by at most half a step along each axis. The extra 0.05 covers float32
    // error.
    const float shift = 0.55F * std::sqrt(static_cast<float>(center.size()));
    fixed_ = query_step * shift;
    per_step_ = shift;
    if (metric != Metric::kInnerProduct) return;
    const float length = std::sqrt(SquaredNorm(query, center.size())) + fixed_;
    const auto lanes = static_cast<float>(2 * CeilDiv(center.size(), kBandDims));
    per_step_ = fixed_ * 255 * std::sqrt(lanes) + length * shift;  // See tile.h for the 255.
    fixed_ = 1e-4F * length * std::sqrt(SquaredNorm(center.data(), center.size()));
  }

  void SetDistance(float distance) {
    if (metric_ == Metric::kInnerProduct) {
      limit_ = distance + fixed_ + 1e-30F;
    } else {
      const float squared = metric_ == Metric::kCosine ? 2 * distance + 1e-4F : distance + 1e-30F;
      limit_ = 1.0001F * std::sqrt(squared) + fixed_;
    }
  }

  // The bound on the scores of rows whose quantization steps are at most `row_step`.
  float Bound(float row_step) const {
    const float limit = limit_ + per_step_ * row_step;
    if (metric_ == Metric::kInnerProduct) return limit;
    return (metric_ == Metric::kCosine ? 0.5F : 1.0F) * limit * limit;
  }

 private:
  Metric metric_ = Metric::kL2;
  float fixed_ = 0;
  float per_step_ = 0;
  float limit_ = 0;
};

// Scans strips of rows against a range of queries, on one thread.
class StripScanner {
 public:
  StripScanner(Context& context, Metric metric, Matrix queries, Shortlists& out)
      : context_(context),
        metric_(metric),
        queries_(queries),
        out_(out),
        scorer_(metric),
        tile_(queries.dim),
        values_(queries.dim) {}

  void Scan(const GatheredRows& rows, size_t first_query, size_t end_query) {
    const bool rounded =
        end_query - first_query >= kMinQueriesToRound && rows.vectors.size() >= kMinRowsToRound;
    if (rounded) Pack(rows.vectors);
    for (size_t first = first_query; first < end_query; first += kTileQueries) {
      context_.Check();
      const size_t count = std::min(kTileQueries, end_query - first);
      if (rounded) {
        ScoreRounded(rows, first, count);
      } else {
        ScoreAll(rows, first, count);
      }
    }
  }

 private:
  bool Usable(RawVector vector) const {
    return FindUnusableElement(vector, queries_.dim) == queries_.dim;
  }

  void ScoreAll(const GatheredRows& rows, size_t first, size_t count) {
    const float* distance =
        scorer_.Score(queries_.Slice(first, first + count), rows.vectors).data();
    for (size_t query = first; query < first + count; ++query) {
      const auto lock = out_.Lock(query);
      float bound = out_.bound(query);
      for (size_t r = 0; r < rows.vectors.size(); ++r, ++distance) {
        if (!(*distance <= bound) || !Usable(rows.vectors[r])) continue;
        out_.Offer(query, {*distance, rows.numbers[r]});
        bound = out_.bound(query);
      }
    }
  }

  // Copies `vector` to `values_`, normalized for cosine. Returns false if it is unusable.
  bool LoadRow(RawVector vector) {
    std::memcpy(values_.data(), vector, values_.size() * sizeof(float));
    if (!Usable(values_.data())) return false;
    if (metric_ == Metric::kCosine) Normalize(values_.data(), values_.size());
    return true;
  }

  void Pack(std::span<const RawVector> rows) {
    // Any center gives the right answer, but one near the rows makes the rounding error smallest,
    // so use the mean of a few of them.
    center_.assign(queries_.dim, 0);
    for (size_t i = 0; i < kCenterSamples; ++i) {
      if (!LoadRow(rows[i * (rows.size() / kCenterSamples)])) continue;
      for (size_t j = 0; j < center_.size(); ++j) center_[j] += values_[j] / kCenterSamples;
    }
    packed_.emplace(metric_, rows.size(), center_, PackedRows::Options());
    lengths_.clear();
    for (size_t r = 0; r < rows.size(); ++r) {
      if (r + 2 < rows.size()) Prefetch(rows[r + 2], queries_.dim * sizeof(float));
      if (LoadRow(rows[r])) packed_->Set(r, values_.data());
      if (metric_ == Metric::kCosine) {
        lengths_.push_back(std::sqrt(SquaredNorm(rows[r], queries_.dim)));
      }
    }
    if (std::ranges::any_of(lengths_, [](float length) { return length < kMinPlainLength; })) {
      lengths_.clear();
    }
    largest_steps_.clear();
    for (size_t row = 0; row < rows.size(); row += kTileRows) {
      const Tile tile = packed_->blocks().TileAt(row);
      float& largest = largest_steps_.emplace_back();
      for (size_t block = 0; block < tile.blocks; ++block) {
        largest = std::max(largest, std::ranges::max(std::span(tile.steps(block), kBlockRows)));
      }
    }
  }

  void ScoreRounded(const GatheredRows& rows, size_t first, size_t count) {
    std::array<RoundingMargin, kTileQueries> margins;
    for (size_t slot = 0; slot < count; ++slot) {
      const float* query = queries_.row(first + slot);
      margins[slot] = RoundingMargin(metric_, query, tile_.Set(slot, query, *packed_), center_);
      margins[slot].SetDistance(out_.bound(first + slot));
    }
    for (size_t row = 0; row < packed_->blocks().rows(); row += kTileRows) {
      for (size_t slot = 0; slot < count; ++slot) {
        tile_.set_bound(slot, margins[slot].Bound(largest_steps_[row / kTileRows]));
      }
      std::array<uint64_t, kTileQueries> passed{};
      tile_.Score(count, packed_->blocks().TileAt(row), scores_.data(), kTileRows, passed.data());
      for (size_t slot = 0; slot < count; ++slot) {
        for (uint64_t rest = passed[slot]; rest != 0; rest &= rest - 1) {
          survivors_[slot].push_back(row + std::countr_zero(rest));
        }
        if (survivors_[slot].size() < kMinRowsToRescore) continue;
        RescoreExactly(rows, first + slot, survivors_[slot]);
        margins[slot].SetDistance(out_.bound(first + slot));
      }
    }
    for (size_t slot = 0; slot < count; ++slot)
      RescoreExactly(rows, first + slot, survivors_[slot]);
  }

  // Offers the rows at the places `survivors`, and empties that.
  void RescoreExactly(const GatheredRows& rows, size_t query, std::vector<uint32_t>& survivors) {
    if (survivors.empty()) return;
    vectors_.clear();
    for (const uint32_t r : survivors) vectors_.push_back(rows.vectors[r]);
    const bool has_lengths = !lengths_.empty();
    const float* score = (has_lengths ? products_ : scorer_)
                             .Score(queries_.Slice(query, query + 1), vectors_)
                             .data();
    const auto lock = out_.Lock(query);
    for (const uint32_t r : survivors) {
      const float distance =
          has_lengths ? 1 + std::clamp(*score / lengths_[r], -1.0F, 1.0F) : *score;
      out_.Offer(query, {distance, rows.numbers[r]});
      ++score;
    }
    survivors.clear();
  }

  Context& context_;
  Metric metric_;
  Matrix queries_;
  Shortlists& out_;
  ExactScorer scorer_;
  ExactScorer products_{Metric::kInnerProduct};
  QueryTile tile_;
  std::vector<float> values_;
  std::vector<float> center_;
  std::optional<PackedRows> packed_;
  std::vector<float> largest_steps_;  // By tile.
  std::array<float, kTileQueries * kTileRows> scores_{};
  // Under cosine, the length of each row, which ExactScorer would compute anew for each query.
  // Empty if any is below kMinPlainLength.
  std::vector<float> lengths_;
  std::array<std::vector<uint32_t>, kTileQueries> survivors_;  // By slot.
  std::vector<RawVector> vectors_;
};

}  // namespace

void ScanExactly(Context& context, Metric metric, Matrix queries, const ScanSource& source,
                 Shortlists& out) {
  if (source.rows == 0 || queries.rows == 0) return;
  const bool many = queries.rows >= kMinQueriesToRound;
  const size_t fitting = kStripBytes / (queries.dim * (many ? 1 : sizeof(float)));
  const size_t strip_rows =
      std::clamp(RoundUp(fitting, kTileRows), many ? 6 * kTileRows : kTileRows, kMaxStripRows);

  // A task scans a span of positions against a group of queries. Tasks are as large as possible
  // while each thread still gets several. Queries are divided only as a last resort, since each
  // group of queries has to round the rows again.
  const size_t wanted = context.threads() == 1 ? 1 : 4 * context.threads();
  const size_t strips = CeilDiv(source.rows, strip_rows);
  const size_t spans = CeilDiv(strips, std::clamp<size_t>(strips / wanted, many ? 1 : 4, 16));
  const size_t span = CeilDiv(source.positions, spans);
  const size_t groups =
      std::max(CeilDiv(queries.rows, kTaskQueries),
               std::min(wanted / 2 / spans, queries.rows / (4 * kMinQueriesToRound)));
  const size_t group = RoundUp(CeilDiv(queries.rows, groups), kTileQueries);

  context.ParallelFor(spans * groups, [&](size_t task) {
    const size_t first_query = std::min(queries.rows, task % groups * group);
    const size_t end_query = std::min(queries.rows, first_query + group);
    const size_t end = std::min(source.positions, (task / groups + 1) * span);
    StripScanner scanner(context, metric, queries, out);
    for (size_t position = task / groups * span; position < end;) {
      GatheredRows rows;
      const size_t next = source.gather(position, end, strip_rows, rows);
      scanner.Scan(rows, first_query, end_query);
      context.Advance((end_query - first_query) * (next - std::exchange(position, next)));
    }
  });
}

}  // namespace lakevec
