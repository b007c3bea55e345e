// Recovers a pandas index from Arrow data. A named level is an ordinary column, and an unnamed one
// is a column called __index_level_0__ or the like. A RangeIndex has no column at all: its name,
// start, stop and step are in the schema's metadata.
#pragma once

#include <optional>
#include <string>

#include "lakevec/ingest/rows/input_slice.h"

namespace lakevec {

std::string UnnamedLevelName(size_t level);

// Recovers the index of one input, from its slices in their order.
class PandasIndex {
 public:
  // `rows` is the length of the input, if that is known.
  explicit PandasIndex(std::optional<int64_t> rows = std::nullopt) : rows_(rows) {}

  // Makes a named RangeIndex a column, and moves the unnamed levels to the slice's labels. Gathers
  // the numbered columns of a matrix into one column of vectors.
  void Recover(InputSlice& slice);

  // Arrow keeps the metadata when a table is filtered or sliced, and the range then belongs to
  // other rows. Call this at the input's end: it throws if such a range was used.
  void Verify() const;

 private:
  struct Range {
    std::string name;  // Empty if it has none.
    int64_t start = 0;
    int64_t step = 1;
    int64_t length = 0;
  };

  void ReadMetadata(std::string metadata);
  void AddRange(InputSlice& slice);
  void GatherMatrix(InputSlice& slice) const;

  std::optional<int64_t> rows_;
  std::string metadata_;  // Of the current frame. A stream may hold several, one after another.
  std::vector<std::string> index_columns_;
  std::optional<Range> range_;
  int64_t position_ = 0;  // The rows of `range_` that have been used.
  // An earlier frame ended before its range did.
  bool range_misfits_ = false;
  std::shared_ptr<bool> range_used_ = std::make_shared<bool>(false);
};

}  // namespace lakevec
