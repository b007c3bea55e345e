#include "lakevec/ann/scan/quick_rotation.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

void MixHalves(float* vector, size_t dim) {
  constexpr float kScale = 1 / std::numbers::sqrt2_v<float>;
  float* __restrict first = vector;
  float* __restrict second = vector + dim - dim / 2;
  for (size_t j = 0; j < dim / 2; ++j) {
    const float sum = (first[j] + second[j]) * kScale;
    second[j] = (first[j] - second[j]) * kScale;
    first[j] = sum;
  }
}

}  // namespace

// After one round, rows that vary in a few dimensions would still have their errors in those.
QuickRotation::QuickRotation(size_t dim) : dim_(dim), span_(std::bit_floor(dim)) {
  constexpr size_t kRounds = 2;
  if (dim < kBlockRows) return;
  factors_.resize(kRounds * (span_ == dim ? 1 : 2) * span_);
  const float scale = 1 / std::sqrt(static_cast<float>(span_));
  std::minstd_rand random(1);
  for (float& factor : factors_) factor = random() % 2 == 0 ? scale : -scale;
}

void QuickRotation::Apply(std::span<float> vectors) const {
  const Kernels& kernels = BestKernels();
  for (size_t first = 0; first < vectors.size(); first += dim_) {
    for (size_t step = 0; step * span_ < factors_.size(); ++step) {
      // The two spans may hardly overlap, so the halves are mixed between the rounds.
      if (step == 2) MixHalves(&vectors[first], dim_);
      kernels.scale_and_mix(&vectors[first + step % 2 * (dim_ - span_)], &factors_[step * span_],
                            span_);
    }
  }
}

}  // namespace lakevec
