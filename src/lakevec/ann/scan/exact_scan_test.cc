#include "lakevec/ann/scan/exact_scan.h"

#include "lakevec/ann/testing.h"
#include "lakevec/simd/tile.h"

namespace lakevec {
namespace {

// Data on which rounding is at its worst, or the margin at its thinnest.
std::vector<float> Awkward(size_t rows, size_t dim, int shape, uint32_t seed) {
  std::vector<float> values = Gaussian(rows * dim, seed);
  for (size_t at = 0; at < values.size(); ++at) {
    const size_t row = at / dim;
    const float value = values[at];
    const std::array shapes = {value,
                               value * 1e-20F,
                               value * 1e15F,
                               value + 1e4F,
                               row % 100 == 0 ? value * 1e6F : value,
                               at % dim == 0 ? value * 1e3F : value,
                               row % 2 == 0 ? 0 : value,
                               std::round(value),
                               value * 1e-3F + (row % 2 == 0 ? 1.0F : -1.0F)};
    values[at] = shapes.at(shape);
  }
  return values;
}

TEST(ExactScan, ABatchGivesTheBitsOfAPlainLoop) {
  constexpr size_t kRows = 2500;
  constexpr size_t kQueries = 41;
  Context context;
  for (uint32_t trial = 0; trial < 9 * 3 * 3; ++trial) {
    const auto metric = static_cast<Metric>(trial % 3);
    const size_t dim = std::array{1, 7, 131}[trial / 3 % 3];
    const int shape = static_cast<int>(trial / 9);
    std::vector<float> values = Awkward(kRows, dim, shape, trial);
    // An unusable row that comes first in its block must not hide the others' rounding steps.
    const auto is_nan = [](size_t row) { return row == 17 || row % kBlockRows == 0; };
    for (size_t row = 0; row < kRows; ++row) {
      if (is_nan(row)) values[row * dim] = NAN;
    }
    values[1900 * dim] = -INFINITY;
    const std::vector<float> probes = NormalizedFor(metric, Awkward(kQueries, dim, shape, 99), dim);
    const Matrix queries{probes.data(), kQueries, dim};
    const auto gather = [&](size_t at, size_t end, size_t limit, GatheredRows& out) {
      for (; at < end && out.vectors.size() < limit; ++at) {
        out.vectors.push_back(&values[at * dim]);
        out.numbers.push_back(at);
      }
      return at;
    };
    Shortlists found(kQueries, 10);
    ScanExactly(context, metric, queries, {kRows, kRows, gather}, found);

    Shortlists expected(kQueries, 10);
    ExactScorer scorer(metric);
    for (uint32_t row = 0; row < kRows; ++row) {
      const RawVector vector = &values[row * dim];
      const std::span<const float> distances = scorer.Score(queries, {&vector, 1});
      for (size_t q = 0; q < kQueries && !is_nan(row) && row != 1900; ++q) {
        expected.Offer(q, {distances[q], row});
      }
    }
    ASSERT_EQ(Sorted(found, kQueries), Sorted(expected, kQueries))
        << MetricName(metric) << " in " << dim << " dimensions, shape " << shape;
  }
}

}  // namespace
}  // namespace lakevec
