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
  std::string index;      // The type of its index, or empty if it has none.
  bool is_array = false;  // Whether rows may have another length, and are then skipped.

  size_t row_bytes() const { return dim * sizeof(float); }
  // What users' queries are converted to.
  Field QueryField() const { return {0, name, DataType::FloatVector(static_cast<int32_t>(dim))}; }

  bool operator==(const VectorField&) const = default;
};

// Throws kInvalidArgument if the table has no column that can be searched.
void RequireSearchableColumn(const Definition& definition);

// The position of the column `name`. Throws kInvalidArgument unless it is searchable.
size_t SearchableColumn(const Definition& definition, const std::string& name);

// A searchable column as the schema alone describes it, so an ARRAY has the dimension 0.
VectorField VectorFieldAt(const Definition& definition, size_t column);

// `field` under the metric that a request names, if it names one. An index serves only its own
// metric, so another needs a search that is `exact`.
VectorField WithMetric(VectorField field, const std::optional<std::string>& metric, bool exact);

// The warning for the rows of an ARRAY column that were skipped.
std::string DescribeOtherLengths(const VectorField& field, size_t rows);

// The field to search when a request names none: the indexed column, or else the first that has a
// metric in the table's options, or else the only float vector column. Empty if none of these
// exists.
std::optional<VectorField> DefaultVectorField(const Definition& definition);

// The VECTOR field called `name`, or the default. Throws kInvalidArgument if there is no such
// field.
VectorField ResolveVectorField(const Definition& definition,
                               const std::optional<std::string>& name = std::nullopt);

}  // namespace lakevec
