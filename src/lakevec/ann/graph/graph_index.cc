#include "lakevec/ann/graph/graph_index.h"

#include <cmath>
#include <mutex>
#include <queue>
#include <unordered_map>
#include <utility>

#include "lakevec/ann/graph/graph_walk.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/half.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// Expanding a node takes about as long as scoring this many stored vectors.
constexpr double kExpansionCost = 32;

// Calibration follows a search no further than this. A wider one is assumed to find everything.
constexpr size_t kMaxTracedWidth = 4096;
constexpr size_t kTracedHits = 200;

constexpr size_t kNodeGrain = 1024;
constexpr size_t kRescoreGrain = 10;
constexpr size_t kTraceGrain = 16;

// A graph's rows count as equally long if the squared lengths of this many are within this ratio.
constexpr size_t kSampledLengths = 16;
constexpr float kMostLengthRatio = 1.1F;

// The amounts by which codes have underestimated distances.
class CodeErrors {
 public:
  void Add(double error) {
    ++count_;
    sum_ += error;
    squares_ += error * error;
  }
  double mean() const { return sum_ / count_; }
  double deviation() const { return std::sqrt(std::max(squares_ / count_ - mean() * mean(), 0.0)); }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

// Answers queries one at a time, on one thread. It is also the `graph` that GraphWalk::Run calls.
class GraphIndex::BeamSearcher {
 public:
  BeamSearcher(const GraphIndex& index, const IndexSearch& search, Shortlists& out)
      : index_(index),
        payload_(index.payload_),
        header_(payload_.header()),
        search_(search),
        out_(out),
        live_rows_(header_.nodes - (search.excluded == nullptr
                                        ? 0
                                        : std::min(search.excluded->count(), header_.nodes - 1))),
        first_width_(search.confidence ? FirstWidth(IndexType::kDiskAnn, search.width)
                                       : std::max(search.width, out.capacity())),
        code_bytes_(payload_.quantizer().code_bytes()),
        walk_(header_.nodes),
        table_(256 * code_bytes_),
        neighbors_(header_.options.max_degree),
        vectors_(kRescoreGrain * header_.dim),
        scorer_(header_.metric) {}

  void Answer(Matrix queries, uint32_t query, SearchOutcome& outcome) {
    const StopReason reason = Search(queries.Slice(query, query + 1), query);
    outcome.work += {.nodes_expanded = walk_.expanded(), .rows_scanned = walk_.visited()};
    outcome.Stop(query, width_, reason, out_);
  }

  void Trace(Matrix queries, uint32_t query, SearchTrace& trace) {
    const Matrix own = queries.Slice(query, query + 1);
    own_ordinal_ = trace.own_ordinal;
    trace.found_at.assign(trace.wanted.size(), SearchTrace::kNever);
    std::unordered_map<uint32_t, size_t> missing;  // Positions in `wanted`, by ordinal.
    for (size_t i = 0; i < trace.wanted.size(); ++i) missing[trace.wanted[i]] = i;
    for (bool full = Begin(own, 1); full; full = Widen(NextWidth(width_))) {
      NoteNewNodes();
      Rescore(own, query);
      for (const NewNode node : new_nodes_) {
        const auto found = missing.extract(index_.ordinals_[node.node]);
        if (found) trace.found_at[found.mapped()] = node.found_at;
      }
      std::ranges::copy_if(
          out_.Sorted(query), std::back_inserter(trace.hits),
          [&](const Shortlists::Entry& hit) { return hit.found_at > previous_length_; });
      trace.frontiers.push_back(CurrentFrontier());
      if (missing.empty() || width_ > kMaxTracedWidth || IsScanCheaper(NextWidth(width_))) break;
    }
    out_.Take(query);
  }

  std::span<const uint32_t> Neighbors(Candidate node) {
    return payload_.ReadNeighbors(node.row(), neighbors_.data());
  }

  void Score(std::span<const uint32_t> nodes, float* distances) const {
    for (const uint32_t node : nodes) Prefetch(payload_.codes() + node * code_bytes_, code_bytes_);
    kernels_.sum_lookups(table_.data(), payload_.codes(), code_bytes_, nodes.data(), nodes.size(),
                         distances);
  }

  GraphWalk::NodeState StateOf(uint32_t node) const {
    using enum GraphWalk::NodeState;
    if (own_ordinal_ && index_.ordinals_[node] == own_ordinal_) {
      return node == header_.entry ? kDead : kAbsent;
    }
    const bool dead = search_.excluded && search_.excluded->Test(index_.ordinals_[node]);
    return dead ? kDead : kLive;
  }

 private:
  struct NewNode {
    uint32_t node;
    uint32_t found_at;
    float estimate;
  };

  struct Note {
    uint32_t found_at = 0;  // Zero until the node has been in the beam.
    bool is_taken = false;
  };

  StopReason Search(Matrix query, uint32_t number) {
    const StoppingRule rule(IndexType::kDiskAnn, header_.metric, {query.data, query.dim});
    // Like a trace, an adaptive search climbs the whole ladder, to learn how early it found each
    // hit.
    for (bool full = Begin(query, search_.confidence ? 1 : first_width_); full;
         full = Widen(NextWidth(width_))) {
      NoteNewNodes();
      if (width_ < first_width_) continue;
      Rescore(query, number);
      const auto found = out_.Sorted(number);
      if (search_.confidence) {
        if (Confidence(rule, found) >= *search_.confidence) return StopReason::kConfident;
      } else if (std::isfinite(StandingOf(found, search_.k, 0).distance)) {
        return StopReason::kGivenWidth;
      }
      if (IsScanCheaper(NextWidth(width_))) return StopReason::kDeclined;
    }
    // The walk ran out of budget, or of edges: another writer's graph may have unreachable nodes.
    if (walk_.visited() < header_.nodes || walk_.live() == width_) return StopReason::kDeclined;
    NoteNewNodes();
    Rescore(query, number);
    return StopReason::kExhausted;
  }

  double Confidence(const StoppingRule& rule, std::span<const Shortlists::Entry> found) const {
    Standing standing = StandingOf(found, search_.k, kMinHitsJudged);
    // A walk that has lost its way lies far beyond other levels' hits, and beyond max_distance. So
    // it is judged by its own nearest rows, if those are farther.
    standing.distance = std::max(std::min(standing.distance, search_.max_distance), nearest_.top());
    return rule.Confidence(CurrentFrontier(), standing);
  }

  // Both return whether the walk ended within its budget, with a full beam.
  bool Begin(Matrix query, size_t width) {
    payload_.quantizer().FillTable(header_.metric, query.data, table_.data());
    notes_.clear();
    nearest_ = {};
    errors_ = {};
    previous_length_ = 0;
    width_ = width;
    return walk_.Run(*this, header_.entry, width_, VisitBudget()) && walk_.live() == width_;
  }
  bool Widen(size_t width) {
    previous_length_ = walk_.kept().size();
    width_ = width;
    return walk_.Widen(*this, width_, VisitBudget()) && walk_.live() == width_;
  }

  double Cost(size_t width) const {
    return index_.Cost(width, static_cast<double>(live_rows_) / static_cast<double>(header_.nodes));
  }
  bool IsScanCheaper(size_t width) const { return Cost(width) > static_cast<double>(live_rows_); }

  // The most nodes that a walk may visit before the query is declined. Without a limit, a walk
  // among excluded rows would visit every one of them that is nearer than its answer.
  size_t VisitBudget() const {
    if (search_.excluded == nullptr) return std::numeric_limits<size_t>::max();
    const double cost = Cost(std::max(width_, first_width_));
    return std::max(live_rows_ / 8, static_cast<size_t>(std::min(2 * cost, 1e18)));
  }

  Frontier CurrentFrontier() const {
    const std::span<const GraphWalk::BeamNode> beam = walk_.kept();
    return {.width = beam.size(),
            .distance = beam.back().node.distance(),
            .halfway_distance = beam[beam.size() / 2].node.distance(),
            .code_bias = static_cast<float>(errors_.mean()),
            .code_noise = static_cast<float>(errors_.deviation())};
  }

  // Records where the nodes that are new to the beam were found. That is a node's place in the
  // beam or, if the narrower beam had room for it but did not reach it, just beyond that. Places
  // count dead nodes too, since a hit behind many of those is as hard to reach as one behind live
  // ones.
  void NoteNewNodes() {
    notes_.resize(walk_.visited());
    for (size_t place = 1; const GraphWalk::BeamNode& node : walk_.kept()) {
      uint32_t& found_at = notes_[node.visit].found_at;
      if (found_at == 0) found_at = std::max(place, previous_length_ + 1);
      ++place;
    }
  }

  // The live nodes of the beam that no earlier call returned.
  std::span<const NewNode> TakeNewNodes() {
    new_nodes_.clear();
    for (const GraphWalk::BeamNode& node : walk_.kept()) {
      Note& note = notes_[node.visit];
      if (!node.live || std::exchange(note.is_taken, true)) continue;
      new_nodes_.push_back({node.node.row(), note.found_at, node.node.distance()});
    }
    return new_nodes_;
  }

  void Rescore(Matrix query, uint32_t number) {
    const std::span<const NewNode> nodes = TakeNewNodes();
    stored_.clear();
    for (const NewNode node : nodes) {
      stored_.push_back(payload_.ReadVector(node.node));
      Prefetch(stored_.back().bytes.data(), header_.vector_bytes());
    }
    for (size_t first = 0; first < nodes.size(); first += kRescoreGrain) {
      const size_t count = std::min(kRescoreGrain, nodes.size() - first);
      std::array<RawVector, kRescoreGrain> rows{};
      for (size_t i = 0; i < count; ++i) {
        payload_.DecodeVector(stored_[first + i], &vectors_[i * header_.dim]);
        rows[i] = &vectors_[i * header_.dim];
      }
      const std::span<const float> distances = scorer_.Score(query, {rows.data(), count});
      for (size_t i = 0; i < count; ++i) {
        if (nearest_.size() < kMinHitsJudged || distances[i] < nearest_.top())
          nearest_.push(distances[i]);
        if (nearest_.size() > kMinHitsJudged) nearest_.pop();
        const auto [node, found_at, estimate] = nodes[first + i];
        const float exact = header_.metric == Metric::kCosine ? 2 * distances[i] : distances[i];
        errors_.Add(exact - estimate);
        if (!(distances[i] <= out_.bound(number))) continue;
        out_.Offer(number, {distances[i], search_.first_row + index_.ordinals_[node]}, found_at);
      }
    }
  }

  const Kernels& kernels_ = BestKernels();
  const GraphIndex& index_;
  const GraphPayload& payload_;
  const GraphHeader& header_;
  const IndexSearch& search_;
  Shortlists& out_;
  size_t live_rows_;
  size_t first_width_;  // The narrowest beam with which a search may stop.
  size_t code_bytes_;
  std::optional<uint32_t> own_ordinal_;
  GraphWalk walk_;
  size_t width_ = 0;
  size_t previous_length_ = 0;
  CodeErrors errors_;
  std::priority_queue<float> nearest_;  // The distances of the nearest rows that this walk scored.
  std::vector<float> table_;
  std::vector<uint32_t> neighbors_;
  std::vector<Note> notes_;  // By GraphWalk::BeamNode::visit.
  std::vector<NewNode> new_nodes_;
  std::vector<Blob> stored_;
  std::vector<float> vectors_;
  ExactScorer scorer_;
};

IndexFacts GraphIndex::facts() const {
  const GraphHeader& header = payload_.header();
  return {payload_.name(), IndexType::kDiskAnn, header.metric, header.dim, header.nodes, 0};
}

size_t GraphIndex::MemoryBytes() const {
  return payload_.MemoryBytes() + ordinals_.size() * sizeof(uint32_t);
}

double GraphIndex::Cost(size_t beam_width, double live_share) const {
  return kExpansionCost * static_cast<double>(beam_width) / live_share;
}

// The sample includes the entry, which is a long row even if those are few.
bool GraphIndex::MayHaveUnreachableRows() const {
  const GraphHeader& header = payload_.header();
  if (header.metric != Metric::kInnerProduct) return false;
  std::vector<float> row(header.dim);
  const auto squared_length = [&](size_t node) {
    payload_.DecodeVector(payload_.ReadVector(node), row.data());
    return SquaredNorm(row.data(), row.size());
  };
  std::array<float, kSampledLengths> lengths = {squared_length(header.entry)};
  for (size_t i = 1; i < lengths.size(); ++i)
    lengths[i] = squared_length(i * header.nodes / lengths.size());
  const auto [least, most] = std::ranges::minmax(lengths);
  return most > kMostLengthRatio * least;
}

SearchOutcome GraphIndex::Search(Context& context, Matrix queries, const IndexSearch& search,
                                 Shortlists& out) const {
  SearchOutcome total;
  std::mutex mutex;  // Guards `total`.
  const size_t grain = std::clamp<size_t>(queries.rows / context.threads() / 4, 1, 32);
  context.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
    SearchOutcome own;
    BeamSearcher searcher(*this, search, out);
    for (size_t query = begin; query < end; ++query) {
      context.Check();
      searcher.Answer(queries, query, own);
    }
    const std::lock_guard lock(mutex);
    total.work += own.work;
    total.declined.insert(total.declined.end(), own.declined.begin(), own.declined.end());
  });
  return total;
}

void GraphIndex::Trace(Context& context, Matrix queries, ScanCodes /*codes*/,
                       std::span<SearchTrace> traces) const {
  const IndexSearch unfiltered;
  Shortlists nearest(queries.rows, kTracedHits);
  context.ParallelRanges(queries.rows, kTraceGrain, [&](size_t begin, size_t end) {
    BeamSearcher searcher(*this, unfiltered, nearest);
    for (size_t query = begin; query < end; ++query) {
      context.Check();
      searcher.Trace(queries, query, traces[query]);
    }
  });
}

void GraphIndex::CheckStructure(Context& context) const {
  context.ParallelRanges(ordinals_.size(), kNodeGrain, [&](size_t begin, size_t end) {
    std::vector<uint32_t> neighbors(payload_.header().options.max_degree);
    for (size_t node = begin; node < end; ++node) payload_.ReadNeighbors(node, neighbors.data());
  });
}

void GraphIndex::CheckRows(Context& context, const Fetch& fetch) const {
  const size_t dim = payload_.header().dim;
  const ProductQuantizer& quantizer = payload_.quantizer();
  const size_t bytes = quantizer.code_bytes();
  std::vector<float> found(dim);
  std::vector<float> expected(dim);
  std::vector<uint8_t> codes(kNodeGrain * bytes);
  for (size_t first = 0; first < ordinals_.size(); first += kNodeGrain) {
    context.Check();
    const size_t count = std::min(kNodeGrain, ordinals_.size() - first);
    const std::vector<float> rows = fetch(std::span(ordinals_).subspan(first, count));
    quantizer.Encode({rows.data(), count, dim}, codes.data());
    for (size_t i = 0, node = first; i < count; ++i, ++node) {
      const std::span row(&rows[i * dim], dim);
      payload_.DecodeVector(payload_.ReadVector(node), found.data());
      std::ranges::transform(row, expected.begin(), [&](float value) {
        return payload_.header().options.halves ? FromHalf(ToHalf(value)) : value;
      });
      CheckRow(ordinals_[node], row, found.data(), expected.data(), 0);
      quantizer.Decode(payload_.codes() + node * bytes, 1, found.data());
      quantizer.Decode(&codes[i * bytes], 1, expected.data());
      CheckRow(ordinals_[node], row, found.data(), expected.data(), 0);
    }
  }
}

}  // namespace lakevec
