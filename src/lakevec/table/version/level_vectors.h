// Feeds the vectors of one level, or of any other files, to an index build. Rows are numbered by
// ordinal: their position when the level's source files are laid end to end. A hidden row keeps its
// ordinal, but has no vector.
#pragma once

#include <span>
#include <vector>

#include "lakevec/ann/core/vector_reader.h"
#include "lakevec/table/files/lsm_tree.h"
#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/version/index_coverage.h"

namespace lakevec {

class LevelVectors final : public VectorReader {
 public:
  // Throws kInvalidArgument if the sources have no rows. `tree` must outlive the reader.
  LevelVectors(const VectorField& field, const LsmTree& tree, const IndexSources& sources);

  size_t dim() const override { return dim_; }
  uint32_t ordinals() const override { return starts_.back(); }
  void Read(Context& context, const Visit& visit) const override;

  // The rows of an ARRAY column that the last Read skipped for their length.
  size_t rows_of_other_lengths() const { return other_lengths_; }

  // These convert between ordinals and rows of the tree.
  RowRef RowOf(uint32_t ordinal) const;
  uint32_t OrdinalOf(RowRef row) const { return first_ordinals_[row.source] + row.position; }

 private:
  const LsmTree& tree_;
  std::vector<uint32_t> parts_;
  size_t column_;
  size_t dim_;
  bool is_array_;
  mutable size_t other_lengths_ = 0;
  std::vector<uint32_t> starts_ = {0};    // The first ordinal of each of `parts_`, then the total.
  std::vector<uint32_t> first_ordinals_;  // The same, indexed by part of the tree.
};

}  // namespace lakevec
