#include "lakevec/ann/scan/packed_rows.h"

#include <cmath>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

// Scores `rows`, around a center that is off the origin, against one query.
std::vector<float> ScoreAll(Metric metric, CodeBits bits, bool has_origin, Matrix rows,
                            const float* query) {
  Context context;
  const std::vector<float> center(rows.dim, 0.5F);
  const std::vector<float> origin(rows.dim, 0.25F);
  const PackedRows packed(metric, rows, center,
                          {bits, std::span(origin).first(has_origin ? rows.dim : 0)});
  const RoundedQueries rounded(context, metric, {query, 1, rows.dim}, origin);
  QueryTile tile(rows.dim);
  tile.Set(0, rounded, 0, packed);
  std::vector<float> scores(packed.padded_size());
  for (size_t row = 0; row < rows.rows; row += kTileRows) {
    uint64_t passed = 0;
    tile.Score(1, packed.TileAt(row), &scores[row], 0, &passed);
  }
  for (const float padding : std::span(scores).subspan(rows.rows)) EXPECT_TRUE(std::isnan(padding));
  scores.resize(rows.rows);
  return scores;
}

struct Errors {
  double mean = 0;
  double root_mean_square = 0;
};

// Over normally distributed queries and rows, in units in which a row's element has a deviation
// of 1.
Errors MeasureErrors(Metric metric, CodeBits bits, bool has_origin, size_t dim) {
  constexpr size_t kRows = 70;
  constexpr size_t kQueries = 50;
  const std::vector<float> values = Gaussian(kRows * dim, 0);
  const Matrix rows{values.data(), kRows, dim};
  Errors errors;
  for (uint32_t seed = 1; seed <= kQueries; ++seed) {
    const std::vector<float> query = Gaussian(dim, seed);
    const std::vector<float> scores = ScoreAll(metric, bits, has_origin, rows, query.data());
    for (size_t i = 0; i < kRows; ++i) {
      const double exact = metric == Metric::kL2 ? SquaredL2(query.data(), rows.row(i), dim)
                                                 : -Dot(query.data(), rows.row(i), dim);
      const double error =
          (scores[i] - exact) / (metric == Metric::kL2 ? 2 * std::sqrt(exact) : std::sqrt(dim));
      errors.mean += error / (kRows * kQueries);
      errors.root_mean_square += error * error / (kRows * kQueries);
    }
  }
  errors.root_mean_square = std::sqrt(errors.root_mean_square);
  return errors;
}

// The narrow codes' errors are those of the best uniform quantizers of a normal distribution. That
// of full codes is mostly the query's rounding.
TEST(PackedRows, ScoresHaveNoBiasAndTheErrorThatTheirWidthAllows) {
  for (const auto& [bits, expected] : {std::pair(2U, 0.37), {4U, 0.12}, {8U, 0.025}}) {
    for (const size_t dim : {50, 128, 300}) {
      for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
        for (const bool has_origin : {false, true}) {
          SCOPED_TRACE(testing::Message() << bits << " bits, " << dim << " " << MetricName(metric));
          const Errors errors = MeasureErrors(metric, bits, has_origin, dim);
          EXPECT_LT(errors.root_mean_square, 1.3 * expected);
          EXPECT_LT(std::abs(errors.mean), expected / 3);
        }
      }
    }
  }
}

TEST(PackedRows, ARowIsNextToItselfHoweverNarrowItsCodes) {
  constexpr size_t kDims = 96;
  std::vector<float> values = Gaussian(20 * kDims, 1);
  std::fill_n(values.begin(), kDims, 0.5F);  // The center itself.
  const Matrix rows{values.data(), 20, kDims};
  for (const CodeBits bits : {2, 4}) {
    for (size_t row = 0; row < rows.rows; ++row) {
      EXPECT_NEAR(ScoreAll(Metric::kL2, bits, true, rows, rows.row(row))[row], 0, 0.01 * kDims);
    }
  }
}

}  // namespace
}  // namespace lakevec
