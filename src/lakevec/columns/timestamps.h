// Converts between wide timestamps (arrow_types.h) and Arrow's, at any depth of a column. Arrow's
// nanoseconds reach only from 1677 to 2262, so a result with a value beyond is in microseconds.
#pragma once

#include "lakevec/columns/columns.h"

namespace lakevec {

// Whether Arrow's nanoseconds can hold a value.
inline bool FitsNanoseconds(Int128 nanos) { return nanos == static_cast<int64_t>(nanos); }

bool HasWideTimestamps(const DataType& type);

// Gives each timestamp leaf of `column` the type of that leaf of `like`, and changes nothing else.
// Throws kUnsupported rather than change a value.
Column CastTimestamps(const Column& column, const std::shared_ptr<arrow::DataType>& like);
// As above, with the type of `field` as `like`. An error names the field.
Column CastTimestamps(const Column& column, const arrow::Field& field);

// Returns `type`, the result type of the engine's `column`, with the unit changed to microseconds
// in each leaf where `column` has a value outside the range of nanoseconds.
std::shared_ptr<arrow::DataType> WithUnitsFor(const std::shared_ptr<arrow::DataType>& type,
                                              const Column& column);

}  // namespace lakevec
