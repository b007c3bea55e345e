// Reads INT96 timestamps in users' Parquet files. The type records neither a unit nor a time zone,
// so the unit is inferred from the file and the zone from the table. table/parquet/int96.h decodes
// the values.
#pragma once

#include "lakevec/columns/columns.h"

namespace parquet::arrow {
class FileReader;
}

namespace lakevec {

// Arrow's `schema` for `file`, with a unit for each INT96 leaf: nanoseconds if the writer's own
// schema or some value has them, and otherwise microseconds, which reach every year of SQL.
// The fields that have such leaves are marked.
std::shared_ptr<arrow::Schema> WithInt96Units(const std::shared_ptr<arrow::Schema>& schema,
                                              parquet::arrow::FileReader& file);

// Whether WithInt96Units marked this field.
bool HasInt96(const arrow::Field& field);

// Labels the INT96 leaves of `column` as UTC wherever `wanted` has a time zone, since Spark writes
// them in UTC. `given` is the column's field in the input.
Column WithInt96Zones(const Column& column, const arrow::Field& given, const DataType& wanted);

}  // namespace lakevec
