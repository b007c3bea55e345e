#include "lakevec/ann/graph/graph_walk.h"

#include <array>
#include <random>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

// Random edges, distances with many ties, and all three states. It records the nodes scored.
struct RandomGraph {
  static constexpr size_t kNodes = 2000;

  explicit RandomGraph(std::mt19937& random) {
    for (size_t node = 0; node < kNodes; ++node) {
      for (uint32_t& neighbor : edges[node]) neighbor = random() % kNodes;
      distances[node] = static_cast<float>(random() % 300);
      states[node] = static_cast<GraphWalk::NodeState>(node == 0 ? 0 : random() % 3);
    }
  }

  std::span<const uint32_t> Neighbors(Candidate node) const { return edges[node.row()]; }
  void Score(std::span<const uint32_t> nodes, float* out) {
    for (const uint32_t node : nodes) scored.emplace_back(*out++ = distances[node], node);
  }
  GraphWalk::NodeState StateOf(uint32_t node) const { return states[node]; }

  std::array<std::array<uint32_t, 8>, kNodes> edges{};
  std::array<float, kNodes> distances{};
  std::array<GraphWalk::NodeState, kNodes> states{};
  std::vector<Candidate> scored;
};

// The nearest of the nodes scored, up to the last of `width` live ones.
std::vector<Candidate> ExpectedBeam(RandomGraph& graph, size_t width) {
  std::ranges::sort(graph.scored, std::less());
  std::vector<Candidate> beam;
  for (size_t live = 0; const Candidate node : graph.scored) {
    const GraphWalk::NodeState state = graph.StateOf(node.row());
    if (state != GraphWalk::NodeState::kAbsent) beam.push_back(node);
    if (state == GraphWalk::NodeState::kLive && ++live == width) break;
  }
  return beam;
}

TEST(GraphWalk, AWidenedBeamHoldsTheNearestOfAllNodesVisited) {
  std::mt19937 random(1);
  GraphWalk walk(RandomGraph::kNodes);
  for (int round = 0; round < 20; ++round) {
    RandomGraph graph(random);
    size_t width = 1;
    walk.Run(graph, 0, width);
    while (walk.live() == width) {
      width += 1 + random() % width;
      ASSERT_TRUE(walk.Widen(graph, width, RandomGraph::kNodes));
      std::vector<Candidate> beam;
      for (const GraphWalk::BeamNode& kept : walk.kept()) beam.push_back(kept.node);
      ASSERT_EQ(beam, ExpectedBeam(graph, width));
    }
    EXPECT_GT(width, RandomGraph::kNodes / 4);
  }
}

}  // namespace
}  // namespace lakevec
