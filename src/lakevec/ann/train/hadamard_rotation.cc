#include "lakevec/ann/train/hadamard_rotation.h"

#include <bit>
#include <numeric>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

uint64_t SplitMix64(uint64_t& state) {
  uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

void Scale(const RunColumn& __restrict in, float factor, RunColumn& __restrict out) {
  for (size_t i = 0; i < kRunRows; ++i) out[i] = in[i] * factor;
}

void MixGroups(std::vector<RunColumn>& run) {
  for (size_t j = 0; j < run.size(); j += kHadamardSize) {
    BestKernels().hadamard(reinterpret_cast<float*>(&run[j]));
  }
}

}  // namespace

HadamardRotation::HadamardRotation(size_t dim, uint64_t seed) {
  const size_t size = RoundUp(dim, kHadamardSize);
  for (std::vector<SignedSource>& step : steps_) {
    for (uint32_t j = 0; j < size; ++j) step.push_back({j, 1});
  }
  uint64_t state = seed ^ std::rotl(uint64_t{dim}, 17);
  for (size_t round = 0; round < kRounds; ++round) {
    uint64_t signs = 0;
    for (size_t j = 0; j < size; ++j, signs >>= 1) {
      if (j % 8 == 0) signs = SplitMix64(state);
      // 0.125 is 1 / sqrt(kHadamardSize), which makes the Hadamard matrix orthogonal.
      steps_[round][j].factor = (signs & 1) != 0 ? -0.125F : 0.125F;
    }
    std::vector<uint32_t> places(size);
    std::iota(places.begin(), places.end(), 0);
    for (size_t i = size - 1; i > 0; --i) std::swap(places[i], places[SplitMix64(state) % (i + 1)]);
    for (uint32_t j = 0; j < size; ++j) steps_[round + 1][places[j]].from = j;
  }
}

void HadamardRotation::Apply(std::vector<RunColumn>& run, std::vector<RunColumn>& scratch) const {
  for (const std::vector<SignedSource>& step : steps_) {
    for (size_t j = 0; j < size(); ++j) Scale(run[step[j].from], step[j].factor, scratch[j]);
    run.swap(scratch);
    if (&step != &steps_.back()) MixGroups(run);
  }
}

void HadamardRotation::Undo(std::vector<RunColumn>& run, std::vector<RunColumn>& scratch) const {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (step != steps_.rbegin()) MixGroups(run);
    for (size_t j = 0; j < size(); ++j) Scale(run[j], (*step)[j].factor, scratch[(*step)[j].from]);
    run.swap(scratch);
  }
}

}  // namespace lakevec
