// INT96 timestamps in users' Parquet files, which tell neither their unit nor whether they are
// instants (table/int96.h).
#pragma once

#include "lakevec/table/columns/columns.h"

namespace parquet::arrow {
class FileReader;
}

namespace lakevec {

// Arrow's `schema` for `file`, with a unit for each INT96 leaf: nanoseconds if the writer's own
// schema or some value has them, and otherwise microseconds, which reach every year of SQL.
// The fields that have such leaves are marked.
std::shared_ptr<arrow::Schema> WithInt96Units(const std::shared_ptr<arrow::Schema>& schema,
                                              parquet::arrow::FileReader& file);

bool HasInt96(const arrow::Field& field);

// `column` is of the field `given`, and is to be stored as `wanted`. Where that has a time zone,
// an INT96 timestamp is in UTC, as Spark writes it.
Column WithInt96Zones(const Column& column, const arrow::Field& given, const DataType& wanted);

}  // namespace lakevec
