// Tells the live rows of a plan apart by the values of some columns, through a 64-bit hash. Two of
// a query's candidates have different values and the same hash with a chance of about 2^-64.
#pragma once

#include <vector>

#include "lakevec/search/plan.h"

namespace lakevec {

// Thread-safe. The plan must outlive it.
class RowHashes {
 public:
  // The columns must not be nested.
  RowHashes(Context& context, const SearchPlan& plan, std::span<const size_t> columns);

  // `row` is a number of the plan's.
  uint64_t operator[](uint32_t row) const;

  // These two are for one column. The first returns the hashes of the live rows, but at most
  // `most`.
  std::vector<uint64_t> FindDistinct(size_t most) const;
  // The plan's parts, hiding also the rows that have another hash.
  std::vector<Part> PartsWithOnly(uint64_t hash) const;

 private:
  const SearchPlan& plan_;
  size_t width_;
  std::vector<std::shared_ptr<const ValueHashes>> hashes_;  // [part][column]. Null if none is live.
};

}  // namespace lakevec
