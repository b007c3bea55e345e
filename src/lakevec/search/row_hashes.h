// Tells the live rows of some parts apart by the values of some columns, through a 64-bit hash. Two
// of a query's candidates have different values and the same hash with a chance of about 2^-64.
#pragma once

#include <vector>

#include "lakevec/table/files/part.h"

namespace lakevec {

// Thread-safe. The parts must outlive it.
class RowHashes {
 public:
  // The columns must not be nested.
  RowHashes(Context& context, std::span<const Part> parts, std::span<const size_t> columns);

  uint64_t operator[](RowRef row) const;

  // These three are for one column. The first returns the hashes of the live rows, but at most
  // `most`.
  std::vector<uint64_t> FindDistinct(size_t most) const;
  // The parts, hiding also the rows that have another hash.
  std::vector<Part> PartsWithOnly(uint64_t hash) const;
  // For each of `hashes`, which must ascend, the live rows that have it, ascending.
  std::vector<std::vector<RowRef>> RowsWith(std::span<const uint64_t> hashes) const;

 private:
  std::span<const Part> parts_;
  size_t width_;
  std::vector<std::shared_ptr<const ValueHashes>> hashes_;  // [part][column]. Null if none is live.
};

}  // namespace lakevec
