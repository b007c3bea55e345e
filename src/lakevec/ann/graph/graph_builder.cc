#include "lakevec/ann/graph/graph_builder.h"

#include <algorithm>
#include <cmath>

#include "lakevec/ann/core/stray_rows.h"
#include "lakevec/ann/graph/graph_payload.h"
#include "lakevec/ann/graph/vamana.h"
#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/simd/half.h"

namespace lakevec {
namespace {

constexpr size_t kWriterBytesPerRow = 40;

// Whether binary16 is precise enough for the stored vectors. It is not if any value overflows, or
// if for over a tenth of the nodes the rounding error exceeds 1% of the distance to the first
// neighbour. That happens to tiny vectors, and to vectors far from the origin.
bool HalvesSuffice(Matrix points, Adjacency& edges) {
  const size_t dim = points.dim;
  size_t blurred = 0;
  for (size_t node = 0; node < points.rows; ++node) {
    const float* point = points.row(node);
    float error = 0;
    for (size_t j = 0; j < dim; ++j) {
      const float difference = point[j] - FromHalf(ToHalf(point[j]));
      error += difference * difference;
    }
    if (std::isinf(error)) return false;
    if (edges[node].empty()) continue;
    const float gap = SquaredL2(point, points.row(edges[node].front()), dim);
    blurred += gap > 0 && error > 1e-4F * gap ? 1 : 0;
  }
  return 10 * blurred <= points.rows;
}

}  // namespace

std::vector<uint32_t> BuildGraph(Context& context, const IndexRows& rows,
                                 const BuildOptions& options, ByteSink& sink) {
  const size_t dim = rows.dim();
  const size_t nodes = rows.count();
  context.BeginStage("training");
  const ProductQuantizer quantizer = [&] {
    const IndexRows::Sample sample = rows.DrawSample(options.pq.samples());
    return ProductQuantizer::Train(context, sample.matrix(), options.pq);
  }();

  const size_t code_bytes = quantizer.code_bytes();
  const size_t bytes =
      VamanaBytes(nodes, options.metric, options.graph) +
      nodes * (dim * sizeof(float) + code_bytes + sizeof(Candidate) + kWriterBytesPerRow);
  if (bytes > options.graph.memory_budget.value_or(bytes)) {
    Fail(Errc::kOutOfMemory,
         "building the graph needs {}, but diskann.memory-budget-bytes allows {}; raise it",
         FormatBytes(bytes), FormatBytes(*options.graph.memory_budget));
  }
  const Reservation memory(context.memory(), bytes, "building the graph");
  std::vector<float> values(nodes * dim);
  std::vector<uint32_t> ordinals;
  rows.ForEachBatch(nullptr, [&](std::span<const uint32_t> some, Matrix batch) {
    std::copy(batch.data, batch.row(batch.rows), values.data() + ordinals.size() * dim);
    ordinals.insert(ordinals.end(), some.begin(), some.end());
  });
  const Matrix points{values.data(), nodes, dim};
  Vamana graph = BuildVamana(context, options.metric, points, options.graph);

  GraphHeader header{options.metric, dim, nodes, 0, options.graph};
  header.options.halves = header.options.halves && HalvesSuffice(points, graph.edges);
  header.options.interleaved = header.options.interleaved && header.CanInterleave();

  // From here on, nodes are numbered by their position in the breadth-first order.
  context.BeginStage("encoding", nodes);
  std::vector<uint32_t> node_of(nodes);
  for (uint32_t node = 0; node < nodes; ++node) node_of[graph.order[node]] = node;
  const auto neighbors = [&](uint32_t node) { return graph.edges[graph.order[node]]; };
  const auto vector = [&](uint32_t node) { return points.row(graph.order[node]); };
  std::vector<int64_t> ids(nodes);
  std::vector<uint8_t> codes(nodes * code_bytes);
  std::vector<Candidate> errors(nodes);
  context.ParallelRanges(nodes, 128, [&](size_t begin, size_t end) {
    std::vector<float> gathered;
    for (size_t node = begin; node < end; ++node) {
      ids[node] = ordinals[graph.order[node]];
      for (uint32_t& neighbor : neighbors(node)) neighbor = node_of[neighbor];
      std::ranges::sort(neighbors(node));
      gathered.insert(gathered.end(), vector(node), vector(node) + dim);
    }
    quantizer.Encode({gathered.data(), end - begin, dim}, &codes[begin * code_bytes]);
    std::vector<float> decoded(dim);
    for (size_t node = begin; node < end; ++node) {
      quantizer.Decode(&codes[node * code_bytes], 1, decoded.data());
      errors[node] = {SquaredL2(vector(node), decoded.data(), dim), ordinals[graph.order[node]]};
    }
    context.Advance(end - begin);
  });
  WriteGraph(context, {header, quantizer, ids, codes, neighbors, vector}, sink);
  return FindStrayRows(std::move(errors));
}

}  // namespace lakevec
