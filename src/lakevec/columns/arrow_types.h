// How Paimon's types appear in Arrow. Each has exactly one Arrow type inside the engine.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "lakevec/format/data_type.h"

namespace lakevec {

// A timestamp of more than six digits is wide: Paimon gives it nanoseconds in any year, which
// Arrow's 64 bits cannot hold. Inside the engine it is a 128-bit decimal of seconds since 1970.
inline bool IsWideTimestamp(const DataType& type) { return type.is_timestamp() && type.size > 6; }
const std::shared_ptr<arrow::DataType>& WideTimestampType();

std::shared_ptr<arrow::DataType> ToArrowType(const DataType& type);
std::shared_ptr<arrow::Field> ToArrowField(const Field& field);

// The Arrow types that users pass in and get back. They equal the engine's, except that a wide
// timestamp is Arrow's nanosecond timestamp. timestamps.h converts the values.
std::shared_ptr<arrow::DataType> ToResultType(const DataType& type);
std::shared_ptr<arrow::Field> ToResultField(const Field& field);

// Whether `type` is Arrow's extension type for UUIDs.
bool IsUuid(const arrow::DataType& type);

// Throws kUnsupported if the field, or one inside it, holds pandas periods. They are stored as
// counts of months, days or the like, which would pass for plain integers.
void RefusePeriods(const arrow::Field& field);

// The Paimon type that holds every value of an Arrow field. Throws kUnsupported if there is none.
DataType FromArrowField(const arrow::Field& field);

}  // namespace lakevec
