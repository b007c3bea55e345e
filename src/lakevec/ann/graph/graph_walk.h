// Best-first search of a proximity graph, for building it and for answering queries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "lakevec/ann/core/shortlists.h"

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
    bool live;
    bool expanded = false;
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
    while (next_ < kept_.size()) {
      if (visited_ > budget) return false;
      kept_[next_].expanded = true;
      ++expanded_;
      Visit(graph, graph.Neighbors(kept_[next_].node));
      while (next_ < kept_.size() && kept_[next_].expanded) ++next_;
    }
    return true;
  }

 private:
  void Reset(size_t beam_width) {
    for (size_t i = 0; i < visited_; ++i) seen_[trail_[i] / 64] = 0;
    kept_.clear();
    beam_width_ = beam_width;
    live_ = visited_ = expanded_ = next_ = 0;
  }

  template <typename Graph>
  void Visit(Graph& graph, std::span<const uint32_t> nodes) {
    if (trail_.size() < visited_ + nodes.size()) trail_.resize(2 * (visited_ + nodes.size()));
    uint32_t* fresh = trail_.data() + visited_;
    size_t count = 0;
    for (const uint32_t node : nodes) {
      fresh[count] = node;
      count += ~seen_[node / 64] >> node % 64 & 1;
      seen_[node / 64] |= uint64_t{1} << node % 64;
    }
    visited_ += count;
    if (distances_.size() < count) distances_.resize(count);
    graph.Score({fresh, count}, distances_.data());
    for (size_t i = 0; i < count; ++i) {
      const Candidate node(distances_[i], fresh[i]);
      if (live_ == beam_width_ && !(node < kept_.back().node)) continue;
      const NodeState state = graph.StateOf(fresh[i]);
      if (state != NodeState::kAbsent) Keep({node, state == NodeState::kLive});
    }
  }

  void Keep(BeamNode beam_node) {
    const auto place =
        std::ranges::upper_bound(kept_, beam_node.node, std::less(), &BeamNode::node);
    next_ = std::min<size_t>(next_, place - kept_.begin());
    kept_.insert(place, beam_node);
    if (beam_node.live && live_++ == beam_width_) {
      kept_.pop_back();
      --live_;
    }
    while (live_ == beam_width_ && !kept_.back().live) kept_.pop_back();
  }

  std::vector<uint64_t> seen_;
  // Its first `visited_` items are the visited nodes, from which Reset clears `seen_`.
  std::vector<uint32_t> trail_;
  std::vector<float> distances_;
  std::vector<BeamNode> kept_;  // The beam. Once it is full, its last node is live.
  size_t beam_width_ = 0;
  size_t live_ = 0;
  size_t visited_ = 0;
  size_t expanded_ = 0;
  size_t next_ = 0;  // All nodes of `kept_` before this position are expanded.
};

}  // namespace lakevec
