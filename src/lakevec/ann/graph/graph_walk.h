// Best-first search of a proximity graph, for building it and for answering queries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"

namespace lakevec {

// Keeps a beam of the `beam_width` nearest live nodes, and expands the nearest unexpanded node
// until none is left. Dead nodes are walked through but do not count toward the width, so deletions
// cost time rather than recall. Reusable scratch space for one thread.
class GraphWalk {
 public:
  // A dead node is walked through but is no result. An absent node is not even walked through.
  enum class NodeState { kLive, kDead, kAbsent };

  struct BeamNode {
    Candidate node;
    uint32_t visit;  // The number of nodes that the walk visited before this one.
    bool live;
  };

  explicit GraphWalk(size_t nodes) : seen_((nodes + 63) / 64) {}

  // The beam, nearest first, including the dead nodes among the live ones.
  std::span<const BeamNode> kept() const { return kept_; }
  size_t live() const { return live_; }
  size_t visited() const { return visited_; }
  size_t expanded() const { return expanded_; }

  // Returns false if it gave up, having visited more than `budget` nodes. `graph` has:
  //   std::span<const uint32_t> Neighbors(Candidate node);
  //   void Score(std::span<const uint32_t> nodes, float* distances);
  //   NodeState StateOf(uint32_t node);
  template <typename Graph>
  bool Run(Graph& graph, uint32_t entry, size_t beam_width,
           size_t budget = std::numeric_limits<size_t>::max()) {
    Reset(beam_width);
    Visit(graph, {&entry, 1});
    return Expand(graph, budget);
  }

  // Goes on with a wider beam, after a walk that filled its own.
  template <typename Graph>
  bool Widen(Graph& graph, size_t beam_width, size_t budget) {
    for (; sifted_ < visited_; ++sifted_) {
      const Candidate node(distances_[sifted_], trail_[sifted_]);
      if (kept_.back().node < node) SetAside({node, sifted_});
    }
    for (beam_width_ = beam_width; live_ < beam_width_ && !aside_.empty(); aside_.pop_back()) {
      std::ranges::pop_heap(aside_, std::greater(), &BeamNode::node);
      BeamNode nearest = aside_.back();
      const NodeState state = graph.StateOf(nearest.node.row());
      if (state == NodeState::kAbsent) continue;
      nearest.live = state == NodeState::kLive;
      live_ += nearest.live ? 1 : 0;
      kept_.push_back(nearest);
    }
    return Expand(graph, budget);
  }

 private:
  template <typename Graph>
  bool Expand(Graph& graph, size_t budget) {
    for (;;) {
      while (next_ < kept_.size() && is_expanded_[kept_[next_].visit]) ++next_;
      if (next_ == kept_.size()) return true;
      if (visited_ > budget) return false;
      is_expanded_[kept_[next_].visit] = true;
      ++expanded_;
      Visit(graph, graph.Neighbors(kept_[next_].node));
    }
  }

  void Reset(size_t beam_width) {
    for (size_t i = 0; i < visited_; ++i) seen_[trail_[i] / 64] = 0;
    std::fill_n(is_expanded_.begin(), visited_, false);
    kept_.clear();
    aside_.clear();
    sifted_ = 0;
    beam_width_ = beam_width;
    live_ = visited_ = expanded_ = next_ = 0;
  }

  template <typename Graph>
  void Visit(Graph& graph, std::span<const uint32_t> nodes) {
    if (trail_.size() < visited_ + nodes.size()) {
      trail_.resize(2 * (visited_ + nodes.size()));
      distances_.resize(trail_.size());
      is_expanded_.resize(trail_.size());
    }
    uint32_t* fresh = trail_.data() + visited_;
    size_t count = 0;
    for (const uint32_t node : nodes) {
      fresh[count] = node;
      count += ~seen_[node / 64] >> node % 64 & 1;
      seen_[node / 64] |= uint64_t{1} << node % 64;
    }
    graph.Score({fresh, count}, distances_.data() + visited_);
    for (const size_t end = visited_ + count; visited_ < end; ++visited_) Consider(graph, visited_);
  }

  template <typename Graph>
  void Consider(Graph& graph, uint32_t visit) {
    const Candidate node(distances_[visit], trail_[visit]);
    if (live_ == beam_width_ && !(node < kept_.back().node)) return;
    const NodeState state = graph.StateOf(node.row());
    if (state != NodeState::kAbsent) Keep({node, visit, state == NodeState::kLive});
  }

  void Keep(BeamNode beam_node) {
    const auto place =
        std::ranges::upper_bound(kept_, beam_node.node, std::less(), &BeamNode::node);
    next_ = std::min<size_t>(next_, place - kept_.begin());
    kept_.insert(place, beam_node);
    if (beam_node.live && live_++ == beam_width_) {
      DropLast();
      --live_;
    }
    while (live_ == beam_width_ && !kept_.back().live) DropLast();
  }

  void DropLast() {
    if (kept_.back().visit < sifted_) SetAside(kept_.back());
    kept_.pop_back();
  }

  void SetAside(BeamNode beam_node) {
    aside_.push_back(beam_node);
    std::ranges::push_heap(aside_, std::greater(), &BeamNode::node);
  }

  std::vector<uint64_t> seen_;
  // The first `visited_` items of these three describe the visited nodes, in order.
  std::vector<uint32_t> trail_;
  std::vector<float> distances_;
  std::vector<bool> is_expanded_;
  std::vector<BeamNode> kept_;  // The beam. Once it is full, its last node is live.
  // Of the first `sifted_` visited nodes, those beyond the beam, as a heap with the nearest on top.
  // Only Widen advances `sifted_`, so a walk that never widens pays nothing for them.
  std::vector<BeamNode> aside_;
  uint32_t sifted_ = 0;
  size_t beam_width_ = 0;
  size_t live_ = 0;
  size_t visited_ = 0;
  size_t expanded_ = 0;
  size_t next_ = 0;  // All nodes of `kept_` before this position are expanded.
};

}  // namespace lakevec
