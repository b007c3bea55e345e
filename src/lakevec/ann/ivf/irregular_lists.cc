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
constexpr size_t kListsPerIrregularList = 32;
constexpr size_t kAlwaysAffordable = 16;

}  // namespace

float MeasureAlignment(const IvfModel& model, size_t list, const char* encoded, size_t rows) {
  if (rows < kMinSampledRows) return 0;
  const size_t count = std::min(rows, kSampledRows);
  std::string sample;
  for (size_t i = 0; i < count; ++i)
    sample.append(encoded + i * rows / count * model.row_bytes(), model.row_bytes());
  std::string arranged(sample.size(), '\0');
  model.Arrange(sample.data(), count, arranged.data());
  std::vector<float> residuals = model.Decode(list, arranged.data(), count).values;

  double products = 0;
  const float* centroid = model.centroid(list);
  for (size_t i = 0; i < count; ++i) {
    float* residual = &residuals[i * model.dim];
    for (size_t j = 0; j < model.dim; ++j) residual[j] -= centroid[j];
    for (size_t other = 0; other < i; ++other) {
      const double product = Dot(residual, &residuals[other * model.dim], model.dim);
      products += product * product;
    }
  }
  const auto n = static_cast<double>(count);
  return static_cast<float>(std::sqrt(products / (n * (n - 1) / 2)));
}

std::vector<uint32_t> ChooseIrregularLists(const IvfModel& model,
                                           std::span<const float> alignments) {
  // A list's irregularity weighs what its rows' offsets add to their products against what sets its
  // centroid apart, which is its distance from the mean.
  const std::vector<float> mean = Mean(model.centroid_matrix());
  std::vector<std::pair<float, uint32_t>> ranked;
  for (uint32_t list = 0; list < alignments.size(); ++list) {
    const float irregularity =
        alignments[list] / std::sqrt(SquaredL2(model.centroid(list), mean.data(), model.dim));
    if (irregularity > 0) ranked.emplace_back(irregularity, list);
  }
  std::ranges::sort(ranked, std::greater());
  const size_t most = std::max(kAlwaysAffordable, alignments.size() / kListsPerIrregularList);
  std::vector<uint32_t> lists;
  for (const auto& [irregularity, list] : ranked) {
    if (lists.size() == most || irregularity <= kLeastExcess * ranked[ranked.size() / 2].first) break;
    lists.push_back(list);
  }
  std::ranges::sort(lists);
  return lists;
}

}  // namespace lakevec
