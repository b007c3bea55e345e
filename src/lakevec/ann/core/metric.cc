#include "lakevec/ann/core/metric.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

constexpr std::array<std::string_view, 3> kMetricNames = {"l2", "inner_product", "cosine"};

// Below this, a float32 sum of squares may have lost terms to underflow.
constexpr float kTinySquaredNorm = 1e-28F;

float CosineDistance(float similarity) { return 1 - std::clamp(similarity, -1.0F, 1.0F); }

}  // namespace

std::string_view MetricName(Metric metric) { return kMetricNames.at(static_cast<size_t>(metric)); }

std::optional<Metric> FindMetric(std::string_view name) {
  std::string plain = Lower(name);
  std::ranges::replace(plain, '-', '_');
  const auto* found = std::ranges::find(kMetricNames, plain);
  if (found == kMetricNames.end()) return std::nullopt;
  return static_cast<Metric>(found - kMetricNames.begin());
}

Metric ParseMetric(std::string_view name) {
  if (const std::optional<Metric> metric = FindMetric(name)) return *metric;
  const std::vector<std::string> names(kMetricNames.begin(), kMetricNames.end());
  Fail(Errc::kInvalidArgument, "unknown metric '{}'; {}", name, Suggest(name, names));
}

Metric MetricOfCode(uint32_t code) {
  if (code >= kMetricNames.size()) Fail(Errc::kCorrupt, "impossible header: metric code {}", code);
  return static_cast<Metric>(code);
}

float DistanceToScore(Metric metric, float distance) {
  if (metric == Metric::kL2) return 1 / (1 + distance);
  return (metric == Metric::kCosine ? 1.0F : 0.0F) - distance;
}

float Dot(const float* a, RawVector b, size_t dim) {
  float dot = 0;
  BestKernels().dot(a, 1, &b, 1, dim, &dot);
  return dot;
}

float SquaredL2(const float* a, RawVector b, size_t dim) {
  float distance = 0;
  BestKernels().squared_l2(a, 1, &b, 1, dim, &distance);
  return distance;
}

float SquaredNorm(RawVector vector, size_t dim) {
  float squared_norm = 0;
  BestKernels().squared_norms(&vector, 1, dim, &squared_norm);
  return squared_norm;
}

std::vector<float> Mean(Matrix rows) {
  std::vector<double> sums(rows.dim);
  for (size_t i = 0; i < rows.rows; ++i) {
    for (size_t j = 0; j < rows.dim; ++j) sums[j] += rows.row(i)[j];
  }
  for (double& sum : sums) sum /= static_cast<double>(rows.rows);
  return {sums.begin(), sums.end()};
}

size_t FindUnusableElement(RawVector vector, size_t dim) {
  if (SquaredNorm(vector, dim) < kMaxMagnitude * kMaxMagnitude) return dim;
  for (size_t j = 0; j < dim; ++j) {
    const auto value = Load<float>(static_cast<const char*>(vector) + j * sizeof(float));
    if (std::isnan(value) || std::abs(value) > kMaxMagnitude) return j;
  }
  return dim;
}

void Normalize(float* vector, size_t dim) {
  const auto scale = [&](float factor) {
    for (size_t j = 0; j < dim; ++j) vector[j] *= factor;
  };
  float squared_norm = SquaredNorm(vector, dim);
  if (squared_norm < kTinySquaredNorm) {
    scale(0x1p100F);  // Exact, and enough for the smallest subnormal.
    squared_norm = SquaredNorm(vector, dim);
  }
  if (squared_norm > 0) scale(1 / std::sqrt(squared_norm));
}

std::span<const float> ExactScorer::Score(Matrix queries, std::span<const RawVector> rows) {
  const Kernels& kernels = BestKernels();
  distances_.resize(queries.rows * rows.size());
  (metric_ == Metric::kL2 ? kernels.squared_l2 : kernels.dot)(
      queries.data, queries.rows, rows.data(), rows.size(), queries.dim, distances_.data());
  if (metric_ == Metric::kInnerProduct) {
    for (float& dot : distances_) dot = 0 - dot;  // Unlike -dot, never a negative zero.
  } else if (metric_ == Metric::kCosine) {
    DotsToCosineDistances(queries, rows);
  }
  return distances_;
}

void ExactScorer::DotsToCosineDistances(Matrix queries, std::span<const RawVector> rows) {
  const Kernels& kernels = BestKernels();
  const size_t count = rows.size();
  norms_.resize(count);
  kernels.squared_norms(rows.data(), count, queries.dim, norms_.data());
  for (size_t j = 0; j < count; ++j) {
    if (!(norms_[j] < kTinySquaredNorm)) {
      norms_[j] = std::sqrt(norms_[j]);
      continue;
    }
    std::vector<float> unit(queries.dim);
    std::memcpy(unit.data(), rows[j], queries.dim * sizeof(float));
    Normalize(unit.data(), queries.dim);
    const RawVector row = unit.data();
    for (size_t i = 0; i < queries.rows; ++i) {
      kernels.dot(queries.row(i), 1, &row, 1, queries.dim, &distances_[i * count + j]);
    }
    norms_[j] = 1;
  }
  for (size_t i = 0; i < queries.rows; ++i) {
    float* dots = distances_.data() + i * count;
    for (size_t j = 0; j < count; ++j) dots[j] = CosineDistance(dots[j] / norms_[j]);
  }
}

}  // namespace lakevec
