#include "lakevec/ann/graph/graph_index.h"

#include <mutex>

#include "lakevec/ann/graph/graph_walk.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/half.h"

namespace lakevec {
namespace {

// Expanding a node takes about as long as scoring this many stored vectors.
constexpr double kExpansionCost = 32;

constexpr size_t kNodeGrain = 1024;
constexpr size_t kRescoreGrain = 10;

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
        beam_width_(std::max(search.nprobe, out.capacity())),
        code_bytes_(payload_.quantizer().code_bytes()),
        walk_(header_.nodes),
        table_(256 * code_bytes_),
        neighbors_(header_.options.max_degree),
        vectors_(kRescoreGrain * header_.dim),
        scorer_(header_.metric) {}

  void Answer(Matrix queries, uint32_t query, SearchOutcome& outcome) {
    if (!search_.own_ordinals.empty()) own_ordinal_ = search_.own_ordinals[query];
    payload_.quantizer().FillTable(header_.metric, queries.row(query), table_.data());
    const bool ended = walk_.Run(*this, header_.entry, beam_width_, VisitBudget());
    outcome.work += {.nodes_expanded = walk_.expanded(), .rows_scanned = walk_.visited()};
    // Decline the query if the walk ran out of budget, or if it ran out of edges before it filled
    // the beam: another writer's graph may have unreachable nodes.
    if (!ended || (walk_.live() < beam_width_ && walk_.visited() < header_.nodes)) {
      outcome.declined.push_back(query);
    } else {
      Rescore(queries.Slice(query, query + 1), query);
    }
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
  // The most nodes that a walk may visit before the query is declined. Without a limit, a walk
  // among excluded rows would visit every one of them that is nearer than its answer.
  size_t VisitBudget() const {
    if (search_.excluded == nullptr) return std::numeric_limits<size_t>::max();
    const Bitmap& excluded = *search_.excluded;
    const size_t left = excluded.size() - excluded.count();
    const double usual = index_.Cost(
        beam_width_, static_cast<double>(left + 1) / static_cast<double>(excluded.size() + 1));
    return std::max(left / 8, static_cast<size_t>(2 * usual));
  }

  void Rescore(Matrix query, uint32_t number) {
    nodes_.clear();
    stored_.clear();
    for (const GraphWalk::BeamNode& beam_node : walk_.kept()) {
      const bool sampled =
          !search_.sampled || beam_node.node.row() % IndexSearch::kSampleOneIn == 0;
      if (!beam_node.live && (search_.rejected == nullptr || !sampled)) continue;
      nodes_.push_back(beam_node.node.row());
      stored_.push_back(payload_.ReadVector(nodes_.back()));
      Prefetch(stored_.back().bytes.data(), header_.vector_bytes());
    }
    for (size_t first = 0; first < nodes_.size(); first += kRescoreGrain) {
      const size_t count = std::min(kRescoreGrain, nodes_.size() - first);
      std::array<RawVector, kRescoreGrain> rows{};
      for (size_t i = 0; i < count; ++i) {
        payload_.DecodeVector(stored_[first + i], &vectors_[i * header_.dim]);
        rows[i] = &vectors_[i * header_.dim];
      }
      const std::span<const float> distances = scorer_.Score(query, {rows.data(), count});
      for (size_t i = 0; i < count; ++i) {
        if (!(distances[i] <= out_.bound(number))) continue;
        const uint32_t node = nodes_[first + i];
        Shortlists& list = StateOf(node) == GraphWalk::NodeState::kLive ? out_ : *search_.rejected;
        list.Offer(number, {distances[i], search_.first_row + index_.ordinals_[node]});
      }
    }
  }

  const Kernels& kernels_ = BestKernels();
  const GraphIndex& index_;
  const GraphPayload& payload_;
  const GraphHeader& header_;
  const IndexSearch& search_;
  Shortlists& out_;
  size_t beam_width_;
  size_t code_bytes_;
  std::optional<uint32_t> own_ordinal_;
  GraphWalk walk_;
  std::vector<float> table_;
  std::vector<uint32_t> neighbors_;
  std::vector<uint32_t> nodes_;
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
