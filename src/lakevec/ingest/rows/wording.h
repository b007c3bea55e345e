// Describes a user's types and values for messages. Arrow's own descriptions name layouts, such as
// large_string or dictionary<values=...>, which the user never chose.
#pragma once

#include <string>

#include "lakevec/columns/columns.h"

namespace lakevec {

// Such as "int64", "string" or "a list of float32".
std::string TypeInWords(const arrow::DataType& type);

// Such as 2.5, [1, 2] or {a: 1}. A long value is cut short.
std::string ValueInWords(const Column& column, int64_t row);

}  // namespace lakevec
