// Sorts the lists of candidates that a search is full of. A comparison sort mispredicts a branch
// for nearly every element, so these functions count instead.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace internal {

// Counting the smaller distances takes quadratic time, which pays up to this many items.
inline constexpr size_t kMaxSortedByRank = 128;
// Beyond this many items, a radix sort's 16 bits no longer tell them apart.
inline constexpr size_t kMaxSortedByRadix = 16384;

// Returns false, and leaves `out` as it is, if two distances are equal or one is NaN.
template <typename T, typename Key>
bool SortByRank(std::span<const T> unsorted, Key key, std::span<T> out) {
  std::array<float, kMaxSortedByRank> distances;
  std::array<uint32_t, kMaxSortedByRank> places;
  const size_t padded = (out.size() + kBlockRows - 1) / kBlockRows * kBlockRows;
  for (size_t i = 0; i < out.size(); ++i) distances[i] = key(unsorted[i]).distance();
  std::fill(distances.begin() + out.size(), distances.begin() + padded, INFINITY);
  BestKernels().count_smaller(distances.data(), padded, places.data());
  // Equal distances have the same place, which leaves the sum of all places short.
  const size_t sum = std::accumulate(places.begin(), places.begin() + out.size(), uint32_t{0});
  if (2 * sum != out.size() * (out.size() - 1)) return false;
  for (size_t i = 0; i < out.size(); ++i) out[places[i]] = unsorted[i];
  return true;
}

// Sorts by the leading 16 bits in which the distances differ, and then settles the ties.
template <typename T, typename Key>
void SortByRadix(std::span<T> items, Key key, std::span<T> scratch) {
  uint32_t least = UINT32_MAX;
  uint32_t most = 0;
  for (const T& item : items) {
    least = std::min(least, key(item).ordered_bits());
    most = std::max(most, key(item).ordered_bits());
  }
  const int shift = std::max(static_cast<int>(std::bit_width(most - least)) - 16, 0);
  const auto digits = [&](const T& item) { return (key(item).ordered_bits() - least) >> shift; };
  std::array<uint16_t, 256> low{};
  std::array<uint16_t, 256> high{};
  for (const T& item : items) {
    ++low[digits(item) % 256];
    ++high[digits(item) / 256];
  }
  std::exclusive_scan(low.begin(), low.end(), low.begin(), 0);
  std::exclusive_scan(high.begin(), high.end(), high.begin(), 0);
  for (const T& item : items) scratch[low[digits(item) % 256]++] = item;
  for (const T& item : scratch) items[high[digits(item) / 256]++] = item;
  for (size_t begin = 0, end = 1; begin < items.size(); begin = end++) {
    while (end < items.size() && digits(items[end]) == digits(items[begin])) ++end;
    if (end - begin > 1) std::ranges::sort(items.subspan(begin, end - begin), std::less(), key);
  }
}

}  // namespace internal

// Sorts `items` by the Candidate that `candidate_of` gives for each.
template <typename T, typename Projection = std::identity>
void SortCandidates(std::span<T> items, Projection candidate_of = {}) {
  const auto key = [&](const T& item) -> Candidate { return std::invoke(candidate_of, item); };
  if (items.size() > internal::kMaxSortedByRadix) {
    std::ranges::sort(items, std::less(), key);
    return;
  }
  thread_local std::vector<T> copy;
  copy.assign(items.begin(), items.end());
  if (items.size() > internal::kMaxSortedByRank || !internal::SortByRank<T>(copy, key, items)) {
    internal::SortByRadix<T>(items, key, copy);
  }
}

}  // namespace lakevec
