// A builder's view of the rows to index. It skips rows whose vector is missing or unusable (see
// FindUnusableElement), normalizes for cosine, and draws the training and calibration samples. It
// keeps no vectors, so each method that returns some makes a pass over the reader.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/ann/core/vector_reader.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/work_array.h"

namespace lakevec {

// `context` and `reader` must outlive this object.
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

  // The ordinals that calibration uses as queries, which DrawSample therefore leaves out. Empty
  // below kMinRowsForModel rows.
  std::span<const uint32_t> held_out() const { return held_out_; }

  // Draws a training sample, in a random order that is the same on each call. It has `wanted` rows
  // unless the sample ratio or the memory limit allows fewer, but at least `needed` if that many
  // exist.
  Sample DrawSample(size_t wanted, size_t needed = 1) const;

  // These two return the same vectors. The first is for many, and charges them to the budget.
  Sample FetchSample(std::vector<uint32_t> ordinals) const;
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
