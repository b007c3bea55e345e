// The leaves of a column are the arrays at the bottom of its lists, maps and structs, or the column
// itself if it is not nested. They are numbered depth first, as Parquet numbers its columns.
#pragma once

#include <functional>

#include "lakevec/columns/columns.h"

namespace lakevec {

// Returns a list, map or struct type of the same kind as `nested`, with `fields` as its children.
std::shared_ptr<arrow::DataType> WithFields(const arrow::DataType& nested,
                                            const arrow::FieldVector& fields);

arrow::DataTypeVector LeafTypes(const std::shared_ptr<arrow::DataType>& type);
std::shared_ptr<arrow::DataType> WithLeafTypes(const std::shared_ptr<arrow::DataType>& type,
                                               const arrow::DataTypeVector& leaves);

// The column with map(leaf, number) in place of each leaf. A new leaf may have any type, but must
// have the length of the old one. The leaves of a slice hold only that slice's values.
Column MapLeaves(const Column& column, const std::function<Column(const Column&, size_t)>& map);

}  // namespace lakevec
