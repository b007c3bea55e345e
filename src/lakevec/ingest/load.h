// Adapts Inputs to what the table and search layers take: batches to write, keys to look up, and
// query vectors. Columns are matched by name and converted without loss.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/table/write/write.h"

namespace lakevec {

// Which of the table's columns the input must have.
enum class Supplies {
  kWholeRows,  // Every column, unless the merge engine is one that fills in from older rows.
  // Like kWholeRows, for a new table. With no old values to erase, a JSON row may omit its nulls.
  kFirstRows,
  kRowsWithGaps,  // Columns that are left out are null.
  kSomeColumns,   // The key, and any others.
  kKeys,          // The key. Other columns are ignored.
  kTypedKeys,     // Like kKeys, for the text that TypedKeys makes.
};

// The inputs are read only when the result is called.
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
