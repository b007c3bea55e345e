// A join's left columns keep the user's own Arrow types, such as categories, views or float16. This
// gives a column the type that a table would, wherever an output format cannot take it as it is.
#pragma once

#include <string_view>

#include "output.h"

namespace lakevec::cli {

struct PlainRows {
  std::shared_ptr<arrow::Schema> schema;
  NextBatch next;
};

// `format` is a value of --format. No value changes: `next` throws for one that would.
PlainRows ToPlainRows(std::string_view format, const arrow::Schema& schema, NextBatch next);

}  // namespace lakevec::cli
