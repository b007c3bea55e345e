// The calibrator finds, for each true neighbour of each query, the least nprobe and the least
// rerank count at which a search returns it. The recall of any setting is then a matter of counting
// the neighbours whose needs it meets, with no further search. For a graph, nprobe is the beam
// width.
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

// A recall target allows a search to miss 1 - recall of the neighbours. This fraction of that
// allowance may be lost to too small a rerank count, and the rest to too small an nprobe.
constexpr double kRerankLossShare = 0.1;
// Larger settings than these are not tried, because an exact scan would be faster.
constexpr size_t kMaxRerankCount = 4096;
constexpr size_t kMaxBeamWidth = 2048;

// A row's near duplicates are far easier to find than the neighbours of a real query, which has no
// duplicates in the table. So a neighbour is left out as a copy if its distance is below this
// fraction of the distance to the kLargestK-th neighbour.
constexpr float kCopyDistance = 0.3F;
constexpr size_t kMaxCopies = kLargestK / 2;
// The model was trained on a row's copies, so the lists still suit that row better than they would
// a real query. To compensate, each copy adds this much to the weight of the query's misses, up to
// kMaxMissWeight.
constexpr double kMissWeightPerCopy = 0.04;
constexpr double kMaxMissWeight = 1.4;

// As a neighbour's need, means that no setting found it. As a setting, means no limit.
constexpr uint32_t kNever = std::numeric_limits<uint32_t>::max();

// One exact neighbour of a query, with the least settings at which a search returns it.
struct TrueNeighbor {
  uint32_t ordinal;
  float distance;
  uint32_t nprobe = kNever;
  uint32_t rerank_count = 1;
};

struct RecallEstimate {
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
      // Under inner product and cosine, all rows are equally near to a zero query, so skip it.
      if (facts_.metric != Metric::kL2 && SquaredNorm(query, facts_.dim) == 0) continue;
      query_ordinals_.push_back(rows.held_out()[i]);
      values_.insert(values_.end(), query, query + facts_.dim);
    }
  }

  Calibration Run() {
    if (query_ordinals_.empty()) return {};
    FindTruth();
    if (const auto* ivf = dynamic_cast<const IvfIndex*>(&index_)) {
      RankLists(*ivf);
    } else {
      TryBeamWidths();
    }
    Calibration calibration;
    calibration.bias = TryRerankCounts();
    for (const size_t k : kMeasuredKs) {
      for (const double recall : kMeasuredRecalls) {
        // One to spare, since a sample this small says little about rare near-ties.
        const size_t rerank_count = std::max(k, LeastRerankCount(k, recall)) + 1;
        calibration.rerank_counts[k].push_back({recall, rerank_count});
        calibration.nprobes[k].push_back({recall, LeastNprobe(k, recall, rerank_count)});
      }
    }
    return calibration;
  }

 private:
  Matrix queries() const { return {values_.data(), query_ordinals_.size(), facts_.dim}; }

  // Closes the query's list, and returns it nearest first, without the query's own row.
  std::span<Candidate> Close(Shortlists& shortlists, size_t query) const {
    const std::span<Candidate> found = shortlists.Close(query);
    const auto self = std::ranges::remove(found, query_ordinals_[query], &Candidate::row);
    const std::span others(found.begin(), self.begin());
    std::ranges::sort(others, std::less());
    return others;
  }

  void FindTruth() {
    Shortlists shortlists(query_ordinals_.size(), kLargestK + 1);
    context_.BeginStage("calibrating", rows_.reader().ordinals(), "rows", query_ordinals_.size());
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
    truth_.resize(query_ordinals_.size());
    copies_.resize(query_ordinals_.size());
    context_.ParallelFor(query_ordinals_.size(), [&](size_t query) {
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

  // For IVF, the nprobe that a neighbour needs is the rank of its list among the query's centroids.
  void RankLists(const IvfIndex& ivf) {
    std::vector<uint32_t> list_of(rows_.reader().ordinals());
    ivf.ForEachList(context_, [&](uint32_t list, std::span<const uint32_t> ordinals) {
      for (const uint32_t ordinal : ordinals) list_of[ordinal] = list;
    });
    context_.ParallelRanges(query_ordinals_.size(), kTileQueries, [&](size_t begin, size_t end) {
      std::vector<float> rotated;
      std::vector<Candidate> order((end - begin) * ivf.lists());
      ivf.centroids().Nearest(
          ivf.payload().model()->ToModelSpace(queries().Slice(begin, end), rotated), ivf.lists(),
          order);
      std::vector<uint32_t> nprobes(ivf.lists());
      for (size_t query = begin, at = 0; query < end; ++query) {
        for (uint32_t nprobe = 1; nprobe <= nprobes.size(); ++nprobe)
          nprobes[order[at++].row()] = nprobe;
        for (TrueNeighbor& neighbor : truth_[query])
          neighbor.nprobe = nprobes[list_of[neighbor.ordinal]];
      }
    });
  }

  // Searches the index, and calls visit(query, neighbor, place, candidate) for each true neighbour
  // found. `place` is its rank in the results, from 1, not counting the query's copies.
  template <typename Visit>
  void Search(size_t nprobe, size_t rerank_count, Visit visit) {
    Shortlists shortlists(query_ordinals_.size(), rerank_count);
    index_.Search(context_, queries(), {.nprobe = nprobe, .own_ordinals = query_ordinals_},
                  shortlists);
    context_.ParallelFor(query_ordinals_.size(), [&](size_t query) {
      std::vector<TrueNeighbor*> by_ordinal;
      for (TrueNeighbor& neighbor : truth_[query]) by_ordinal.push_back(&neighbor);
      std::ranges::sort(by_ordinal, {}, &TrueNeighbor::ordinal);
      const std::span<Candidate> found = Close(shortlists, query);
      for (uint32_t i = 0; i < found.size(); ++i) {
        const auto match =
            std::ranges::lower_bound(by_ordinal, found[i].row(), {}, &TrueNeighbor::ordinal);
        if (match != by_ordinal.end() && (*match)->ordinal == found[i].row()) {
          visit(query, **match, i + 1 - std::min<size_t>(i, copies_[query]), found[i]);
        }
      }
    });
  }

  // For a graph, searches with growing beam widths, and records the first that finds each
  // neighbour.
  void TryBeamWidths() {
    const size_t most = std::min(kMaxBeamWidth, index_.max_nprobe() / 4);
    const auto reached = [&](size_t k) { return Reaches(k, kHighestRecall + 0.002, most, kNever); };
    for (size_t nprobe = 4; nprobe <= most && !std::ranges::all_of(kMeasuredKs, reached);
         nprobe += 1 + nprobe / 5) {
      Search(nprobe, nprobe, [&](size_t /*query*/, TrueNeighbor& neighbor, auto&&...) {
        neighbor.nprobe = std::min<size_t>(neighbor.nprobe, nprobe);
      });
    }
  }

  // Records the rerank count that each neighbour needs, which is its rank by approximate distance.
  // The search uses the largest nprobe that any target needs, since a neighbour has the most rivals
  // there. Returns Calibration::bias.
  float TryRerankCounts() {
    size_t nprobe = 1;
    for (const size_t k : kMeasuredKs) {
      nprobe =
          std::max(nprobe, std::min(LeastNprobe(k, kHighestRecall, kNever), LargestNprobeNeeded()));
    }
    const bool graph = facts_.type == IndexType::kDiskAnn;
    std::vector<float> errors(query_ordinals_.size());
    for (size_t rerank_count = 2 * kLargestK; rerank_count <= kMaxRerankCount; rerank_count *= 4) {
      // A neighbour that the search does not return needs a longer shortlist only if its IVF list
      // was probed. A graph search may miss what a narrower beam found, which more reranking would
      // not cure.
      for (std::vector<TrueNeighbor>& neighbors : truth_) {
        for (TrueNeighbor& n : neighbors)
          n.rerank_count = n.nprobe <= nprobe && !graph ? kNever : 1;
      }
      std::ranges::fill(errors, 0.0F);
      Search(nprobe, rerank_count,
             [&](size_t query, TrueNeighbor& neighbor, uint32_t place, Candidate found) {
               neighbor.rerank_count = place;
               errors[query] += (neighbor.distance - found.distance()) /
                                static_cast<float>(truth_[query].size());
             });
      largest_shortlist_ = rerank_count;
      const auto enough = [&](size_t k) {
        return LeastRerankCount(k, kHighestRecall) <= rerank_count;
      };
      if (std::ranges::all_of(kMeasuredKs, enough)) break;
    }
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    return facts_.type == IndexType::kIvfPq ? *median : 0;
  }

  size_t LargestNprobeNeeded() const {
    size_t widest = 1;
    for (const std::vector<TrueNeighbor>& neighbors : truth_) {
      for (const TrueNeighbor& neighbor : neighbors) {
        if (neighbor.nprobe != kNever) widest = std::max<size_t>(widest, neighbor.nprobe);
      }
    }
    return widest;
  }

  RecallEstimate Recall(size_t k, size_t nprobe, size_t rerank_count) const {
    double sum = 0;
    double squares = 0;
    for (size_t query = 0; query < truth_.size(); ++query) {
      const auto wanted = std::span(truth_[query]).first(std::min(k, truth_[query].size()));
      const auto found = std::ranges::count_if(wanted, [&](const TrueNeighbor& n) {
        return (n.nprobe <= nprobe) & (n.rerank_count <= rerank_count);
      });
      const double missed = 1 - static_cast<double>(found) / static_cast<double>(wanted.size());
      const double weight = 1 + kMissWeightPerCopy * static_cast<double>(copies_[query]);
      const double recall = 1 - missed * (nprobe == kNever ? 1 : std::min(weight, kMaxMissWeight));
      sum += recall;
      squares += recall * recall;
    }
    const auto count = static_cast<double>(truth_.size());
    const double mean = sum / count;
    return {mean, std::sqrt(std::max(0.0, squares / count - mean * mean) / count)};
  }

  // Whether the settings reach `recall`, with three standard errors to spare.
  bool Reaches(size_t k, double recall, size_t nprobe, size_t rerank_count) const {
    const RecallEstimate estimate = Recall(k, nprobe, rerank_count);
    return estimate.mean - 3 * estimate.standard_error >= recall;
  }

  size_t LeastRerankCount(size_t k, double recall) const {
    return Least(largest_shortlist_, [&](size_t rerank_count) {
      return 1 - Recall(k, kNever, rerank_count).mean <= kRerankLossShare * (1 - recall);
    });
  }

  size_t LeastNprobe(size_t k, double recall, size_t rerank_count) const {
    return Least(index_.max_nprobe(),
                 [&](size_t nprobe) { return Reaches(k, recall, nprobe, rerank_count); });
  }

  Context& context_;
  const Index& index_;
  IndexFacts facts_;
  const IndexRows& rows_;
  std::vector<uint32_t> query_ordinals_;
  std::vector<float> values_;
  std::vector<std::vector<TrueNeighbor>> truth_;  // For each query, nearest first.
  std::vector<size_t> copies_;  // For each query, the near copies left out of `truth_`.
  size_t largest_shortlist_ = 0;
};

}  // namespace

Calibration Calibrate(Context& context, const Index& index, const IndexRows& rows) {
  return Calibrator(context, index, rows).Run();
}

}  // namespace lakevec
