#include "lakevec/ann/calibration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kWidthPrefix = "lakevec.nprobe@";
constexpr const char* kRefineKey = "lakevec.refine";
constexpr const char* kErrorKey = "lakevec.trained-error";
constexpr const char* kImbalanceKey = "lakevec.trained-imbalance";

constexpr std::array<size_t, 3> kMeasuredKs = {1, 10, 100};
constexpr std::array kMeasuredRecalls = {0.5, 0.8, 0.9, 0.95, 0.98, 0.99};
constexpr size_t kRefineK = 10;
constexpr size_t kMaxRefine = 16;
constexpr size_t kDepth = kRefineK * kMaxRefine;
constexpr double kRoundingLoss = 0.002;  // The recall that reranking may leave unrecovered.

// A candidate of one query.
struct Neighbor {
  uint32_t ordinal;
  uint32_t int8_rank;
  float exact_distance = 0;
  uint32_t list_rank = 0;  // Its list is probed once nprobe exceeds this.
};
using Neighborhoods = std::vector<std::vector<Neighbor>>;

Neighborhoods SearchEveryList(Context& context, const IvfIndex& index, Matrix queries,
                              std::span<const uint32_t> query_ordinals) {
  Shortlists shortlists(queries.rows, kDepth + 1);
  index.Search(context, queries, {.nprobe = index.lists()}, shortlists);
  Neighborhoods all(queries.rows);
  for (size_t q = 0; q < queries.rows; ++q) {
    const std::span<Candidate> found = shortlists.Close(q);
    std::ranges::sort(found, std::less());
    for (const Candidate candidate : found) {
      if (candidate.row() == query_ordinals[q]) continue;
      all[q].push_back({candidate.row(), static_cast<uint32_t>(all[q].size())});
    }
  }
  return all;
}

void SortByExactDistance(Context& context, Metric metric, const VectorReader& reader,
                         Matrix queries, Neighborhoods& all) {
  for (auto& neighbors : all) std::ranges::sort(neighbors, {}, &Neighbor::ordinal);
  reader.Read(context, [&](uint32_t first, std::span<const RawVector> rows) {
    context.ParallelRanges(queries.rows, 64, [&](size_t begin, size_t end) {
      ExactScorer scorer(metric);
      for (size_t q = begin; q < end; ++q) {
        auto next = std::ranges::lower_bound(all[q], first, {}, &Neighbor::ordinal);
        for (; next != all[q].end() && next->ordinal - first < rows.size(); ++next) {
          next->exact_distance =
              scorer.Score(queries.Slice(q, q + 1), rows.subspan(next->ordinal - first, 1))[0];
        }
      }
    });
  });
  for (auto& neighbors : all) {
    std::ranges::sort(neighbors, std::less(), [](const Neighbor& neighbor) {
      return Candidate(neighbor.exact_distance, neighbor.int8_rank);
    });
  }
}

void RankLists(Context& context, const IvfIndex& index, std::span<const uint32_t> list_of,
               Matrix queries, Neighborhoods& all) {
  context.ParallelFor(queries.rows, [&](size_t q) {
    std::vector<Candidate> order(index.lists());
    index.centroids().Nearest(queries.Slice(q, q + 1), order.size(), order);
    std::vector<uint32_t> ranks(order.size());
    for (uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank].row()] = rank;
    for (Neighbor& neighbor : all[q]) neighbor.list_rank = ranks[list_of[neighbor.ordinal]];
  });
}

struct Estimate {
  double mean;
  double standard_error;
};

// Recall at k, if a search finds the neighbors whose `rank` is below `limit`.
Estimate Recall(const Neighborhoods& all, size_t k, uint32_t Neighbor::* rank, size_t limit) {
  double sum = 0;
  double squares = 0;
  for (const std::vector<Neighbor>& neighbors : all) {
    const auto truth = std::span(neighbors).first(std::min(k, neighbors.size()));
    const auto missed = std::ranges::count_if(truth, [&](auto& n) { return n.*rank >= limit; });
    const double recall = 1 - static_cast<double>(missed) / static_cast<double>(k);
    sum += recall;
    squares += recall * recall;
  }
  const auto count = static_cast<double>(all.size());
  const double mean = sum / count;
  return {mean, std::sqrt(std::max(0.0, squares / count - mean * mean) / count)};
}

// The fewest probes that reach `recall` with two standard errors to spare.
size_t FewestProbes(const Neighborhoods& all, size_t k, double recall, size_t lists) {
  size_t low = 1;
  while (low < lists) {
    const size_t middle = (low + lists) / 2;
    const Estimate estimate = Recall(all, k, &Neighbor::list_rank, middle);
    if (estimate.mean - 2 * estimate.standard_error - kRoundingLoss >= recall) {
      lists = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

double Interpolate(double x, double x0, double x1, double y0, double y1) {
  return y0 * std::pow(y1 / y0, (x - x0) / (x1 - x0));
}

double ProbesFor(std::span<const Calibration::Width> widths, double recall, size_t lists) {
  Calibration::Width below{0, 1};
  Calibration::Width above{1, lists};
  for (const Calibration::Width& width : widths) {
    if (width.recall >= recall) {
      above = width;
      break;
    }
    below = width;
  }
  return Interpolate(recall, below.recall, above.recall, static_cast<double>(below.nprobe),
                     static_cast<double>(above.nprobe));
}

// Parses "recall:nprobe,...". Empty if any of it is malformed.
std::vector<Calibration::Width> ParseWidths(std::string_view text) {
  std::vector<Calibration::Width> widths;
  for (const std::string& item : Split(text, ',')) {
    const std::vector<std::string> parts = Split(item, ':');
    const double recall = ParseDouble(parts.front()).value_or(0);
    const int64_t nprobe = ParseInt(parts.back()).value_or(0);
    if (nprobe < 1 || !(recall > (widths.empty() ? 0 : widths.back().recall) && recall < 1)) {
      return {};
    }
    widths.push_back({recall, static_cast<size_t>(nprobe)});
  }
  return widths;
}

}  // namespace

size_t Calibration::ChooseProbes(size_t k, double recall, size_t lists) const {
  if (widths.empty()) return std::min(lists, std::max<size_t>(32, lists / 4));
  const auto log = [](size_t n) { return std::log(static_cast<double>(n)); };
  const auto above = widths.lower_bound(k);
  double probes = 0;
  if (above == widths.end()) {
    // Measured widths grow more slowly than the square root of k.
    const auto& [largest_k, largest] = *widths.rbegin();
    probes = ProbesFor(largest, recall, lists) * std::exp((log(k) - log(largest_k)) / 2);
  } else if (above == widths.begin()) {
    probes = ProbesFor(above->second, recall, lists);
  } else {
    const auto below = std::prev(above);
    probes = Interpolate(log(k), log(below->first), log(above->first),
                         ProbesFor(below->second, recall, lists),
                         ProbesFor(above->second, recall, lists));
  }
  return static_cast<size_t>(std::min(std::ceil(probes - 1e-6), static_cast<double>(lists)));
}

std::map<std::string, std::string> Calibration::ToProperties() const {
  std::map<std::string, std::string> properties;
  for (const auto& [k, curve] : widths) {
    std::vector<std::string> items;
    for (const Width& width : curve) {
      items.push_back(fmt::format("{}:{}", width.recall, width.nprobe));
    }
    properties[fmt::format("{}{}", kWidthPrefix, k)] = Join(items, ",");
    properties[kRefineKey] = std::to_string(refine);
  }
  if (baseline) {
    properties[kErrorKey] = fmt::format("{:.6g}", baseline->error);
    properties[kImbalanceKey] = fmt::format("{:.4g}", baseline->imbalance);
  }
  return properties;
}

Calibration Calibration::FromProperties(const std::map<std::string, std::string>& properties) {
  Calibration calibration;
  std::optional<double> error;
  std::optional<double> imbalance;
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kWidthPrefix)) {
      const int64_t k = ParseInt(key.substr(kWidthPrefix.size())).value_or(0);
      std::vector<Width> curve = ParseWidths(value);
      if (k > 0 && !curve.empty()) calibration.widths[k] = std::move(curve);
    } else if (key == kRefineKey) {
      calibration.refine = std::clamp<int64_t>(ParseInt(value).value_or(2), 1, 1000);
    } else if (key == kErrorKey || key == kImbalanceKey) {
      (key == kErrorKey ? error : imbalance) = ParseDouble(value);
    }
  }
  if (error && imbalance) calibration.baseline = ModelFit{*error, *imbalance};
  return calibration;
}

Calibration Calibrate(Context& context, const IvfIndex& index, const VectorReader& reader,
                      std::span<const uint32_t> list_of, Matrix queries,
                      std::span<const uint32_t> query_ordinals) {
  context.BeginStage("calibrating");
  Neighborhoods all = SearchEveryList(context, index, queries, query_ordinals);
  SortByExactDistance(context, index.payload().model().metric, reader, queries, all);
  RankLists(context, index, list_of, queries, all);

  Calibration calibration;
  while (calibration.refine < kMaxRefine &&
         Recall(all, kRefineK, &Neighbor::int8_rank, kRefineK * calibration.refine).mean <
             1 - kRoundingLoss) {
    calibration.refine *= 2;
  }
  for (const size_t k : kMeasuredKs) {
    for (const double recall : kMeasuredRecalls) {
      calibration.widths[k].push_back({recall, FewestProbes(all, k, recall, index.lists())});
    }
  }
  return calibration;
}

}  // namespace lakevec
