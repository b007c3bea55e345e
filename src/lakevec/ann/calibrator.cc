// Each true neighbour is given the width and the depth that a search needs to find it. The recall
// of any setting is then a count.
#include "lakevec/ann/calibrator.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/ann/ivf/ivf_index.h"
#include "lakevec/ann/scan/exact_scan.h"

namespace lakevec {
namespace {

constexpr std::array<size_t, 3> kMeasuredKs = {1, 10, 100};
constexpr std::array kMeasuredRecalls = {0.5, 0.8, 0.9, 0.95, 0.98, 0.99};
constexpr size_t kLargestK = kMeasuredKs.back();
constexpr double kHighestRecall = kMeasuredRecalls.back();

// Of the neighbours that a search may miss, the share that too short a shortlist may lose.
constexpr double kDepthShare = 0.1;
// Needs beyond these are not looked for: scanning would be faster.
constexpr size_t kMaxDepth = 4096;
constexpr size_t kMaxGraphWidth = 2048;

// A row's near copies are far easier to find than the neighbours of a query from outside, which has
// none. So those within this share of the distance to its last neighbour do not count.
constexpr float kCopyDistance = 0.3F;
constexpr size_t kMaxCopies = kLargestK / 2;
// The copies were trained on, so the lists still suit such a row better than a query from outside.
// What a width misses counts this much more for each copy, up to the limit.
constexpr double kMissWeightPerCopy = 0.04;
constexpr double kMaxMissWeight = 1.4;

constexpr uint32_t kNever = std::numeric_limits<uint32_t>::max();

struct Neighbor {
  uint32_t ordinal;
  float distance;
  uint32_t width = kNever;
  uint32_t depth = 1;
};

struct Estimate {
  double mean;
  double standard_error;
};

// The least amount from 1 to `most` for which `enough` holds, or one more if there is none.
template <typename Enough>
size_t Least(size_t most, Enough enough) {
  size_t low = 1;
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

class Calibrator {
 public:
  Calibrator(Context& context, const Index& index, const IndexRows& rows)
      : context_(context), index_(index), facts_(index.facts()), rows_(rows) {
    const std::vector<float> all = rows.Fetch(rows.held_out());
    for (size_t i = 0; i < rows.held_out().size(); ++i) {
      const float* query = &all[i * facts_.dim];
      // But for L2, every row is as near to a zero vector as any other.
      if (facts_.metric != Metric::kL2 && SquaredNorm(query, facts_.dim) == 0) continue;
      own_.push_back(rows.held_out()[i]);
      values_.insert(values_.end(), query, query + facts_.dim);
    }
  }

  Calibration Run() {
    if (own_.empty()) return {};
    FindTruth();
    if (const auto* ivf = dynamic_cast<const IvfIndex*>(&index_)) {
      RankLists(*ivf);
    } else {
      TryWidths();
    }
    Calibration calibration;
    calibration.bias = TryDepths();
    for (const size_t k : kMeasuredKs) {
      for (const double recall : kMeasuredRecalls) {
        // One to spare, since a sample this small says little about rare near-ties.
        const size_t depth = std::max(k, LeastDepth(k, recall)) + 1;
        calibration.depths[k].push_back({recall, depth});
        calibration.widths[k].push_back({recall, LeastWidth(k, recall, depth)});
      }
    }
    return calibration;
  }

 private:
  Matrix queries() const { return {values_.data(), own_.size(), facts_.dim}; }

  // Nearest first, and without the query itself.
  std::span<Candidate> Close(Shortlists& shortlists, size_t query) const {
    const std::span<Candidate> found = shortlists.Close(query);
    const auto self = std::ranges::remove(found, own_[query], &Candidate::row);
    const std::span others(found.begin(), self.begin());
    std::ranges::sort(others, std::less());
    return others;
  }

  void FindTruth() {
    Shortlists shortlists(own_.size(), kLargestK + 1);
    context_.BeginStage("calibrating", rows_.reader().ordinals(), "rows", own_.size());
    rows_.reader().Read(context_, [&](uint32_t first, std::span<const RawVector> rows) {
      const auto gather = [&](size_t at, size_t end, size_t limit, GatheredRows& out) {
        for (; at < end && out.vectors.size() < limit; ++at) {
          if (rows[at] == nullptr) continue;
          out.vectors.push_back(rows[at]);
          out.numbers.push_back(first + at);
        }
        return at;
      };
      ScanExactly(context_, facts_.metric, queries(), {rows.size(), rows.size(), gather},
                  shortlists);
    });
    truth_.resize(own_.size());
    copies_.resize(own_.size());
    context_.ParallelFor(own_.size(), [&](size_t query) {
      const std::span<Candidate> rows = Close(shortlists, query).first(kLargestK);
      const float own = facts_.metric == Metric::kInnerProduct
                            ? -SquaredNorm(queries().row(query), facts_.dim)
                            : 0;
      const auto gap = [&](Candidate row) { return std::abs(row.distance() - own); };
      size_t& copies = copies_[query];
      while (copies < kMaxCopies && gap(rows[copies]) < kCopyDistance * gap(rows.back())) ++copies;
      for (const Candidate row : rows.subspan(copies))
        truth_[query].push_back({row.row(), row.distance()});
    });
  }

  void RankLists(const IvfIndex& ivf) {
    std::vector<uint32_t> list_of(rows_.reader().ordinals());
    ivf.ForEachList(context_, [&](uint32_t list, std::span<const uint32_t> ordinals) {
      for (const uint32_t ordinal : ordinals) list_of[ordinal] = list;
    });
    context_.ParallelRanges(own_.size(), kTileQueries, [&](size_t begin, size_t end) {
      std::vector<float> rotated;
      std::vector<Candidate> order((end - begin) * ivf.lists());
      ivf.centroids().Nearest(
          ivf.payload().model()->ToModelSpace(queries().Slice(begin, end), rotated), ivf.lists(),
          order);
      std::vector<uint32_t> widths(ivf.lists());
      for (size_t query = begin, at = 0; query < end; ++query) {
        for (uint32_t width = 1; width <= widths.size(); ++width) widths[order[at++].row()] = width;
        for (Neighbor& neighbor : truth_[query]) neighbor.width = widths[list_of[neighbor.ordinal]];
      }
    });
  }

  // Calls visit(query, neighbor, place, candidate) for the true neighbours that a search finds.
  template <typename Visit>
  void Search(size_t width, size_t depth, Visit visit) {
    Shortlists shortlists(own_.size(), depth);
    index_.Search(context_, queries(), {.width = width, .own_ordinals = own_}, shortlists);
    context_.ParallelFor(own_.size(), [&](size_t query) {
      std::vector<Neighbor*> by_ordinal;
      for (Neighbor& neighbor : truth_[query]) by_ordinal.push_back(&neighbor);
      std::ranges::sort(by_ordinal, {}, &Neighbor::ordinal);
      const std::span<Candidate> found = Close(shortlists, query);
      for (uint32_t i = 0; i < found.size(); ++i) {
        const auto match =
            std::ranges::lower_bound(by_ordinal, found[i].row(), {}, &Neighbor::ordinal);
        if (match != by_ordinal.end() && (*match)->ordinal == found[i].row()) {
          visit(query, **match, i + 1 - std::min<size_t>(i, copies_[query]), found[i]);
        }
      }
    });
  }

  // For a graph.
  void TryWidths() {
    const size_t most = std::min(kMaxGraphWidth, index_.max_nprobe() / 4);
    const auto reached = [&](size_t k) { return Reaches(k, kHighestRecall + 0.002, most, kNever); };
    for (size_t width = 4; width <= most && !std::ranges::all_of(kMeasuredKs, reached);
         width += 1 + width / 5) {
      Search(width, width, [&](size_t /*query*/, Neighbor& neighbor, auto&&...) {
        neighbor.width = std::min<size_t>(neighbor.width, width);
      });
    }
  }

  // Searches as widely as any target needs, where a neighbour has the most rivals. Returns the
  // bias.
  float TryDepths() {
    size_t width = 1;
    for (const size_t k : kMeasuredKs) {
      width = std::max(width, std::min(LeastWidth(k, kHighestRecall, kNever), WidestNeed()));
    }
    const bool graph = facts_.type == IndexType::kDiskAnn;
    std::vector<float> errors(own_.size());
    for (size_t depth = 2 * kLargestK; depth <= kMaxDepth; depth *= 4) {
      // A walk that is this wide may still miss what a narrower found. That is no fault of depth.
      for (std::vector<Neighbor>& neighbors : truth_) {
        for (Neighbor& n : neighbors) n.depth = n.width <= width && !graph ? kNever : 1;
      }
      std::ranges::fill(errors, 0.0F);
      Search(width, depth, [&](size_t query, Neighbor& neighbor, uint32_t place, Candidate found) {
        neighbor.depth = place;
        errors[query] +=
            (neighbor.distance - found.distance()) / static_cast<float>(truth_[query].size());
      });
      deepest_ = depth;
      const auto enough = [&](size_t k) { return LeastDepth(k, kHighestRecall) <= depth; };
      if (std::ranges::all_of(kMeasuredKs, enough)) break;
    }
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    return facts_.type == IndexType::kIvfPq ? *median : 0;
  }

  size_t WidestNeed() const {
    size_t widest = 1;
    for (const std::vector<Neighbor>& neighbors : truth_) {
      for (const Neighbor& neighbor : neighbors) {
        if (neighbor.width != kNever) widest = std::max<size_t>(widest, neighbor.width);
      }
    }
    return widest;
  }

  Estimate Recall(size_t k, size_t width, size_t depth) const {
    double sum = 0;
    double squares = 0;
    for (size_t query = 0; query < truth_.size(); ++query) {
      const auto wanted = std::span(truth_[query]).first(std::min(k, truth_[query].size()));
      const auto found = std::ranges::count_if(
          wanted, [&](const Neighbor& n) { return (n.width <= width) & (n.depth <= depth); });
      const double missed = 1 - static_cast<double>(found) / static_cast<double>(wanted.size());
      const double weight = 1 + kMissWeightPerCopy * static_cast<double>(copies_[query]);
      const double recall = 1 - missed * (width == kNever ? 1 : std::min(weight, kMaxMissWeight));
      sum += recall;
      squares += recall * recall;
    }
    const auto count = static_cast<double>(truth_.size());
    const double mean = sum / count;
    return {mean, std::sqrt(std::max(0.0, squares / count - mean * mean) / count)};
  }

  // With three standard errors to spare.
  bool Reaches(size_t k, double recall, size_t width, size_t depth) const {
    const Estimate estimate = Recall(k, width, depth);
    return estimate.mean - 3 * estimate.standard_error >= recall;
  }

  size_t LeastDepth(size_t k, double recall) const {
    return Least(deepest_, [&](size_t depth) {
      return 1 - Recall(k, kNever, depth).mean <= kDepthShare * (1 - recall);
    });
  }

  size_t LeastWidth(size_t k, double recall, size_t depth) const {
    return Least(index_.max_nprobe(),
                 [&](size_t width) { return Reaches(k, recall, width, depth); });
  }

  Context& context_;
  const Index& index_;
  IndexFacts facts_;
  const IndexRows& rows_;
  std::vector<uint32_t> own_;  // The ordinal of each query.
  std::vector<float> values_;
  std::vector<std::vector<Neighbor>> truth_;  // For each query, nearest first.
  std::vector<size_t> copies_;                // For each query, how many rows that leaves out.
  size_t deepest_ = 0;
};

}  // namespace

Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows) {
  return Calibrator(context, index, rows).Run();
}

}  // namespace lakevec
