#include "lakevec/ann/scan/packed_rows.h"

#include <cmath>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

// Scores `rows`, around a center that is off the origin, against one query.
std::vector<float> ScoreAll(Metric metric, bool has_origin, Matrix rows, const float* query) {
  Context context;
  const std::vector<float> center(rows.dim, 0.5F);
  const std::vector<float> origin(rows.dim, metric == Metric::kL2 ? 0.25F : 0);
  const PackedRows packed(metric, rows, center,
                          {std::span(origin).first(has_origin ? rows.dim : 0)});
  const RoundedQueries rounded(context, {query, 1, rows.dim}, origin);
  QueryTile tile(rows.dim);
  tile.Set(0, rounded, 0, packed);
  std::vector<float> scores(packed.blocks().padded_rows());
  for (size_t row = 0; row < rows.rows; row += kTileRows) {
    uint64_t passed = 0;
    tile.Score(1, packed.blocks().TileAt(row), &scores[row], 0, &passed);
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
Errors MeasureErrors(Metric metric, bool has_origin, size_t dim) {
  constexpr size_t kRows = 70;
  constexpr size_t kQueries = 50;
  const std::vector<float> values = Gaussian(kRows * dim, 0);
  const Matrix rows{values.data(), kRows, dim};
  Errors errors;
  for (uint32_t seed = 1; seed <= kQueries; ++seed) {
    const std::vector<float> query = Gaussian(dim, seed);
    const std::vector<float> scores = ScoreAll(metric, has_origin, rows, query.data());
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

// The error is mostly the query's rounding.
TEST(PackedRows, ScoresHaveNoBiasAndTheErrorThatBytesAllow) {
  constexpr double kExpected = 0.025;
  for (const size_t dim : {50, 128, 300}) {
    for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
      for (const bool has_origin : {false, true}) {
        SCOPED_TRACE(testing::Message() << dim << " " << MetricName(metric));
        const Errors errors = MeasureErrors(metric, has_origin, dim);
        EXPECT_LT(errors.root_mean_square, 1.3 * kExpected);
        EXPECT_LT(std::abs(errors.mean), kExpected / 3);
      }
    }
  }
}

}  // namespace
}  // namespace lakevec
