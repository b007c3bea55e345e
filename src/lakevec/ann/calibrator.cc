// The calibrator finds, for each true neighbour of each sample query, the least width and the least
// rerank depth at which a search returns it. From those it replays the stopping rule, rung by rung.
// The recall of any setting is then a matter of counting the neighbours whose needs it meets, with
// no further search.
#include "lakevec/ann/calibrator.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/ann/ivf/ivf_index.h"
#include "lakevec/ann/sample_queries.h"
#include "lakevec/base/memory_charge.h"

namespace lakevec {
namespace {

constexpr std::array<size_t, 3> kMeasuredKs = {1, 10, 100};
constexpr std::array kMeasuredRecalls = {0.5, 0.8, 0.9, 0.95, 0.98, 0.99};
constexpr uint32_t kNever = SearchTrace::kNever;

// Each row is also tried with this many of its nearest neighbours hidden, as if by a filter.
constexpr size_t kHiddenNeighbors = 40;
// MakeRepeatedTrials hides up to this many.
constexpr size_t kMostHiddenInRepeats = 51;
constexpr size_t kTruthDepth = 160;

// A recall target allows a search to miss 1 - recall of the neighbours. These fractions of that
// allowance may be lost to the rerank count alone, and to the rerank margin alone. A neighbour is
// lost only if it is beyond both.
constexpr double kRerankCountLoss = 0.2;
constexpr double kRerankMarginLoss = 0.04;
// Longer shortlists than this are not tried, because an exact scan would be faster.
constexpr size_t kMaxRerankCount = 4096;

// At one confidence, a real query can miss more of its hits in unprobed lists than any query that a
// calibrator can make. Words that search definitions miss about this many times as many as the
// payload's own rows do. The factor was measured from 14,000 to 370,000 rows, and grew ever more
// slowly. So beyond either end of that range, this errs towards more work.
double UnlikeMissFactor(size_t rows) {
  return 1.4 * std::pow(std::max(static_cast<double>(rows), 14'000.0) / 100'000, 0.1);
}

// In a graph, it is the mixtures that come closest to such queries, at any size of payload.
constexpr double kGraphMissFactor = 1.7;

// Distances that differ by less than this share are equal, but for rounding.
constexpr float kTieTolerance = 1e-4F;

// Confidences and margins are searched for among the powers of this number.
constexpr double kStep = 1.04;
constexpr size_t kMaxSteps = 400;
constexpr double kLeastMargin = 1e-5;

// One exact neighbour of a query, and what a search needs in order to return it.
struct TrueNeighbor {
  uint32_t found_at;   // See SearchTrace.
  float distance;      // As the index estimates it, if a search returned it.
  uint32_t place = 0;  // Its rank by that estimate, from 1. Zero if no search looked for it.
};

// One query's search for one k.
struct Trial {
  struct Rung {
    size_t width;
    double confidence;
  };
  struct Need {
    uint32_t width;
    uint32_t rerank_count;
    float rerank_margin;
  };

  std::vector<Rung> rungs;
  std::vector<Need> needs;  // For each true hit.
};

// Trials of one kind of query. Each kind must reach a recall, with `standard_errors` to spare.
struct TrialGroup {
  double standard_errors;
  std::vector<Trial> trials;
  // Above 1, the trials stand in for queries that miss this many times as many hits.
  double miss_factor = 1;
};

struct RerankDepth {
  size_t count;
  float margin;

  bool Keeps(const Trial::Need& need) const {
    return (need.rerank_count <= count) | (need.rerank_margin < margin);
  }
};

// What a search for one k and one recall needs.
struct Settings {
  double confidence;
  size_t usual_width;
  RerankDepth depth;
};

// The least amount from 0 to `most` for which `enough` holds, or one more if there is none.
template <typename Enough>
size_t Least(size_t most, Enough enough) {
  size_t low = 0;
  for (size_t high = most + 1; low < high;) {
    const size_t middle = (low + high) / 2;
    if (enough(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// The group's mean recall, less its standard errors, if each trial ends at width_of(trial).
template <typename WidthOf>
double Recall(const TrialGroup& group, RerankDepth depth, WidthOf width_of) {
  if (group.trials.empty()) return 1;
  double sum = 0;
  double squares = 0;
  for (const Trial& trial : group.trials) {
    const uint32_t width = width_of(trial);
    uint32_t found = 0;
    for (const Trial::Need& need : trial.needs) found += (need.width <= width) & depth.Keeps(need);
    const double recall = found / static_cast<double>(trial.needs.size());
    sum += recall;
    squares += recall * recall;
  }
  const auto count = static_cast<double>(group.trials.size());
  const double mean = sum / count;
  return mean -
         group.standard_errors * std::sqrt(std::max(0.0, squares / count - mean * mean) / count);
}

// The least value of the form `least` * kStep^n for which `enough` holds, if there is one.
template <typename Enough>
std::optional<double> LeastReal(double least, Enough enough) {
  const auto value = [&](size_t steps) { return least * std::pow(kStep, steps); };
  const size_t steps = Least(kMaxSteps, [&](size_t n) { return enough(value(n)); });
  return steps <= kMaxSteps ? std::optional(value(steps)) : std::nullopt;
}

// A midpoint's two rows may be its nearest, and equally near. Whichever of them a search finds
// first is then a right answer for k = 1.
void BreakTieForNearest(std::span<TrueNeighbor> neighbors) {
  TrueNeighbor& first = neighbors[0];
  TrueNeighbor& second = neighbors[1];
  if (second.distance - first.distance <= kTieTolerance * std::abs(first.distance) &&
      second.found_at < first.found_at) {
    std::swap(first, second);
  }
}

class Calibrator {
 public:
  Calibrator(Context& context, const Index& index, const SampleQueries& sample, ScanCodes codes,
             std::optional<ModelFit> fit)
      : context_(context),
        index_(index),
        facts_(index.facts()),
        sample_(sample),
        queries_(sample_.matrix()) {
    calibration_.codes = codes;
    calibration_.baseline = fit;
  }

  Calibration Run() {
    TraceSearches();
    if (facts_.type != IndexType::kDiskAnn) RankByCodes();
    const size_t first_midpoint = sample_.row_queries + sample_.mixtures;
    const size_t first_difference = first_midpoint + sample_.midpoints;
    for (size_t q = first_midpoint; q < first_difference; ++q) BreakTieForNearest(truth_[q]);
    for (const size_t k : kMeasuredKs) {
      std::vector<TrialGroup> groups = {{2, MakeTrials(0, sample_.row_queries, k, 0)}};
      if (facts_.type == IndexType::kDiskAnn) {
        // A trace says nothing of a search with hidden rows, which walks on past them.
        groups.push_back(
            {2, MakeTrials(sample_.row_queries, first_midpoint, k, 0), kGraphMissFactor});
        groups.push_back({1, MakeTrials(first_midpoint, first_difference, k, 0)});
        groups.push_back({2, MakeTrials(first_difference, queries_.rows, k, 0)});
      } else {
        groups.push_back({2, MakeTrials(sample_.row_queries, first_midpoint, k, 0)});
        groups.push_back({1, MakeTrials(0, sample_.row_queries, k, kHiddenNeighbors)});
        // A row's repeats are not independent, so this spares less than two true standard errors.
        groups.push_back({2, MakeRepeatedTrials(k), UnlikeMissFactor(facts_.rows)});
      }
      std::array<Settings, kMeasuredRecalls.size()> fits{};
      context_.ParallelFor(fits.size(),
                           [&](size_t i) { fits[i] = Fit(groups, k, kMeasuredRecalls[i]); });
      for (size_t i = 0; i < fits.size(); ++i) Record(k, kMeasuredRecalls[i], fits[i]);
    }
    return std::move(calibration_);
  }

 private:
  void TraceSearches() {
    traces_.resize(queries_.rows);
    truth_.resize(queries_.rows);
    for (size_t q = 0; q < queries_.rows; ++q) {
      traces_[q].own_ordinal = sample_.own_ordinals[q];
      for (const Candidate row : sample_.neighbors[q]) traces_[q].wanted.push_back(row.row());
    }
    index_.Trace(context_, queries_, calibration_.codes, traces_);
    for (size_t q = 0; q < queries_.rows; ++q) {
      for (size_t i = 0; i < traces_[q].wanted.size(); ++i) {
        truth_[q].push_back({traces_[q].found_at[i], sample_.neighbors[q][i].distance()});
      }
    }
  }

  // Searches the index, to learn where its codes place each true neighbour. A neighbour has the
  // most rivals in a wide search, so this is wide enough to find nearly all.
  void RankByCodes() {
    std::vector<uint32_t> widths;
    for (const std::vector<TrueNeighbor>& neighbors :
         std::span(truth_).first(sample_.row_queries)) {
      for (const TrueNeighbor& n : std::span(neighbors).first(kMinHitsJudged)) {
        widths.push_back(n.found_at);
      }
    }
    const auto wide = widths.end() - 1 - std::ssize(widths) / 50;
    std::ranges::nth_element(widths, wide);

    std::vector<float> errors(queries_.rows);
    for (size_t count = kTruthDepth * 3 / 2; count <= kMaxRerankCount; count *= 4) {
      // A query has its shortlist and its rivals, and about three candidates' worth for each probe.
      const MemoryCharge memory(queries_.rows * (Shortlists::BytesPerQuery(count) +
                                                 (count + 3 * size_t{*wide}) * sizeof(Candidate)));
      Shortlists found(queries_.rows, count);
      const IndexSearch search{.width = *wide,
                               .codes = calibration_.codes,
                               .sign_deviations = SignDeviations(kMeasuredRecalls.back()) + 1};
      index_.Search(context_, queries_, search, found);
      rivals_.resize(queries_.rows);
      std::atomic<size_t> crowded_out = 0;
      context_.ParallelFor(queries_.rows, [&](size_t q) {
        rivals_[q] = found.Take(q);
        errors[q] = PlaceNeighbors(q, *wide);
        crowded_out += std::ranges::count(std::span(truth_[q]).first(kMeasuredKs.back()), kNever,
                                          &TrueNeighbor::place);
      });
      const double allowed = kRerankCountLoss * (1 - kMeasuredRecalls.back());
      if (crowded_out <= allowed * static_cast<double>(queries_.rows * kMeasuredKs.back())) break;
    }
    if (facts_.type != IndexType::kIvfPq) return;
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    calibration_.bias = *median;
  }

  // Looks up the query's neighbours among its rivals, which a search of `width` returned. Returns
  // the mean amount by which the index underestimated their distances.
  float PlaceNeighbors(size_t query, size_t width) {
    std::vector<Candidate>& rivals = rivals_[query];
    std::erase_if(rivals, [&](Candidate rival) {
      return std::ranges::binary_search(sample_.left_out[query], rival.row());
    });
    std::vector<std::pair<uint32_t, uint32_t>> places;  // By ordinal.
    for (uint32_t i = 0; i < rivals.size(); ++i) places.emplace_back(rivals[i].row(), i + 1);
    std::ranges::sort(places);
    float error = 0;
    size_t placed = 0;
    for (size_t i = 0; i < truth_[query].size(); ++i) {
      const Candidate exact = sample_.neighbors[query][i];
      TrueNeighbor& neighbor = truth_[query][i];
      const auto match = std::ranges::lower_bound(places, std::pair(exact.row(), 0U));
      if (match == places.end() || match->first != exact.row()) {
        neighbor.place = neighbor.found_at <= width ? kNever : 0;
        continue;
      }
      neighbor.place = match->second;
      neighbor.distance = rivals[neighbor.place - 1].distance();
      error += exact.distance() - neighbor.distance;
      ++placed;
    }
    return error / static_cast<float>(std::max<size_t>(placed, 1));
  }

  std::vector<Trial> MakeTrials(size_t begin, size_t end, size_t k, size_t hidden) const {
    std::vector<Trial> trials(end - begin);
    context_.ParallelFor(trials.size(), [&](size_t i) {
      const StoppingRule rule(facts_.type, facts_.metric, {queries_.row(begin + i), queries_.dim});
      trials[i] = {ReplayRule(begin + i, rule, k, hidden), ListNeeds(begin + i, rule, k, hidden)};
    });
    return trials;
  }

  // For a small k, tries each row several times, with ever more of its nearest neighbours hidden.
  // That gives more hits to count, and so a steadier share of misses. ListNeeds ignores the
  // rerank's losses if any are hidden, so only neighbours in unprobed lists count as missed.
  std::vector<Trial> MakeRepeatedTrials(size_t k) const {
    std::vector<Trial> all;
    for (size_t hidden = 1; hidden <= kMostHiddenInRepeats; hidden += std::max(k, kMinHitsJudged)) {
      std::ranges::move(MakeTrials(0, sample_.row_queries, k, hidden), std::back_inserter(all));
    }
    return all;
  }

  // The rows from which a search would take its hits, nearest first by the index's estimates.
  std::vector<Shortlists::Entry> ListHits(size_t query, size_t hidden) const {
    std::vector<Shortlists::Entry> all;
    if (facts_.type == IndexType::kDiskAnn) {
      all = traces_[query].hits;
      std::erase_if(all, [&](const Shortlists::Entry& hit) {
        return std::ranges::binary_search(sample_.left_out[query], hit.candidate.row());
      });
    } else {
      for (const TrueNeighbor& n : std::span(truth_[query]).subspan(hidden)) {
        const bool estimated = n.place != 0 && n.place != kNever;
        all.push_back({{n.distance + (estimated ? calibration_.bias : 0), 0}, n.found_at});
      }
    }
    std::ranges::stable_sort(all, std::less(), &Shortlists::Entry::candidate);
    return all;
  }

  std::vector<Trial::Rung> ReplayRule(size_t query, const StoppingRule& rule, size_t k,
                                      size_t hidden) const {
    const std::vector<Shortlists::Entry> all = ListHits(query, hidden);
    const bool is_graph = facts_.type == IndexType::kDiskAnn;
    const size_t judged = std::max(k, kMinHitsJudged);
    CentroidDistance centroid_distance;
    if (!is_graph) {
      centroid_distance = [&](uint32_t rank) {
        return traces_[query].centroid_distances[rank - 1];
      };
    }
    std::vector<Trial::Rung> rungs;
    std::vector<Shortlists::Entry> hits;
    for (const Frontier& frontier : traces_[query].frontiers) {
      hits.clear();
      for (size_t i = 0; i < all.size() && hits.size() < judged; ++i) {
        if (all[i].found_at <= frontier.width) hits.push_back(all[i]);
      }
      Standing standing = StandingOf(hits, k, kMinHitsJudged, centroid_distance);
      // IVF would make up the number with farther rows. Assuming the nearest that they could be
      // makes the replay stop too early, if anything.
      if (!is_graph)
        standing.distance = std::min(standing.distance, all.back().candidate.distance());
      rungs.push_back({frontier.width, rule.Confidence(frontier, standing)});
    }
    return rungs;
  }

  std::vector<Trial::Need> ListNeeds(size_t query, const StoppingRule& rule, size_t k,
                                     size_t hidden) const {
    const auto visible = std::span(truth_[query]).subspan(hidden);
    std::vector<Trial::Need> needs;
    for (const TrueNeighbor& n : visible.first(std::min(k, visible.size()))) {
      needs.push_back({n.found_at, 0, 0});
    }
    if (rivals_.empty() || hidden > 0 || rivals_[query].size() < k) return needs;
    const float kth = rivals_[query][k - 1].distance() + calibration_.bias;
    const float spread = std::max(traces_[query].frontiers[0].spread, calibration_.spread());
    const float unit = rule.ScaleMargin(k, 1, spread).LimitBehind(kth) - kth;
    for (size_t i = 0; i < needs.size(); ++i) {
      const TrueNeighbor& n = visible[i];
      if (n.place <= k) continue;
      needs[i].rerank_count = n.place;
      needs[i].rerank_margin = n.place == kNever ? std::numeric_limits<float>::infinity()
                                                 : (n.distance + calibration_.bias - kth) / unit;
    }
    return needs;
  }

  // The count is fitted to the rows, and the margin, which adapts to the query, to all groups.
  RerankDepth FitRerankDepth(std::span<const TrialGroup> groups, size_t k, double recall) const {
    const auto loses_at_most = [&](const TrialGroup& group, RerankDepth depth, double share) {
      size_t lost = 0;
      size_t all = 0;
      for (const Trial& trial : group.trials) {
        for (const Trial::Need& need : trial.needs) {
          // No margin saves a neighbour that no shortlist held, or one behind a distance of zero.
          const bool judged = depth.margin == 0 || std::isfinite(need.rerank_margin);
          lost += judged && !depth.Keeps(need) ? 1 : 0;
        }
        all += trial.needs.size();
      }
      return static_cast<double>(lost) <= share * (1 - recall) * static_cast<double>(all);
    };
    const size_t count = Least(kMaxRerankCount, [&](size_t n) {
      return loses_at_most(groups[0], {n, 0}, kRerankCountLoss);
    });
    const std::optional<double> margin = LeastReal(kLeastMargin, [&](double m) {
      return std::ranges::all_of(groups, [&](const TrialGroup& group) {
        return loses_at_most(group, {k, static_cast<float>(m)}, kRerankMarginLoss);
      });
    });
    // One to spare, since a sample this small says little about rare near-ties.
    return {std::max(k, count) + 1, static_cast<float>(margin.value_or(kLeastMargin))};
  }

  Settings Fit(std::span<const TrialGroup> groups, size_t k, double recall) const {
    const RerankDepth depth = FitRerankDepth(groups, k, recall);
    size_t usual_width =
        1 + Least(index_.max_width() - 1, [&](size_t n) {
          return Recall(groups[0], depth, [&](const Trial&) { return n + 1; }) >= recall;
        });
    const size_t first_width = FirstWidth(facts_.type, usual_width);
    const auto reaches = [&](const TrialGroup& group, double needed) {
      // A trace ends when it has found everything, or where a search would scan instead.
      const auto stop = [&](const Trial& trial) -> uint32_t {
        for (const auto [width, confidence] : trial.rungs) {
          if (width >= first_width && confidence >= needed) return width;
        }
        return kNever;
      };
      return (1 - Recall(group, depth, stop)) * group.miss_factor <= 1 - recall;
    };
    const double least = LeastConfidence(recall, facts_.type);
    const std::optional<double> confidence = LeastReal(least, [&](double needed) {
      return std::ranges::all_of(groups, [&](const TrialGroup& g) { return reaches(g, needed); });
    });
    if (!confidence) usual_width = index_.max_width() + 1;
    return {confidence.value_or(least), usual_width, depth};
  }

  void Record(size_t k, double recall, const Settings& settings) {
    const auto [confidence, usual_width, depth] = settings;
    calibration_.confidences[k].push_back({recall, confidence});
    calibration_.usual_widths[k].push_back({recall, static_cast<double>(usual_width)});
    calibration_.rerank_counts[k].push_back({recall, static_cast<double>(depth.count)});
    if (!rivals_.empty()) calibration_.rerank_margins[k].push_back({recall, depth.margin});
  }

  Context& context_;
  const Index& index_;
  IndexFacts facts_;
  const SampleQueries& sample_;
  Matrix queries_;
  // The next three are by query.
  std::vector<SearchTrace> traces_;
  std::vector<std::vector<TrueNeighbor>> truth_;  // Nearest first.
  // The rows that the index's codes rank first. Empty for a graph, which rescores its whole beam.
  std::vector<std::vector<Candidate>> rivals_;
  Calibration calibration_;
};

}  // namespace

Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows,
                      std::optional<ModelFit> fit) {
  const SampleQueries sample = MakeSampleQueries(context, rows, index.facts(), kTruthDepth);
  if (sample.row_queries == 0) return {};
  const auto* ivf = dynamic_cast<const IvfIndex*>(&index);
  const ScanCodes codes =
      ivf != nullptr ? ivf->ChooseCodes(context, sample.matrix().Slice(0, sample.row_queries),
                                        sample.neighbors)
                     : ScanCodes::kBytes;
  return Calibrator(context, index, sample, codes, fit).Run();
}

}  // namespace lakevec
