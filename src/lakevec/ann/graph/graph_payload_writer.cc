#include <algorithm>
#include <numeric>
#include <utility>

#include "lakevec/ann/graph/graph_layout.h"
#include "lakevec/ann/graph/graph_payload.h"
#include "lakevec/simd/half.h"

namespace lakevec {
namespace {

using namespace graph_layout;

std::string EncodeCodebook(const ProductQuantizer& quantizer) {
  std::string out(
      AsBytes<uint32_t>(CodebookPrefix(quantizer.dim(), quantizer.chunks(), quantizer.bits())));
  out += AsBytes<uint32_t>(quantizer.borders());
  return out += AsBytes<float>(quantizer.codebook());
}

std::string EncodeIds(std::span<const int64_t> ids) {
  const auto [least, greatest] = std::ranges::minmax(ids);
  const size_t id_bits =
      std::bit_width(static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least));
  const uint64_t base = id_bits == 64 ? 0 : least;
  std::string out;
  PutAllLittle<uint32_t, uint32_t, uint64_t>(out, id_bits == 64 ? kRawIds : kPackedIds, id_bits,
                                             ids.size(), base);
  out.resize(kIdPrefixBytes);
  __uint128_t buffer = 0;
  size_t buffered = 0;
  for (const int64_t id : ids) {
    buffer |= __uint128_t{static_cast<uint64_t>(id) - base} << buffered;
    for (buffered += id_bits; buffered >= 8; buffered -= 8, buffer >>= 8) {
      out += static_cast<char>(buffer);
    }
  }
  if (buffered > 0) out += static_cast<char>(buffer);
  return out;
}

std::string EncodeIdOrder(std::span<const int64_t> ids) {
  std::vector<uint32_t> nodes(ids.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::ranges::stable_sort(nodes, {}, [&](uint32_t node) { return ids[node]; });
  return std::string(AsBytes<uint32_t>(nodes));
}

// Encodes a neighbour list into `out`. Returns true if it used raw u32 values rather than varints.
bool EncodeNeighbors(std::span<const uint32_t> neighbors, std::string& out) {
  out.clear();
  uint32_t last = 0;
  for (const uint32_t neighbor : neighbors)
    PutVarint(out, neighbor - std::exchange(last, neighbor));
  if (neighbors.empty() || out.size() < neighbors.size_bytes()) return false;
  out = AsBytes(neighbors);
  return true;
}

class GraphWriter {
 public:
  GraphWriter(Context& context, const GraphContents& graph, ByteSink& sink)
      : context_(context), graph_(graph), header_(graph.header), sink_(sink) {}

  void Write() {
    const std::string codebook = EncodeCodebook(graph_.quantizer);
    const std::string ids = EncodeIds(graph_.ids);
    const std::string order = EncodeIdOrder(graph_.ids);
    const std::string locators = PlaceRecords();
    const std::array<std::string_view, kPages> held = {codebook, ids, AsBytes(graph_.codes), order,
                                                       locators};
    std::array<uint64_t, kSections> sizes{};
    std::ranges::transform(held, sizes.begin(), &std::string_view::size);
    sizes[kPages] = pages_ * kPageBytes;
    sizes[kVectors] = header_.options.interleaved ? 0 : header_.nodes * header_.vector_bytes();
    const auto offsets = Offsets(sizes);

    Append(EncodeHeader(offsets, sizes));
    PadTo(offsets[kCodebook]);
    for (const std::string_view section : held) Append(section);
    for (uint32_t node = 0; node < header_.nodes; ++node) {
      context_.Check();
      PadTo(offsets[kPages] + starts_[node]);
      if (header_.options.interleaved) AppendVector(node);
      EncodeNeighbors(graph_.neighbors(node), record_);
      Append(record_);
    }
    PadTo(offsets[kVectors]);
    for (uint32_t node = 0; sizes[kVectors] > 0 && node < header_.nodes; ++node) {
      context_.Check();
      AppendVector(node);
    }
  }

 private:
  // Decides where each node's record lies, filling `starts_` and `pages_`. Returns the locator
  // section.
  std::string PlaceRecords() {
    const size_t before = header_.options.interleaved ? header_.vector_bytes() : 0;
    std::string bases;
    std::string distances;
    std::string degrees;
    uint64_t end = 0;
    uint64_t base = 0;
    for (uint32_t node = 0; node < header_.nodes; ++node) {
      const std::span<const uint32_t> neighbors = graph_.neighbors(node);
      const bool raw = EncodeNeighbors(neighbors, record_);
      // Even an empty list must start inside its page.
      if (end % kPageBytes + before + std::max<size_t>(record_.size(), 1) > kPageBytes) {
        end = RoundUp(end, kPageBytes);
      }
      starts_.push_back(end);
      pages_ = end / kPageBytes + 1;
      if (node % kLocatorBlock == 0) PutLittle(bases, base = end + before);
      PutLittle<uint16_t>(distances, end + before - base);
      PutLittle<uint16_t>(degrees, neighbors.size() | (raw ? kRawNeighbors : 0));
      end += before + record_.size();
    }
    return bases + distances + degrees;
  }

  std::string EncodeHeader(const std::array<uint64_t, kSections + 1>& offsets,
                           const std::array<uint64_t, kSections>& sizes) const {
    const GraphOptions& options = header_.options;
    std::string out = PayloadSignature(IndexType::kDiskAnn);
    PutAllLittle(out, kHeaderBytes, options.interleaved ? kInterleavedFlags : kCompactFlags);
    PutAllLittle<uint32_t, Metric, uint64_t>(out, header_.dim, header_.metric, header_.nodes,
                                             header_.entry);
    PutAllLittle<uint32_t, uint32_t>(out, options.max_degree, options.build_width, options.alpha,
                                     options.seed);
    PutAllLittle<uint32_t, uint32_t>(out, graph_.quantizer.chunks(), graph_.quantizer.bits(),
                                     kPageBytes, kLocatorBytes, kLocatorEncoding,
                                     options.halves ? kHalfVectors : kFloatVectors);
    PutAllLittle<uint32_t, uint32_t>(out, header_.vector_bytes(), kSections, offsets[kSections]);
    for (size_t i = 0; i < kSections; ++i) PutAllLittle(out, offsets[i], sizes[i]);
    return out;
  }

  void AppendVector(uint32_t node) {
    const std::span vector(graph_.vector(node), header_.dim);
    if (!header_.options.halves) return Append(AsBytes(vector));
    halves_.resize(vector.size());
    std::ranges::transform(vector, halves_.begin(), ToHalf);
    Append(AsBytes<uint16_t>(halves_));
  }

  void Append(std::string_view bytes) {
    sink_.Append(bytes);
    written_ += bytes.size();
  }

  void PadTo(uint64_t offset) { Append(std::string(offset - written_, '\0')); }

  Context& context_;
  const GraphContents& graph_;
  const GraphHeader& header_;
  ByteSink& sink_;
  std::vector<uint64_t> starts_;  // The offset of each node's record within the pages.
  size_t pages_ = 0;
  uint64_t written_ = 0;
  std::string record_;
  std::vector<uint16_t> halves_;
};

}  // namespace

void WriteGraph(Context& context, const GraphContents& graph, ByteSink& sink) {
  GraphWriter(context, graph, sink).Write();
}

}  // namespace lakevec
