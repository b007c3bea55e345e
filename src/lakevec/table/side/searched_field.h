// Decides which column a call searches, with which dimension, metric and index. The schema alone
// cannot say: a side or global index has its own, and the dimension of an ARRAY is that of its
// rows.
#pragma once

#include <optional>
#include <string>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

struct SearchedField {
  VectorField field;  // Its dimension is 0 for an ARRAY column in which no row has a vector.
  // Null unless a side index or a global index serves the column.
  std::shared_ptr<const ColumnCoverage> coverage;

  bool has_side_index() const { return coverage && !coverage->column().is_global; }
};

// The column called `name`, or by default the first of these: the one with Paimon's index, the
// first with a side index, the first with a global index, DefaultVectorField, the only searchable
// column, or kUsualVectorColumn. Empty if there is no default. Throws kInvalidArgument if `name`
// cannot be searched.
std::optional<SearchedField> FindSearchedField(
    Context& context, const VersionPtr& version, SideIndex& side,
    const std::optional<std::string>& name = std::nullopt);

// The same, but throws kInvalidArgument if there is no default.
SearchedField ResolveSearchedField(Context& context, const VersionPtr& version, SideIndex& side,
                                   const std::optional<std::string>& name);

// The commonest length of the arrays in `column`, by a sample of the largest file that has any.
size_t UsualLength(Context& context, const Version& version, size_t column);

}  // namespace lakevec
