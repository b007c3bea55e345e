// The pseudo-random rotation of ivf-rq: four rounds of signs, Hadamard matrices and a permutation.
// The generator and the order of its draws are part of the format.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "lakevec/simd/kernels.h"

namespace lakevec {

// One component of each vector of a run. All work on a run is then down columns, and vectorised.
using Lanes = std::array<float, kRunRows>;

// Thread-safe.
class HadamardRotation {
 public:
  static constexpr uint32_t kRounds = 4;

  HadamardRotation(size_t dim, uint64_t seed);

  // The dimension, rounded up to a multiple of kHadamardSize. Inputs are padded with zeros.
  size_t size() const { return steps_[0].size(); }

  // Both have size() components, and `scratch` is overwritten.
  void Apply(std::vector<Lanes>& run, std::vector<Lanes>& scratch) const;
  void Undo(std::vector<Lanes>& run, std::vector<Lanes>& scratch) const;

 private:
  struct Move {
    uint32_t from;
    float factor;
  };

  // What lies around the Hadamard matrices: a round's permutation, and the signs of the next.
  std::array<std::vector<Move>, kRounds + 1> steps_;
};

}  // namespace lakevec
