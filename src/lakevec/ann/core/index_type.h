// Paimon's five types of vector index, and how one is to be built.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/bytes.h"

namespace lakevec {

enum class IndexType { kIvfFlat, kIvfSq, kIvfPq, kIvfRq, kDiskAnn };

std::string_view IndexTypeName(IndexType type);
std::vector<std::string> IndexTypeNames();
std::optional<IndexType> FindIndexType(std::string_view name);

// Every payload starts with the magic number of its type, and the format's version.
std::string PayloadSignature(IndexType type);
IndexType ReadPayloadSignature(ByteReader& in);

// Throws kCorrupt, naming `field`, unless a payload has the expected value there.
void ExpectField(std::string_view field, uint64_t found, uint64_t expected);

// Whether its distances are rough enough to need a long shortlist.
inline bool HasCoarseCodes(IndexType type) {
  return type == IndexType::kIvfPq || type == IndexType::kIvfRq;
}

// With fewer vectors a model saves no time. An IVF payload is then one list, and not calibrated.
inline constexpr size_t kMinRowsForModel = 1024;

// For ivf-pq and diskann.
struct PqOptions {
  size_t chunks = 1;  // At most the dimension. For ivf-pq a divisor of it, and with 4 bits even.
  size_t bits = 8;    // Or 4.
  size_t samples_per_codeword = 64;
  bool rotate = false;  // OPQ, for ivf-pq only.

  // Few codewords have narrow chunks, so more rows cost them little.
  size_t samples() const { return samples_per_codeword * (bits == 4 ? 64 : 256); }
};

struct GraphOptions {
  size_t max_degree = 64;
  size_t build_width = 100;  // At least max_degree.
  float alpha = 1.2F;
  uint64_t seed = 42;
  // Each of these two is a wish, granted if the vectors allow it.
  bool halves = true;
  bool interleaved = false;
  std::optional<size_t> memory_budget;  // Bytes, beside the process's own limit.
};

struct BuildOptions {
  IndexType type = IndexType::kIvfSq;
  Metric metric = Metric::kL2;
  size_t lists = 0;          // Zero chooses by size. Lowered if the lists would be nearly empty.
  size_t expected_rows = 0;  // The size to choose by, if not zero.
  size_t samples_per_list = 128;
  double sample_ratio = 1;  // The largest share of the rows to train on.
  size_t rq_bits = 4;
  PqOptions pq;
  GraphOptions graph;
};

}  // namespace lakevec
