// Users' data into the forms that the table and search layers take. Columns are matched by name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/input.h"
#include "lakevec/table/write/write.h"

namespace lakevec {

enum class Supplies {
  kWholeRows,     // Every column, unless the merge engine is one that fills in from older rows.
  kFirstRows,     // The same, but as nothing can be lost, a JSON row may leave out its nulls.
  kRowsWithGaps,  // Columns that are left out are null.
  kSomeColumns,   // The key, and any others.
  kKeys,          // Other columns are passed over.
  kTypedKeys,     // The same, as text to be parsed.
};

BatchSource ToBatches(std::vector<Input> inputs, Supplies supplies);

// Keys from a command line. The parts of a compound key are separated by commas.
Input TypedKeys(const Definition& definition, const std::vector<std::string>& keys);

// The rows of the keys that exist, in the order of the keys.
std::shared_ptr<arrow::Table> GetRows(Context& context, const Version& version,
                                      const BatchSource& keys,
                                      const std::optional<std::vector<std::string>>& columns);

// Row-major queries, from the column named like the table's, or else the only one of vectors.
std::vector<float> ReadQueries(Context& context, Field field, const std::vector<Input>& inputs);

}  // namespace lakevec
