// Reads and writes Paimon's diskann payload, version 1. After a header page come seven sections:
//
//   codebook | ids | codes | nodes by id | locators | pages of neighbours | vectors
//
// Apart from the codebook and "nodes by id", each is in the order of the nodes. A node's *locator*
// gives its degree and the offset of its neighbour list. The list is ascending, stored as varint
// gaps or, if that is no shorter, as u32 values, and never crosses the end of a page. The
// interleaved layout puts each vector just before its neighbour list, and leaves the last section
// empty.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/ann/train/product_quantizer.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

inline constexpr size_t kMaxGraphDimension = 1024;
inline constexpr size_t kMaxGraphDegree = 1023;

struct GraphHeader {
  Metric metric = Metric::kL2;
  size_t dim = 0;
  size_t nodes = 0;
  uint32_t entry = 0;
  GraphOptions options;  // What the build used, which may differ from what was asked.

  size_t vector_bytes() const { return dim * (options.halves ? 2 : 4); }
  // Whether a page can hold a vector together with a neighbour list of the maximum degree.
  bool CanInterleave() const;
};

struct GraphContents {
  GraphHeader header;
  const ProductQuantizer& quantizer;
  std::span<const int64_t> ids;
  std::span<const uint8_t> codes;
  std::function<std::span<const uint32_t>(uint32_t node)> neighbors;  // Ascending.
  std::function<const float*(uint32_t node)> vector;
};

void WriteGraph(Context& context, const GraphContents& graph, ByteSink& sink);

// An open payload. It holds the codes and locators; neighbours and vectors are ranged reads.
// Thread-safe.
class GraphPayload {
 public:
  explicit GraphPayload(std::shared_ptr<const ByteSource> source);

  const std::string& name() const { return source_->name(); }
  const ByteSource& source() const { return *source_; }
  const GraphHeader& header() const { return header_; }
  const ProductQuantizer& quantizer() const { return *quantizer_; }
  const uint8_t* codes() const { return reinterpret_cast<const uint8_t*>(codes_.bytes.data()); }
  size_t MemoryBytes() const;

  std::vector<int64_t> ReadIds() const;
  // `out` has room for the maximum degree. Returns the part that was filled.
  std::span<uint32_t> ReadNeighbors(uint32_t node, uint32_t* out) const;
  Blob ReadVector(uint32_t node) const;
  // Converts the result of ReadVector to `dim` floats.
  void DecodeVector(const Blob& stored, float* out) const;

 private:
  struct Locator {
    uint64_t offset;  // Within the pages.
    size_t degree;
    bool raw;
  };

  void ReadHead();
  void ReadCodebook(ByteRange section, size_t chunks, size_t bits);
  Locator Locate(uint32_t node) const;
  [[noreturn]] void FailNode(uint32_t node) const;

  std::shared_ptr<const ByteSource> source_;
  GraphHeader header_;
  std::optional<ProductQuantizer> quantizer_;
  ByteRange ids_;
  Blob codes_;
  Blob locators_;
  ByteRange pages_;
  ByteRange vectors_;
};

}  // namespace lakevec
