// The pseudo-random rotation of ivf-rq. Each of four rounds flips signs, multiplies groups of
// components by a Hadamard matrix, and permutes the components. A payload stores only the seed, so
// the generator and the order of its draws are part of the file format.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "lakevec/simd/kernels.h"

namespace lakevec {

// One component of each of the kRunRows vectors in a run. A run is stored as a vector of these
// columns, so that every step treats all of its vectors at once, in SIMD.
using RunColumn = std::array<float, kRunRows>;

// Thread-safe.
class HadamardRotation {
 public:
  static constexpr uint32_t kRounds = 4;

  HadamardRotation(size_t dim, uint64_t seed);

  // The dimension, rounded up to a multiple of kHadamardSize. Inputs are padded with zeros.
  size_t size() const { return steps_[0].size(); }

  // Rotate `run` in place, forward or back. `run` and `scratch` must have size() columns, and
  // `scratch` is overwritten.
  void Apply(std::vector<RunColumn>& run, std::vector<RunColumn>& scratch) const;
  void Undo(std::vector<RunColumn>& run, std::vector<RunColumn>& scratch) const;

 private:
  struct SignedSource {
    uint32_t from;
    float factor;
  };

  // The steps before, between and after the Hadamard multiplications. Step i combines the
  // permutation of round i - 1 with the signs of round i: output j is input `from` times `factor`.
  std::array<std::vector<SignedSource>, kRounds + 1> steps_;
};

}  // namespace lakevec
