// The interface through which an index build reads its vectors, in the order of their ordinals,
// without knowing what stores them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "lakevec/base/context.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

class VectorReader {
 public:
  // rows[i] has ordinal first + i. It is null if the row has no vector or is deleted; such a row
  // keeps its ordinal. The addresses are valid during the call.
  using Visit = std::function<void(uint32_t first, std::span<const RawVector> rows)>;

  virtual ~VectorReader() = default;

  virtual size_t dim() const = 0;
  // The number of rows, including those without a vector.
  virtual uint32_t ordinals() const = 0;

  // One pass over all rows, a few megabytes at a time. A build makes several passes, so that it
  // never has to hold all of the vectors.
  virtual void Read(Context& context, const Visit& visit) const = 0;
};

}  // namespace lakevec
