// Builds an IVF payload in a few sequential passes: sample and train, assign, encode, calibrate.
// It holds the training sample and about 20 bytes for each row, never all of the vectors.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lakevec/ann/calibration.h"
#include "lakevec/ann/ivf_index.h"
#include "lakevec/ann/vector_reader.h"

namespace lakevec {

// With fewer vectors a model saves no time, so the payload is a single ivf-flat list.
inline constexpr size_t kMinRowsForModel = 1024;

struct IvfOptions {
  IndexType type = IndexType::kIvfSq;
  Metric metric = Metric::kL2;
  size_t lists = 0;  // Zero chooses by size. Lowered if the lists would be nearly empty.
};

// An earlier index over many of the same rows. Its centroids are kept, and its rows stay in their
// lists, unless the rows have outgrown it or drifted away from it.
struct Predecessor {
  static constexpr uint32_t kGone = std::numeric_limits<uint32_t>::max();

  const IvfIndex* index;
  ModelFit baseline;
  std::vector<uint32_t> new_ordinals;  // By old ordinal; kGone for a row that is left behind.
};

// `context` and `reader` must outlive it.
class IvfBuilder {
 public:
  // Finds the rows that can be indexed: those with a vector of usable elements.
  IvfBuilder(Context& context, const VectorReader& reader, IvfOptions options);

  uint64_t rows() const { return usable_.count(); }

  // Writes the payload, without finishing `sink`. With no rows it is empty, as Java's is.
  void Write(const Predecessor* predecessor, ByteSink& sink);

  // Measures the payload that was written.
  Calibration Measure(const IvfIndex& written);

 private:
  using BatchVisit = std::function<void(std::span<const uint32_t> ordinals, Matrix vectors)>;

  size_t ChooseListCount() const;
  std::vector<uint32_t> Draw(size_t count) const;
  std::vector<float> Fetch(std::span<const uint32_t> ordinals) const;
  // One pass over the usable rows that `wanted` accepts, as copies that are normalized for cosine.
  void ForEachBatch(const std::function<bool(uint32_t)>& wanted, const BatchVisit& visit) const;

  bool Inherit(const Predecessor& predecessor);
  void Train();
  std::vector<Candidate> Assign();
  void IsolateOutliers(std::vector<Candidate> assigned);

  ModelFit MeasureLists();
  void WriteLists(const Grouping& lists, size_t begin, size_t end, ByteSink& sink) const;

  static constexpr uint32_t kUnassigned = std::numeric_limits<uint32_t>::max();

  Context& context_;
  const VectorReader& reader_;
  IvfOptions options_;
  Reservation row_memory_;
  Bitmap usable_;
  IvfModel model_;
  ModelFit baseline_;
  std::vector<uint32_t> list_of_;   // By ordinal.
  std::vector<uint32_t> held_out_;  // Ordinals of the calibration queries.
};

}  // namespace lakevec
