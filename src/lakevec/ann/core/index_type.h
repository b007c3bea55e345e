// Paimon's five types of vector index, the signature that opens their payloads, and the options for
// building them.
//
// To add an index type:
// 1. Append it to IndexType, and its name and magic number to the tables in index_type.cc. Put its
//    settings in BuildOptions, and list it in HasCoarseCodes if its distances are rough.
// 2. For a new IVF encoding, subclass IvfModel (ivf/ivf_model.h), and add it to ReadModel in
//    ivf/ivf_payload.cc and MakeModel in ivf/ivf_builder.cc. Searching, calibration and the frame
//    of the file are shared.
// 3. For any other structure, subclass Index (index.h), write a builder that reads IndexRows and
//    starts its file with PayloadSignature, and add a branch to both OpenIndex and
//    IndexBuilder::Write. Give it a formula in stopping_rule.cc; calibration works through
//    Index::Trace. Review each comparison with kDiskAnn in ann/, table/ and search/, since they
//    treat every other type as IVF.
// 4. List and parse its options in table/schema/index_options.cc, and add its name to the Spark
//    connector's list in SearchCall.scala.
// 5. Add it to kVariants in index_test.cc, and to docs/indexes.md.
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

// Every payload starts with eight bytes: the magic number of its type, and the format's version.
// Reading throws kCorrupt for an unknown magic number, and kUnsupported for an unknown version.
std::string PayloadSignature(IndexType type);
IndexType ReadPayloadSignature(ByteReader& in);

// Checks a field of a payload. Throws kCorrupt, naming `field`, unless `found` equals `expected`.
void ExpectField(std::string_view field, uint64_t found, uint64_t expected);

// Reads `count` floats of a model. Throws kCorrupt unless all are finite.
std::vector<float> ReadFiniteFloats(ByteReader& in, size_t count);

// Whether the type's distances are so rough that many more than k candidates must be reranked.
inline bool HasCoarseCodes(IndexType type) {
  return type == IndexType::kIvfPq || type == IndexType::kIvfRq;
}

// Below this many vectors, clustering saves no time: an IVF payload gets one list, and no payload
// is calibrated.
inline constexpr size_t kMinRowsForModel = 1024;
// By default an IVF index has this many lists for each unit of the square root of its rows. More
// would scan fewer rows, but ranking their centroids and building them would cost as much.
inline constexpr double kListsPerRoot = 3;

// Product quantization, for ivf-pq and diskann.
struct PqOptions {
  // The number of subvectors (m), at most the dimension. For ivf-pq it must divide the dimension,
  // and be even if `bits` is 4.
  size_t chunks = 1;
  size_t bits = 8;  // Per chunk: 4 or 8.
  size_t samples_per_codeword = 64;
  bool rotate = false;  // OPQ, for ivf-pq only.

  // The number of rows to train on. With 4 bits training is cheap, so it samples as if there were
  // 64 codewords rather than 16.
  size_t samples() const { return samples_per_codeword * (bits == 4 ? 64 : 256); }
};

struct GraphOptions {
  size_t max_degree = 64;
  size_t build_width = 100;  // The beam width while building. At least max_degree.
  float alpha = 1.2F;
  uint64_t seed = 42;
  // Whether to store vectors as binary16, and beside their neighbour lists. The builder turns
  // `halves` off if it would lose too much precision, and `interleaved` if a node would not fit a
  // page.
  bool halves = true;
  bool interleaved = false;
  // A limit in bytes for the build, in addition to the process's memory limit.
  std::optional<size_t> memory_budget;
};

struct BuildOptions {
  IndexType type = IndexType::kIvfSq;
  Metric metric = Metric::kL2;
  // The number of IVF lists, or zero to choose it from the row count. It is lowered if the lists
  // would be nearly empty.
  size_t lists = 0;
  size_t expected_rows = 0;  // If not zero, replaces the row count in that choice.
  size_t samples_per_list = 96;
  double sample_ratio = 1;  // The largest share of the rows to train on.
  size_t rq_bits = 4;
  PqOptions pq;
  GraphOptions graph;
};

}  // namespace lakevec
