#include "lakevec/ann/graph/vamana.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/ann/graph/graph_walk.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

// The points of one batch cannot link to each other, so a batch is kept to a small fraction of the
// graph built so far.
constexpr size_t kBatchDivisor = 16;
constexpr size_t kMaxBatch = 8192;
constexpr size_t kGrain = 16;

// During the build a list may exceed the maximum degree by half. Otherwise every reverse edge added
// to a full list would cost a pruning.
size_t Capacity(const GraphOptions& options) { return options.max_degree * 3 / 2; }

// Chooses neighbours. Reusable scratch space for one thread.
class Linker {
 public:
  Linker(Metric metric, Matrix points, const GraphOptions& options, Adjacency& edges)
      : metric_(metric), points_(points), options_(options), edges_(edges) {}

  // Walks toward `node`, which has no incoming edges yet, and chooses its neighbours from the nodes
  // that the walk expands.
  void Link(GraphWalk& walk, uint32_t entry, uint32_t node) {
    target_ = node;
    pool_.clear();
    walk.Run(*this, entry, options_.build_width);
    Prune(node);
  }

  // Replaces the neighbours of `node` with a pruned subset of `choices`.
  void Relink(uint32_t node, std::span<const uint32_t> choices) {
    target_ = node;
    distances_.resize(choices.size());
    Score(choices, distances_.data());
    pool_.clear();
    for (size_t i = 0; i < choices.size(); ++i) pool_.emplace_back(distances_[i], choices[i]);
    Prune(node);
  }

  std::span<const uint32_t> Neighbors(Candidate node) {
    pool_.push_back(node);
    return edges_[node.row()];
  }

  void Score(std::span<const uint32_t> nodes, float* distances) {
    rows_.resize(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      Prefetch(rows_[i] = points_.row(nodes[i]), points_.dim * sizeof(float));
    }
    Measure(target_, distances);
  }

  static GraphWalk::NodeState StateOf(uint32_t /*node*/) { return GraphWalk::NodeState::kLive; }

 private:
  struct PruneCandidate {
    Candidate node;
    // The least distance from this candidate to a chosen neighbour that precedes it.
    float cover;
  };

  void Measure(uint32_t from, float* distances) const {
    const bool dot = metric_ == Metric::kInnerProduct;
    (dot ? kernels_.dot : kernels_.squared_l2)(points_.row(from), 1, rows_.data(), rows_.size(),
                                               points_.dim, distances);
    if (dot) std::transform(distances, distances + rows_.size(), distances, std::negate());
  }

  // Whether no chosen neighbour is `alpha` times nearer to the candidate than the target is. Under
  // inner product a distance may be negative, and `alpha` then scales the other side.
  static bool SurvivesPruning(const PruneCandidate& choice, float alpha) {
    const float own = choice.node.distance();
    return own < 0 ? choice.cover > alpha * own : alpha * choice.cover > own;
  }

  // Vamana's RobustPrune: takes candidates from `pool_` nearest first, skipping those that are
  // alpha times nearer to one already taken. A first pass with alpha = 1 keeps long edges that the
  // short ones would otherwise crowd out.
  void Prune(uint32_t node) {
    std::ranges::sort(pool_, std::less());
    open_.clear();
    for (const Candidate candidate : pool_) {
      open_.push_back({candidate, std::numeric_limits<float>::infinity()});
    }
    chosen_.clear();
    for (const float alpha : {1.0F, options_.alpha}) {
      for (size_t i = 0; i < open_.size() && chosen_.size() < options_.max_degree;) {
        if (SurvivesPruning(open_[i], alpha)) {
          Take(i);
        } else {
          ++i;
        }
      }
    }
    std::ranges::copy(chosen_, edges_.Resize(node, chosen_.size()).begin());
  }

  // Moves open_[taken] to `chosen_`, and drops the later candidates that it rules out for both
  // passes.
  void Take(size_t taken) {
    chosen_.push_back(open_[taken].node.row());
    const std::span later = std::span(open_).subspan(taken + 1);
    rows_.resize(later.size());
    distances_.resize(later.size());
    for (size_t i = 0; i < later.size(); ++i) rows_[i] = points_.row(later[i].node.row());
    Measure(chosen_.back(), distances_.data());
    size_t kept = taken;
    for (size_t i = 0; i < later.size(); ++i) {
      const PruneCandidate choice{later[i].node, std::min(later[i].cover, distances_[i])};
      open_[kept] = choice;
      kept += SurvivesPruning(choice, options_.alpha) ? 1 : 0;
    }
    open_.resize(kept);
  }

  const Kernels& kernels_ = BestKernels();
  Metric metric_;
  Matrix points_;
  const GraphOptions& options_;
  Adjacency& edges_;
  uint32_t target_ = 0;
  std::vector<Candidate> pool_;
  std::vector<PruneCandidate> open_;
  std::vector<uint32_t> chosen_;
  std::vector<RawVector> rows_;
  std::vector<float> distances_;
};

uint32_t Medoid(Metric metric, Matrix points) {
  const std::vector<float> mean = Mean(points);
  Shortlists nearest(1, 1);
  for (uint32_t i = 0; i < points.rows; ++i) {
    const float distance = metric == Metric::kInnerProduct
                               ? -Dot(mean.data(), points.row(i), points.dim)
                               : SquaredL2(mean.data(), points.row(i), points.dim);
    nearest.Offer(0, {distance, i});
  }
  return nearest.Take(0).front().row();
}

// Chooses the edges of all points under one metric.
class VamanaBuilder {
 public:
  VamanaBuilder(Context& context, Metric metric, Matrix points, const GraphOptions& options)
      : context_(context),
        metric_(metric),
        points_(points),
        options_(options),
        edges_(points.rows, Capacity(options)),
        entry_(Medoid(metric, points)) {}

  Adjacency Build() && {
    std::vector<uint32_t> queue(points_.rows);
    std::iota(queue.begin(), queue.end(), 0);
    std::swap(queue[0], queue[entry_]);
    std::mt19937_64 random(options_.seed);
    for (size_t i = queue.size() - 1; i > 1; --i) std::swap(queue[i], queue[1 + random() % i]);

    for (size_t done = 1; done < queue.size();) {
      const size_t count = std::min({1 + done / kBatchDivisor, kMaxBatch, queue.size() - done});
      Insert(std::span(queue).subspan(done, count));
      done += count;
    }
    context_.ParallelRanges(points_.rows, 16 * kGrain, [&](size_t begin, size_t end) {
      Linker linker(metric_, points_, options_, edges_);
      for (size_t node = begin; node < end; ++node) {
        if (edges_[node].size() > options_.max_degree) linker.Relink(node, edges_[node]);
      }
    });
    return std::move(edges_);
  }

 private:
  void Insert(std::span<const uint32_t> batch) {
    context_.ParallelRanges(batch.size(), kGrain, [&](size_t begin, size_t end) {
      GraphWalk walk(points_.rows);
      Linker linker(metric_, points_, options_, edges_);
      for (size_t i = begin; i < end; ++i) linker.Link(walk, entry_, batch[i]);
      context_.Advance(end - begin);
    });
    // Add the reverse edges. Each task owns a range of the older nodes, so no locks are needed.
    const size_t shares = std::min(context_.threads(), CeilDiv(batch.size(), kGrain));
    context_.ParallelRanges(points_.rows, CeilDiv(points_.rows, shares),
                            [&](size_t low, size_t high) {
                              Linker linker(metric_, points_, options_, edges_);
                              for (const uint32_t node : batch) {
                                context_.Check();
                                for (const uint32_t older : edges_[node]) {
                                  if (older >= low && older < high) AddEdge(linker, older, node);
                                }
                              }
                            });
  }

  void AddEdge(Linker& linker, uint32_t from, uint32_t to) {
    const std::span<uint32_t> list = edges_[from];
    if (list.size() < Capacity(options_)) return edges_.Add(from, to);
    std::vector<uint32_t> choices(list.begin(), list.end());
    choices.push_back(to);
    linker.Relink(from, choices);
  }

  Context& context_;
  Metric metric_;
  Matrix points_;
  const GraphOptions& options_;
  Adjacency edges_;
  uint32_t entry_;
};

// Under inner product every point's best neighbours are the few longest points, so hardly an edge
// leads to the others. Those are the hits of a query that points away from the long points, or
// whose filter excludes them. Edges by L2 reach every point, but alone they lead to the long ones
// too slowly. So each node has half of its edges by each metric.
bool MixesMetrics(Metric metric, const GraphOptions& options) {
  return metric == Metric::kInnerProduct && options.max_degree > 1;
}

Adjacency LinkByBothMetrics(Context& context, Matrix points, const GraphOptions& options) {
  const auto link = [&](Metric metric, size_t degree) {
    GraphOptions half = options;
    half.max_degree = degree;
    return VamanaBuilder(context, metric, points, half).Build();
  };
  Adjacency by_l2 = link(Metric::kL2, options.max_degree / 2);
  Adjacency by_product = link(Metric::kInnerProduct, CeilDiv(options.max_degree, 2));
  Adjacency both(points.rows, options.max_degree);
  for (size_t node = 0; node < points.rows; ++node) {
    for (const uint32_t neighbor : by_l2[node]) both.Add(node, neighbor);
    for (const uint32_t neighbor : by_product[node]) {
      if (!both.Has(node, neighbor)) both.Add(node, neighbor);
    }
  }
  return both;
}

// Marks the nodes that `start` newly leads to, and returns them breadth first.
std::vector<uint32_t> MarkReachable(Adjacency& edges, uint32_t start, Bitmap& reached) {
  std::vector<uint32_t> order = {start};
  reached.Set(start);
  for (size_t i = 0; i < order.size(); ++i) {
    for (const uint32_t next : edges[order[i]]) {
      if (reached.Test(next)) continue;
      reached.Set(next);
      order.push_back(next);
    }
  }
  return order;
}

// Makes every node reachable from the entry. Pruning can cut a node off, and does so to most of a
// set of equal points. Each such node gets an edge from a reachable neighbour, or else from the
// entry. If that edge displaces another, the node links to the displaced target, which thus stays
// reachable.
void ConnectAll(Adjacency& edges, size_t nodes, uint32_t entry, size_t max_degree) {
  // A full list gives up its last edge, whose target is returned.
  const auto force_edge = [&](uint32_t from, uint32_t to) -> std::optional<uint32_t> {
    if (edges.Has(from, to)) return std::nullopt;
    if (edges[from].size() == max_degree) return std::exchange(edges[from].back(), to);
    edges.Add(from, to);
    return std::nullopt;
  };
  Bitmap reached(nodes);
  MarkReachable(edges, entry, reached);
  for (size_t node = 0; (node = reached.NextAbsent(node)) < nodes;) {
    const std::span<uint32_t> own = edges[node];
    const auto near = std::ranges::find_if(own, [&](uint32_t n) { return reached.Test(n); });
    if (const auto displaced = force_edge(near == own.end() ? entry : *near, node)) {
      force_edge(node, *displaced);
    }
    MarkReachable(edges, node, reached);
  }
}

}  // namespace

size_t VamanaBytes(size_t points, Metric metric, const GraphOptions& options) {
  const size_t merged = MixesMetrics(metric, options) ? 2 + options.max_degree : 0;
  return points * (3 + Capacity(options) + merged) * sizeof(uint32_t);
}

Vamana BuildVamana(Context& context, Metric metric, Matrix points, const GraphOptions& options) {
  const bool mixes = MixesMetrics(metric, options);
  context.BeginStage("linking", points.rows, "rows", mixes ? 2 : 1);
  Adjacency edges = mixes ? LinkByBothMetrics(context, points, options)
                          : VamanaBuilder(context, metric, points, options).Build();
  const uint32_t entry = Medoid(metric, points);
  ConnectAll(edges, points.rows, entry, options.max_degree);
  Bitmap reached(points.rows);
  std::vector<uint32_t> order = MarkReachable(edges, entry, reached);
  return {std::move(edges), std::move(order)};
}

}  // namespace lakevec
