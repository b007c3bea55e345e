// The rule's form and weights were fitted to the misses of real searches, over image descriptors,
// text embeddings and synthetic clusters. Only the threshold is measured for each payload. A model
// with normal tails would need no fitting, but the tails of text embeddings are far heavier.
#include "lakevec/ann/core/stopping_rule.h"

#include <algorithm>
#include <cmath>

namespace lakevec {
namespace {

// A first wave is this many times narrower than a typical query needs.
constexpr size_t kIvfFirstWaveDivisor = 3;
constexpr size_t kGraphFirstWaveDivisor = 2;
// A beam of one node says nothing about how quickly distances rise along it.
constexpr size_t kMinFirstBeam = 2;

// The powers to which the factors of an IVF confidence are raised.
constexpr float kClearancePower = 4;
constexpr float kRecessionPower = 0.85F;
constexpr float kGapPower = 0.5F;
constexpr float kLeadPower = 0.85F;
constexpr float kFewGroupsPower = 0.3F;
// Keeps the confidence above zero where many centroids are equally far.
constexpr double kMinRise = 0.005;

// Under L2, a list's rows are taken to lie this many spreads beyond its centroid. Their distances
// vary with the hit's own distance, to which a part of the spread is added for a very near hit.
constexpr double kRowOffset = 1.6;
constexpr double kNearHitOffset = 0.2;
// Under inner product, the distances of a list's rows vary by this much for a query and a spread
// of 1.
constexpr double kProductVariation = 0.45;

// A beam's clearance is a share of the last hit's distance. It is limited, since that distance may
// be about zero. The offset lets a beam with no clearance stop at last, by the other factors.
constexpr double kMaxBeamClearance = 1;
constexpr double kBeamClearanceOffset = 0.05;
// Codes are taken to err by at least this share of the last hit's distance, and no hit to lie more
// than kMaxBeamRoom deviations from the beam's end. Exact codes would otherwise settle everything.
constexpr double kLeastCodeNoise = 1e-3;
constexpr double kMaxBeamRoom = 20;

// The powers to which the factors of a graph's confidence are raised.
constexpr double kBeamLeadPower = 2;
constexpr double kBeamClearancePower = 2.25;
constexpr double kBeamRoomPower = 1.5;
constexpr double kBeamWidthPower = 1.25;
constexpr double kBeamHitsPower = 0.75;

// This is exp(asinh(x)). It grows in proportion to a large x, and falls in inverse proportion to a
// large -x, so it turns a gap that may be negative into a factor.
double GapFactor(double x) { return x + std::sqrt(x * x + 1); }

// How many times wider the search is than it was when it found a typical hit.
double Lead(const Frontier& frontier, const Standing& standing) {
  return static_cast<double>(frontier.width) / standing.mean_found_at;
}

}  // namespace

size_t FirstWidth(IndexType type, size_t usual_width) {
  const size_t least = type == IndexType::kDiskAnn
                           ? std::max(kMinFirstBeam, usual_width / kGraphFirstWaveDivisor)
                           : usual_width / kIvfFirstWaveDivisor;
  size_t width = 1;
  while (width < least) width = NextWidth(width);
  return width;
}

Standing StandingOf(std::span<const Shortlists::Entry> sorted, size_t k, size_t min_rows,
                    const CentroidDistance& centroid_distance) {
  Standing standing;
  size_t own_hits = 0;
  size_t found_at_sum = 0;
  double centroid_sum = 0;
  for (size_t rows = 1; const Shortlists::Entry& entry : sorted) {
    standing.count += entry.leads_group ? 1 : 0;
    if (entry.leads_group && entry.found_at != 0) {
      ++own_hits;
      found_at_sum += entry.found_at;
      if (centroid_distance) centroid_sum += centroid_distance(entry.found_at);
    }
    if (rows++ >= min_rows && standing.count >= k) {
      standing.distance = entry.candidate.distance();
      break;
    }
  }
  if (own_hits > 0) {
    standing.mean_found_at = static_cast<float>(found_at_sum) / static_cast<float>(own_hits);
    standing.mean_centroid_distance =
        static_cast<float>(centroid_sum / static_cast<double>(own_hits));
  } else if (centroid_distance) {
    standing.mean_centroid_distance = centroid_distance(1);
  }
  return standing;
}

StoppingRule::StoppingRule(IndexType type, Metric metric, std::span<const float> query)
    : type_(type),
      metric_(metric),
      query_length_(metric == Metric::kInnerProduct
                        ? std::sqrt(SquaredNorm(query.data(), query.size()))
                        : 0) {}

double StoppingRule::Confidence(const Frontier& frontier, const Standing& standing) const {
  if (!std::isfinite(standing.distance)) return 0;
  return type_ == IndexType::kDiskAnn ? GraphConfidence(frontier, standing)
                                      : IvfConfidence(frontier, standing);
}

// Four things make more hits unlikely: that the next list's rows lie well clear of the last hit,
// that the centroids recede quickly, that a gap parts the next centroid from those that gave the
// hits, and that the hits were found early. The last two say less if the hits are a few groups.
double StoppingRule::IvfConfidence(const Frontier& frontier, const Standing& standing) const {
  const bool is_product = metric_ == Metric::kInnerProduct;
  const double spread = frontier.spread;
  const double hit =
      is_product ? standing.distance : std::max(0.0, OnIndexScale(standing.distance));
  // Distances are compared in units of how much those of one list's rows vary.
  const double unit = is_product ? kProductVariation * query_length_ * std::sqrt(spread)
                                 : std::sqrt((hit + kNearHitOffset * spread) * spread);
  const auto rise_from = [&](float distance) {
    return std::max((frontier.distance - distance) / unit, 0.0) + kMinRise;
  };
  const double clearance =
      (frontier.distance + (is_product ? 0 : kRowOffset * spread) - hit) / unit;
  const double share_judged = std::min(static_cast<double>(standing.count) / kMinHitsJudged, 1.0);
  // A search asks this some twenty times, so it is in single precision, with one exponential.
  const auto log = [](double factor) { return std::log(static_cast<float>(factor)); };
  return std::exp(kClearancePower * log(GapFactor(clearance / 2)) +
                  kRecessionPower * log(rise_from(frontier.halfway_distance)) +
                  kGapPower * log(rise_from(standing.mean_centroid_distance)) +
                  kLeadPower * log(Lead(frontier, standing)) + kFewGroupsPower * log(share_judged));
}

// The beam must be wide beside the places at which the hits were found, and its middle must lie
// well clear of the last hit. A query between two clusters has little clearance while its beam is
// within the first cluster, so it goes on until it reaches the second. The beam is ordered by
// codes, so it must also have room for a hit whose code makes it seem farther. That matters most
// for a minority of rows, which codes that were trained on the bulk fit badly. Last, a wider beam
// and more hits are surer evidence.
double StoppingRule::GraphConfidence(const Frontier& frontier, const Standing& standing) const {
  const double hit = OnIndexScale(standing.distance);
  const double gap = frontier.halfway_distance - hit;
  const double clearance = gap > 0 ? std::min(gap / std::abs(hit), kMaxBeamClearance) : 0;
  const double beyond = frontier.distance + frontier.code_bias - hit;
  const double noise = frontier.code_noise + kLeastCodeNoise * std::abs(hit);
  const double room = beyond == 0 ? 0 : std::clamp(beyond / noise, -kMaxBeamRoom, kMaxBeamRoom);
  const auto hits = static_cast<double>(std::max(standing.count, kMinHitsJudged));
  return std::pow(Lead(frontier, standing), kBeamLeadPower) *
         std::pow(clearance + kBeamClearanceOffset, kBeamClearancePower) *
         std::pow(GapFactor(room), kBeamRoomPower) *
         std::pow(static_cast<double>(frontier.width) / kMinHitsJudged, kBeamWidthPower) *
         std::pow(hits / kMinHitsJudged, kBeamHitsPower);
}

// A frontier under cosine is a squared distance between unit vectors, which is twice 1 - cosine.
double StoppingRule::OnIndexScale(float distance) const {
  return metric_ == Metric::kCosine ? 2.0 * distance : distance;
}

RerankMargin StoppingRule::ScaleMargin(size_t k, float margin, float spread) const {
  const float error = margin * std::sqrt(spread);
  if (metric_ != Metric::kInnerProduct) return {.k = k, .per_root = error};
  return {.k = k, .fixed = error * static_cast<float>(query_length_)};
}

}  // namespace lakevec
