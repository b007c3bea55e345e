#include "lakevec/ann/scan/signed_rows.h"

#include <cmath>
#include <numeric>

#include "lakevec/ann/scan/quick_rotation.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

struct SignCase {
  Metric metric;
  size_t dim;
  float offset;  // Of the center from the origin, in each dimension. Rows vary by 1.
  bool has_origin;
  // Rows vary in only this many leading dimensions, and queries in as many trailing ones.
  size_t varying = kMaxSignDims;
};

struct SignErrors {
  double estimate_mean = 0;  // These two are in the deviations that the floors assume.
  double estimate_deviation = 0;
  double distance_deviation = 0;  // In the same unit, for the distances by bytes.
};

SignErrors MeasureSigns(const SignCase& test) {
  constexpr size_t kRows = 70;
  constexpr size_t kQueries = 40;
  const size_t dim = test.dim;
  Context context;
  std::vector<float> values = Gaussian((kRows + kQueries + 1) * dim, 1);
  for (size_t at = 0; at < values.size(); ++at) {
    const size_t from_end = at < kRows * dim ? at % dim : dim - 1 - at % dim;
    const bool is_zero = at >= (kRows + kQueries) * dim || from_end >= test.varying;
    values[at] = test.offset + (is_zero ? 0 : values[at]);
  }
  QuickRotation(dim).Apply(values);
  const Matrix all{values.data(), kRows + kQueries + 1, dim};
  const std::vector<float> origin(dim);
  const SignedRows rows(test.metric, all.Slice(0, kRows), {all.row(kRows + kQueries), dim},
                        std::span(origin).first(test.has_origin ? dim : 0), {});
  const SignQueries queries(context, all.Slice(kRows, kRows + kQueries), origin);

  SignErrors sums;
  for (uint32_t q = 0; q < kQueries; ++q) {
    // The query takes each place in turn, among others that are prepared with it.
    const size_t slot = q % kSignQueries;
    std::array<uint32_t, kSignQueries> numbers{};
    numbers.fill((q + 1) % kQueries);
    numbers[slot] = q;
    SignedRows::PreparedQueries prepared{};
    const auto floors_at = [&](float deviations) {
      rows.Prepare(context, queries, numbers, deviations, 0, prepared);
      std::vector<float> floors(rows.blocks().padded_rows());
      std::vector<PassedRows> passed(floors.size() / kBlockRows);
      BestKernels().score_signs(&prepared.floors[slot], 1, rows.blocks().TileAt(0, floors.size()),
                                floors.data(), 0, passed.data());
      EXPECT_THAT(std::span(floors).subspan(kRows), testing::Each(testing::IsNan()));
      return floors;
    };
    const std::vector<float> estimates = floors_at(0);
    const std::vector<float> floors = floors_at(1);
    for (uint32_t i = 0; i < kRows; ++i) {
      const int8_t* const bytes = rows.bytes(i);
      const int32_t dot = std::inner_product(bytes, bytes + dim, prepared.codes[slot], 0);
      const float distance =
          rows.scale(i).Distance(dot, prepared.weights[slot], prepared.floors[slot].offset);
      const double exact = test.metric == Metric::kL2 ? SquaredL2(queries.exact(q), all.row(i), dim)
                                                      : -Dot(queries.exact(q), all.row(i), dim);
      const double unit = estimates[i] - floors[i];
      sums.estimate_mean += (estimates[i] - exact) / unit;
      sums.estimate_deviation += std::pow((estimates[i] - exact) / unit, 2);
      sums.distance_deviation += std::pow((distance - exact) / unit, 2);
    }
  }
  constexpr double kPairs = kRows * kQueries;
  return {sums.estimate_mean / kPairs, std::sqrt(sums.estimate_deviation / kPairs),
          std::sqrt(sums.distance_deviation / kPairs)};
}

TEST(SignedRows, EstimatesHaveNoBiasAndTheDeviationThatFloorsAssume) {
  using enum Metric;
  for (const SignCase test : std::vector<SignCase>{{kL2, 50, 0.5F, true},
                                                   {kL2, 128, 0, true},
                                                   {kL2, 300, 10, true},
                                                   {kL2, 300, 1000, false},
                                                   {kL2, 200, 0, true, /*varying=*/32},
                                                   {kL2, 1024, 0.5F, true},
                                                   {kL2, 1536, 0, true, /*varying=*/200},
                                                   {kL2, 2048, 1000, false},
                                                   {kL2, 3072, 0, true, /*varying=*/64},
                                                   {kInnerProduct, 4096, 0, true},
                                                   {kInnerProduct, 255, 0, true, /*varying=*/120},
                                                   {kInnerProduct, 1000, 0, true, /*varying=*/400},
                                                   {kInnerProduct, 128, 0.5F, true},
                                                   {kInnerProduct, 300, 0.5F, false}}) {
    SCOPED_TRACE(testing::Message() << MetricName(test.metric) << test.dim << " " << test.offset);
    const SignErrors errors = MeasureSigns(test);
    EXPECT_NEAR(errors.estimate_mean, 0, 0.2);
    EXPECT_NEAR(errors.estimate_deviation, 1, 0.15);
    EXPECT_LT(errors.distance_deviation, 0.03);
  }
}

}  // namespace
}  // namespace lakevec
