// The one distance scale: squared L2, 1 - cosine, or the negated dot product. Smaller is nearer.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lakevec/simd/raw_vector.h"

namespace lakevec {

// The values are those in a payload's header.
enum class Metric : uint32_t { kL2 = 0, kInnerProduct = 1, kCosine = 2 };

// With these limits no distance overflows float32.
inline constexpr size_t kMaxDimension = 65536;
inline constexpr float kMaxMagnitude = 1e16F;

std::string_view MetricName(Metric metric);
// Accepts Paimon's spellings: any case, and '-' for '_'.
Metric ParseMetric(std::string_view name);
std::optional<Metric> FindMetric(std::string_view name);  // Empty where ParseMetric throws.
// Throws kCorrupt for an unknown code.
Metric MetricOfCode(uint32_t code);

// Paimon's score, for which larger is nearer.
float DistanceToScore(Metric metric, float distance);

// A view of row-major vectors.
struct Matrix {
  const float* data = nullptr;
  size_t rows = 0;
  size_t dim = 0;

  const float* row(size_t i) const { return data + i * dim; }
  Matrix Slice(size_t begin, size_t end) const { return {row(begin), end - begin, dim}; }
};

float Dot(const float* a, RawVector b, size_t dim);
float SquaredL2(const float* a, RawVector b, size_t dim);
float SquaredNorm(RawVector vector, size_t dim);
std::vector<float> Mean(Matrix rows);

// The first element that is NaN, infinite or beyond kMaxMagnitude; `dim` if there is none.
size_t FindUnusableElement(RawVector vector, size_t dim);

// Scales to unit length. The zero vector stays as it is.
void Normalize(float* vector, size_t dim);

// Exact distances between queries and stored rows. Not thread-safe: it holds scratch space.
class ExactScorer {
 public:
  explicit ExactScorer(Metric metric) : metric_(metric) {}

  // Returns distances[i * rows.size() + j] for query i and row j, valid until the next call. For
  // cosine the queries must be normalized, and a zero vector is at distance 1 from everything.
  std::span<const float> Score(Matrix queries, std::span<const RawVector> rows);

 private:
  void DotsToCosineDistances(Matrix queries, std::span<const RawVector> rows);

  Metric metric_;
  std::vector<float> distances_;
  std::vector<float> norms_;
};

}  // namespace lakevec
