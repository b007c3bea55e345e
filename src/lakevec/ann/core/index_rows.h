// The rows that go into an index: those with a vector of usable elements, normalized for cosine.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/ann/core/vector_reader.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/work_array.h"

namespace lakevec {

// `context` and `reader` must outlive it.
class IndexRows {
 public:
  using Wanted = std::function<bool(uint32_t ordinal)>;
  using BatchVisit = std::function<void(std::span<const uint32_t> ordinals, Matrix vectors)>;

  struct Sample {
    std::vector<uint32_t> ordinals;
    WorkArray<float> values;
    size_t dim;

    Matrix matrix() const { return {values.data(), ordinals.size(), dim}; }
  };

  IndexRows(Context& context, const VectorReader& reader, const BuildOptions& options);

  const VectorReader& reader() const { return reader_; }
  size_t dim() const { return reader_.dim(); }
  size_t count() const { return usable_.count(); }
  bool Has(uint32_t ordinal) const { return usable_.Test(ordinal); }

  // The rows that calibration uses as queries, and that are therefore in no sample. None if there
  // are too few for a model.
  std::span<const uint32_t> held_out() const { return held_out_; }

  // In a random order, the same each time. It has `wanted` rows if the options and the memory
  // limit allow, and otherwise at least `needed`, if there are that many.
  Sample DrawSample(size_t wanted, size_t needed = 1) const;

  std::vector<float> Fetch(std::span<const uint32_t> ordinals) const;
  // One pass over the rows that `wanted` accepts, or over all if it is null.
  void ForEachBatch(const Wanted& wanted, const BatchVisit& visit) const;

 private:
  std::vector<uint32_t> Draw(size_t count) const;
  void FetchInto(std::span<const uint32_t> ordinals, float* out) const;
  void Copy(RawVector row, float* out) const;

  Context& context_;
  const VectorReader& reader_;
  Metric metric_;
  double sample_ratio_;
  Bitmap usable_;
  std::vector<uint32_t> held_out_;
};

}  // namespace lakevec
