#include "lakevec/ann/core/calibration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kNprobePrefix = "lakevec.nprobe@";
constexpr std::string_view kBeamWidthPrefix = "lakevec.l_search@";
constexpr std::string_view kRerankPrefix = "lakevec.rerank@";
constexpr const char* kBiasKey = "lakevec.bias";
constexpr const char* kErrorKey = "lakevec.trained-error";
constexpr const char* kImbalanceKey = "lakevec.trained-imbalance";

constexpr double kMaxAmount = 1e12;

using Curve = std::vector<Calibration::Point>;

// Interpolates between (x0, y0) and (x1, y1) on a log-log scale, because amounts grow roughly as a
// power of k and of 1 - recall.
double Interpolate(double x, double x0, double x1, size_t y0, size_t y1) {
  const double ratio = static_cast<double>(y1) / static_cast<double>(y0);
  return static_cast<double>(y0) * std::pow(ratio, std::log(x / x0) / std::log(x1 / x0));
}

size_t CeilAmount(double amount) {
  return static_cast<size_t>(std::ceil(std::min(amount, kMaxAmount) - 1e-6));
}

size_t AmountFor(const Curve& curve, double recall) {
  const auto above = std::ranges::lower_bound(curve, recall, {}, &Calibration::Point::recall);
  if (above == curve.begin()) return above->amount;
  const Calibration::Point below = *std::prev(above);
  // Extrapolate with a square root, which grows faster than measured curves do.
  if (above == curve.end()) {
    return CeilAmount(static_cast<double>(below.amount) *
                      std::sqrt((1 - below.recall) / (1 - recall)));
  }
  return CeilAmount(
      Interpolate(1 - recall, 1 - below.recall, 1 - above->recall, below.amount, above->amount));
}

// Beyond the largest k that was measured, the amount grows as k to the power `growth`.
size_t AmountFor(const Calibration::Curves& curves, size_t k, double recall, double growth) {
  const auto above = curves.lower_bound(k);
  if (above == curves.begin()) return AmountFor(above->second, recall);
  const auto& [lower_k, lower] = *std::prev(above);
  const double ratio = static_cast<double>(k) / static_cast<double>(lower_k);
  if (above == curves.end()) {
    return CeilAmount(static_cast<double>(AmountFor(lower, recall)) * std::pow(ratio, growth));
  }
  return CeilAmount(Interpolate(ratio, 1,
                                static_cast<double>(above->first) / static_cast<double>(lower_k),
                                AmountFor(lower, recall), AmountFor(above->second, recall)));
}

// Parses "recall:amount,...". Empty if any of it is malformed.
Curve ParseCurve(std::string_view text) {
  Curve curve;
  for (const std::string& item : SplitText(text, ',')) {
    const std::vector<std::string> parts = SplitText(item, ':');
    const double recall = ParseDouble(parts.front()).value_or(0);
    const int64_t amount = ParseInt(parts.back()).value_or(0);
    if (amount < 1 || !(recall > (curve.empty() ? 0 : curve.back().recall) && recall < 1))
      return {};
    curve.push_back({recall, static_cast<size_t>(amount)});
  }
  return curve;
}

void ParseInto(Calibration::Curves& curves, std::string_view prefix, std::string_view key,
               std::string_view value) {
  if (!key.starts_with(prefix)) return;
  const int64_t k = ParseInt(key.substr(prefix.size())).value_or(0);
  Curve curve = ParseCurve(value);
  if (k > 0 && !curve.empty()) curves[k] = std::move(curve);
}

void PrintInto(std::map<std::string, std::string>& properties, std::string_view prefix,
               const Calibration::Curves& curves) {
  for (const auto& [k, curve] : curves) {
    std::vector<std::string> items;
    for (const auto& point : curve)
      items.push_back(fmt::format("{}:{}", point.recall, point.amount));
    properties[fmt::format("{}{}", prefix, k)] = Join(items, ",");
  }
}

// The rerank counts of an uncalibrated payload: `factor` times k. Below k = 10 the number of spare
// candidates stays the same instead of shrinking with k.
Calibration::Curves DefaultRerankCounts(size_t factor) {
  Calibration::Curves rerank_counts;
  for (const size_t k : {1, 10}) rerank_counts[k] = {{0.99, k + (factor - 1) * 10}};
  return rerank_counts;
}

}  // namespace

size_t Calibration::ChooseNprobe(size_t k, double recall, const Index& index) const {
  const size_t full = index.max_nprobe();
  const bool graph = index.facts().type == IndexType::kDiskAnn;
  if (nprobes.empty()) {
    const double more = std::sqrt(std::max(1.0, 0.05 / (1 - recall)));
    const size_t usual = graph ? std::max<size_t>(200, 4 * k) : std::max<size_t>(32, full / 4);
    return std::min(full, CeilAmount(more * static_cast<double>(usual)));
  }
  return AmountFor(nprobes, k, recall, graph ? 1 : 0.5);
}

size_t Calibration::ChooseRerankCount(size_t k, double recall, IndexType type) const {
  if (!rerank_counts.empty()) return std::max(k, AmountFor(rerank_counts, k, recall, 1));
  return AmountFor(DefaultRerankCounts(HasCoarseCodes(type) ? 16 : 2), k, recall, 1);
}

std::map<std::string, std::string> Calibration::ToProperties(IndexType type) const {
  std::map<std::string, std::string> properties;
  PrintInto(properties, type == IndexType::kDiskAnn ? kBeamWidthPrefix : kNprobePrefix, nprobes);
  PrintInto(properties, kRerankPrefix, rerank_counts);
  if (bias != 0) properties[kBiasKey] = fmt::format("{:.4g}", bias);
  if (baseline) {
    properties[kErrorKey] = fmt::format("{:.6g}", baseline->error);
    properties[kImbalanceKey] = fmt::format("{:.4g}", baseline->imbalance);
  }
  return properties;
}

Calibration Calibration::FromProperties(const std::map<std::string, std::string>& properties) {
  Calibration calibration;
  for (const auto& [key, value] : properties) {
    ParseInto(calibration.nprobes, kNprobePrefix, key, value);
    ParseInto(calibration.nprobes, kBeamWidthPrefix, key, value);
    ParseInto(calibration.rerank_counts, kRerankPrefix, key, value);
  }
  const auto number = [&](const char* key) -> std::optional<double> {
    const auto found = properties.find(key);
    const auto value = found == properties.end() ? std::nullopt : ParseDouble(found->second);
    return value && std::abs(*value) < 1e38 ? value : std::nullopt;
  };
  calibration.bias = static_cast<float>(number(kBiasKey).value_or(0));
  if (const auto error = number(kErrorKey), imbalance = number(kImbalanceKey); error && imbalance) {
    calibration.baseline = ModelFit{*error, *imbalance};
  }
  return calibration;
}

}  // namespace lakevec
