// Turns references to rows into the columns of a result, and those into an Arrow table. A caller
// may add columns of its own in between.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lakevec/table/files/part.h"

namespace lakevec {

struct ResultColumn {
  std::string name;
  bool nullable = false;
  std::shared_ptr<arrow::ChunkedArray> values;
};

// Fetches the stored `columns` of `rows` in parallel, in as many chunks as keep each of a modest
// size. All columns are cut alike.
std::vector<ResultColumn> FetchColumns(Context& context, const Definition& definition,
                                       std::span<const Part> parts, std::span<const RowRef> rows,
                                       std::span<const size_t> columns);

// A table that a thread makes of the same fields as one of its last few shares that one's schema
// object. A schema takes longer to build than a few rows, and a front end can tell by its address
// that it has converted it before.
std::shared_ptr<arrow::Table> MakeResultTable(std::vector<ResultColumn> columns, size_t rows);

}  // namespace lakevec
