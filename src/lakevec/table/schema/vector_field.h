// The vector column that a request searches. A table can have several, so nothing below the request
// may assume which is meant: it is resolved once, here, and passed on.
#pragma once

#include <optional>
#include <string>

#include "lakevec/table/schema/definition.h"

namespace lakevec {

struct VectorField {
  size_t column = 0;  // Its position in Definition::stored.
  std::string name;
  size_t dim = 0;
  Metric metric = Metric::kCosine;
  bool indexed = false;  // Whether the table's payloads are over this column.

  size_t row_bytes() const { return dim * sizeof(float); }
};

// The field to search when a request names none: the indexed column, or else the first that has a
// metric in the table's options, or else the only float vector column. Empty if none of these
// exists.
std::optional<VectorField> DefaultVectorField(const Definition& definition);

// The field called `name`, or the default. Throws kInvalidArgument if there is no such field.
VectorField ResolveVectorField(const Definition& definition,
                               const std::optional<std::string>& name = std::nullopt);

}  // namespace lakevec
