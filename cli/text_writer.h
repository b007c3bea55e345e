// Rows as a readable table, as CSV or as JSON.
#pragma once

#include <optional>

#include "lakevec/engine/support.h"
#include "output.h"

namespace lakevec::cli {

// To fit `width`, long values are cut, and then columns are left out.
void WriteTable(const arrow::Schema& schema, const NextBatch& next, std::optional<size_t> width,
                ByteSink& sink);

// With both flags off, lakevec reads the file back to the same values.
struct CsvDialect {
  char delimiter = ',';
  bool for_spreadsheet = false;  // No text can become a formula.
  bool for_terminal = false;     // Control characters are spelled out.
};

void WriteCsv(const arrow::Schema& schema, const NextBatch& next, CsvDialect dialect,
              ByteSink& sink);

// Writes one object on each line. With `as_array`, the objects form one JSON array.
void WriteJson(const arrow::Schema& schema, const NextBatch& next, bool as_array, ByteSink& sink);

}  // namespace lakevec::cli
