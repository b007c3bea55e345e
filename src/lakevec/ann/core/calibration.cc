#include "lakevec/ann/core/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr std::string_view kConfidencePrefix = "lakevec.confidence@";
constexpr std::string_view kNprobePrefix = "lakevec.nprobe@";
constexpr std::string_view kBeamWidthPrefix = "lakevec.l_search@";
constexpr std::string_view kRerankPrefix = "lakevec.rerank@";
constexpr std::string_view kMarginPrefix = "lakevec.rerank-margin@";
constexpr const char* kCodeBitsKey = "lakevec.code-bits";
constexpr const char* kIrregularKey = "lakevec.irregular-lists";
constexpr const char* kStrayKey = "lakevec.stray-rows";
constexpr const char* kBiasKey = "lakevec.bias";
constexpr const char* kErrorKey = "lakevec.trained-error";
constexpr const char* kImbalanceKey = "lakevec.trained-imbalance";

constexpr double kMaxAmount = 1e12;

// Confidences for a recall of 0.95. The least is what the hardest tuned case of
// bench/hard_queries.py needs. The default, for a payload that was never measured, is about the
// most that any data set of many dimensions has been measured to need.
constexpr double kLeastIvfConfidence = 6.5;
constexpr double kLeastPqConfidence = 7.3;  // Its rerank loses some hits too.
constexpr double kDefaultIvfConfidence = 26;
constexpr double kLeastGraphConfidence = 200;
constexpr double kDefaultGraphConfidence = 20'000;
// The defaults hold up to this k.
constexpr size_t kLargestDefaultK = 100;
// In fewer dimensions than this, IVF lists overlap more, so the default confidence grows with a
// power of the shortfall: eightfold in 16 dimensions.
constexpr double kManyDimensions = 64;
constexpr double kFewDimensionsPower = 1.5;

// Rerank margins, for one dimension. The first is about twice the deviation of an int8 score. A
// sample shows less, since its hits are seldom close together, but behind a filter they may be.
constexpr double kInt8Margin = 0.16;
constexpr double kDefaultCoarseMargin = 2.5;

using Curve = std::vector<Calibration::Point>;

// How an amount grows beyond what was measured, as powers of k and of 1 / (1 - recall). Each is
// more than measured curves show.
struct Growth {
  double with_k = 0;
  double with_recall = 0;
};

// How many times fewer misses `recall` allows than 0.95 does.
double Strictness(double recall) { return 0.05 / (1 - recall); }

// Interpolates between (x0, y0) and (x1, y1) on a log-log scale, because amounts grow roughly as a
// power of k and of 1 - recall.
double Interpolate(double x, double x0, double x1, double y0, double y1) {
  return y0 * std::pow(y1 / y0, std::log(x / x0) / std::log(x1 / x0));
}

size_t CeilAmount(double amount) {
  return static_cast<size_t>(std::ceil(std::min(amount, kMaxAmount) - 1e-6));
}

double AmountFor(const Curve& curve, double recall, Growth growth) {
  const auto above = std::ranges::lower_bound(curve, recall, {}, &Calibration::Point::recall);
  if (above == curve.begin()) return above->amount;
  const Calibration::Point below = *std::prev(above);
  if (above == curve.end()) {
    return below.amount * std::pow((1 - below.recall) / (1 - recall), growth.with_recall);
  }
  return Interpolate(1 - recall, 1 - below.recall, 1 - above->recall, below.amount, above->amount);
}

double AmountFor(const Calibration::Curves& curves, size_t k, double recall, Growth growth) {
  const auto above = curves.lower_bound(k);
  if (above == curves.begin()) return AmountFor(above->second, recall, growth);
  const auto& [lower_k, lower] = *std::prev(above);
  const double ratio = static_cast<double>(k) / static_cast<double>(lower_k);
  const double amount = AmountFor(lower, recall, growth);
  if (above == curves.end()) return amount * std::pow(ratio, growth.with_k);
  return Interpolate(ratio, 1, static_cast<double>(above->first) / static_cast<double>(lower_k),
                     amount, AmountFor(above->second, recall, growth));
}

// Parses "recall:amount,...". Empty if any of it is malformed.
Curve ParseCurve(std::string_view text) {
  Curve curve;
  for (const std::string& item : SplitText(text, ',')) {
    const std::vector<std::string> parts = SplitText(item, ':');
    const double recall = ParseDouble(parts.front()).value_or(0);
    const double amount = ParseDouble(parts.back()).value_or(0);
    const double previous = curve.empty() ? 0 : curve.back().recall;
    if (!(amount > 0 && amount <= kMaxAmount && recall > previous && recall < 1)) return {};
    curve.push_back({recall, amount});
  }
  return curve;
}

// Parses "3,17,...". Empty unless the numbers ascend.
std::vector<uint32_t> ParseAscending(std::string_view text) {
  std::vector<uint32_t> numbers;
  for (const std::string& item : SplitText(text, ',')) {
    const int64_t number = ParseInt(item).value_or(-1);
    if (!std::in_range<uint32_t>(number) || (!numbers.empty() && number <= numbers.back()))
      return {};
    numbers.push_back(number);
  }
  return numbers;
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
      items.push_back(fmt::format("{}:{:.7g}", point.recall, point.amount));
    properties[fmt::format("{}{}", prefix, k)] = Join(items, ",");
  }
}

// The rerank counts of an uncalibrated payload: `factor` times k. Below k = 10 the number of spare
// candidates stays the same instead of shrinking with k.
Calibration::Curves DefaultRerankCounts(size_t factor) {
  Calibration::Curves rerank_counts;
  for (const size_t k : {1, 10}) rerank_counts[k] = {{0.99, k + (factor - 1) * 10.0}};
  return rerank_counts;
}

}  // namespace

double LeastConfidence(double recall, IndexType type) {
  // What the hard cases need for each recall, beside what they need for 0.95.
  const Curve relative = {{0.5, 0.1}, {0.9, 0.62}, {0.95, 1}};
  if (type == IndexType::kDiskAnn)
    return AmountFor(relative, recall, {.with_recall = 2}) * kLeastGraphConfidence;
  return AmountFor(relative, recall, {.with_recall = 1}) *
         (type == IndexType::kIvfPq ? kLeastPqConfidence : kLeastIvfConfidence);
}

// The tail of a normal distribution beyond this is at most a fifth of 1 - recall, and only the last
// few hits are near enough to the bound to be lost. It gives 2.45 for 0.95, and 3 for 0.99.
float SignDeviations(double recall) {
  return static_cast<float>(std::sqrt(-2 * std::log(1 - std::max(recall, 0.8))));
}

double Calibration::ChooseConfidence(size_t k, double recall, const IndexFacts& index) const {
  // The rule itself allows for k, so the confidence that IVF needs changes little with it. A graph
  // reaches a given confidence sooner at a larger k. Beyond the largest measured k that is
  // unproven, so the confidence that it needs grows with the square root of k.
  const bool is_graph = index.type == IndexType::kDiskAnn;
  const Growth growth = {.with_k = is_graph ? 0.5 : 0.1, .with_recall = is_graph ? 2 : 1.5};
  if (!confidences.empty()) return AmountFor(confidences, k, recall, growth);
  const double shortfall = std::max(1.0, kManyDimensions / static_cast<double>(index.dim));
  const double usual = is_graph ? kDefaultGraphConfidence
                                : kDefaultIvfConfidence * std::pow(shortfall, kFewDimensionsPower);
  const Curve by_recall = {{0.5, usual / 10}, {0.95, usual}};
  return AmountFor(Curves{{kLargestDefaultK, by_recall}}, k, recall, growth);
}

size_t Calibration::ChooseUsualWidth(size_t k, double recall, const Index& index) const {
  const size_t full = index.max_width();
  const bool graph = index.facts().type == IndexType::kDiskAnn;
  if (usual_widths.empty()) {
    const size_t usual = graph ? std::max<size_t>(100, 2 * k) : std::max<size_t>(32, full / 16);
    const double more = std::sqrt(std::max(1.0, Strictness(recall)));
    return std::min(full, CeilAmount(more * static_cast<double>(usual)));
  }
  return CeilAmount(AmountFor(usual_widths, k, recall, {graph ? 1 : 0.5, 0.5}));
}

size_t Calibration::ChooseRerankCount(size_t k, double recall, IndexType type) const {
  const auto count = [&](const Curves& curves) {
    return std::max(k, CeilAmount(AmountFor(curves, k, recall, {1, 0.5})));
  };
  return rerank_counts.empty() ? count(DefaultRerankCounts(HasCoarseCodes(type) ? 16 : 2))
                               : count(rerank_counts);
}

float Calibration::ChooseRerankMargin(double recall, const IndexFacts& index) const {
  if (index.type == IndexType::kDiskAnn) return 0;
  // The errors of a code's elements are independent, so they partly cancel.
  const double unit = 1 / std::sqrt(static_cast<double>(index.dim));
  const bool is_unknown = rerank_margins.empty() && HasCoarseCodes(index.type);
  double margin = unit * (is_unknown ? kDefaultCoarseMargin : kInt8Margin);
  // The codes' error is the same for every k, but a sample can hide it at some k, as when its
  // clusters have just k rows.
  for (const auto& [k, curve] : rerank_margins) {
    margin = std::max(margin, AmountFor(curve, recall, {.with_recall = 0.25}));
  }
  return static_cast<float>(margin);
}

std::map<std::string, std::string> Calibration::ToProperties(IndexType type) const {
  std::map<std::string, std::string> properties;
  PrintInto(properties, type == IndexType::kDiskAnn ? kBeamWidthPrefix : kNprobePrefix,
            usual_widths);
  PrintInto(properties, kConfidencePrefix, confidences);
  PrintInto(properties, kMarginPrefix, rerank_margins);
  PrintInto(properties, kRerankPrefix, rerank_counts);
  if (codes == ScanCodes::kSigns) properties[kCodeBitsKey] = "1";
  if (!irregular_lists.empty())
    properties[kIrregularKey] = fmt::format("{}", fmt::join(irregular_lists, ","));
  if (!stray_rows.empty()) properties[kStrayKey] = fmt::format("{}", fmt::join(stray_rows, ","));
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
    ParseInto(calibration.usual_widths, kNprobePrefix, key, value);
    ParseInto(calibration.usual_widths, kBeamWidthPrefix, key, value);
    ParseInto(calibration.confidences, kConfidencePrefix, key, value);
    ParseInto(calibration.rerank_margins, kMarginPrefix, key, value);
    ParseInto(calibration.rerank_counts, kRerankPrefix, key, value);
  }
  const auto number = [&](const char* key) -> std::optional<double> {
    const auto found = properties.find(key);
    const auto value = found == properties.end() ? std::nullopt : ParseDouble(found->second);
    return value && std::abs(*value) < 1e38 ? value : std::nullopt;
  };
  if (number(kCodeBitsKey) == 1) calibration.codes = ScanCodes::kSigns;
  if (const auto found = properties.find(kIrregularKey); found != properties.end()) {
    calibration.irregular_lists = ParseAscending(found->second);
  }
  if (const auto found = properties.find(kStrayKey); found != properties.end()) {
    calibration.stray_rows = ParseAscending(found->second);
  }
  calibration.bias = static_cast<float>(number(kBiasKey).value_or(0));
  if (const auto error = number(kErrorKey), imbalance = number(kImbalanceKey); error && imbalance) {
    calibration.baseline = ModelFit{*error, *imbalance};
  }
  return calibration;
}

}  // namespace lakevec
