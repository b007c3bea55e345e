#include "lakevec/ann/core/stray_rows.h"

#include <algorithm>
#include <functional>
#include <span>

namespace lakevec {
namespace {

// A stray's error is more than this many times the median row's.
constexpr float kLeastStrayError = 4;
// If more than one row in this many is that far out, those are a population that the model has
// learnt, and the strays are the rows that stand out from them.
constexpr size_t kRowsPerStray = 100;
// This bounds what a query pays to score them, and the size of their list in a manifest.
constexpr size_t kMostStrays = 1024;

}  // namespace

std::vector<uint32_t> FindStrayRows(std::vector<Candidate> errors) {
  const size_t rows = errors.size();
  do {
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median, std::less());
    const float limit = kLeastStrayError * median->distance();
    std::erase_if(errors, [&](Candidate row) { return !(row.distance() > limit); });
  } while (errors.size() * kRowsPerStray > rows);
  const std::span worst(errors.data(), std::min(errors.size(), kMostStrays));
  std::ranges::nth_element(errors, errors.begin() + std::ssize(worst), std::greater());
  std::vector<uint32_t> ordinals;
  for (const Candidate row : worst) ordinals.push_back(row.row());
  std::ranges::sort(ordinals);
  return ordinals;
}

}  // namespace lakevec
