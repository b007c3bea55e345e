#include "lakevec/ann/ivf/irregular_lists.h"

#include <algorithm>
#include <cmath>

namespace lakevec {
namespace {

constexpr size_t kSampledRows = 24;
constexpr size_t kMinSampledRows = 8;

// A list is irregular if its irregularity is this many times the median list's.
constexpr float kLeastExcess = 1.5F;

// These bound what a query pays to probe all irregular lists.
constexpr size_t kListsPerIrregularList = 50;
constexpr size_t kAlwaysAffordable = 24;

// A list's *alignment* is the root mean square of the dot product between two of its rows' offsets
// from the centroid. It grows as those offsets keep to fewer directions. This overwrites `rows`.
float MeasureAlignment(float* rows, size_t count, const float* centroid, size_t dim) {
  double products = 0;
  for (size_t i = 0; i < count; ++i) {
    float* offset = rows + i * dim;
    for (size_t j = 0; j < dim; ++j) offset[j] -= centroid[j];
    for (size_t other = 0; other < i; ++other) {
      const double product = Dot(offset, rows + other * dim, dim);
      products += product * product;
    }
  }
  const auto n = static_cast<double>(count);
  return static_cast<float>(std::sqrt(products / (n * (n - 1) / 2)));
}

// By list. It is zero for a list that is too short to judge.
std::vector<float> MeasureAlignments(Context& context, const IndexRows& rows, Matrix centroids,
                                     const Grouping& lists) {
  const size_t list_bytes = kSampledRows * centroids.dim * sizeof(float);
  const size_t at_once = context.memory().ShareFor(share::kTrainingSample) / list_bytes + 1;
  std::vector<float> alignments(lists.size());
  for (size_t first = 0; first < lists.size(); first += at_once) {
    const size_t end = std::min(lists.size(), first + at_once);
    std::vector<uint32_t> ordinals;
    std::vector<size_t> starts = {0};
    for (size_t list = first; list < end; ++list) {
      const size_t size = lists[list].size();
      const size_t count = size < kMinSampledRows ? 0 : std::min(size, kSampledRows);
      for (size_t i = 0; i < count; ++i) ordinals.push_back(lists[list][i * size / count]);
      starts.push_back(ordinals.size());
    }
    const IndexRows::Sample sample = rows.FetchSample(std::move(ordinals));
    context.ParallelFor(end - first, [&](size_t i) {
      if (starts[i + 1] == starts[i]) return;
      alignments[first + i] =
          MeasureAlignment(sample.values.data() + starts[i] * sample.dim, starts[i + 1] - starts[i],
                           centroids.row(first + i), sample.dim);
    });
  }
  return alignments;
}

}  // namespace

std::vector<uint32_t> FindIrregularLists(Context& context, const IndexRows& rows, Matrix centroids,
                                         const Grouping& lists) {
  if (lists.size() == 1) return {};
  const std::vector<float> alignments = MeasureAlignments(context, rows, centroids, lists);
  // A list's irregularity weighs what its rows' offsets add to their products against what sets its
  // centroid apart, which is its distance from the mean.
  const std::vector<float> mean = Mean(centroids);
  std::vector<std::pair<float, uint32_t>> ranked;
  for (uint32_t list = 0; list < alignments.size(); ++list) {
    const float irregularity =
        alignments[list] / std::sqrt(SquaredL2(centroids.row(list), mean.data(), centroids.dim));
    if (irregularity > 0) ranked.emplace_back(irregularity, list);
  }
  std::ranges::sort(ranked, std::greater());
  const size_t most = std::max(kAlwaysAffordable, alignments.size() / kListsPerIrregularList);
  std::vector<uint32_t> chosen;
  for (const auto& [irregularity, list] : ranked) {
    if (chosen.size() == most || irregularity <= kLeastExcess * ranked[ranked.size() / 2].first)
      break;
    chosen.push_back(list);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace lakevec
