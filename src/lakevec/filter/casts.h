// Conversions between SQL's types, and the type in which two meet. Both follow DuckDB, with UTC as
// the time zone. Arrow's casts round, parse and print differently, so they only widen numbers here.
#pragma once

#include <optional>

#include "lakevec/filter/expression.h"

namespace lakevec {

inline constexpr int32_t kMaxDecimalDigits = 38;

DataType TextType();
DataType DecimalType(int32_t digits, int32_t scale);  // At most kMaxDecimalDigits are kept.
DataType TimestampType(bool zoned);                   // Of microseconds.
// The DECIMAL that holds every value of an integer or DECIMAL type.
DataType AsDecimal(const DataType& exact);
// The type as SQL, for messages, whether or not it allows nulls.
std::string TypeName(DataType type);

// The type to which both convert without being asked, if there is one.
std::optional<DataType> CommonType(const DataType& a, const DataType& b);
// Whether their Datums can be compared as they are.
bool HaveLikeDatums(const DataType& a, const DataType& b);
// Whether their values have one Arrow type and one meaning.
bool HaveLikeColumns(const DataType& a, const DataType& b);

bool CanCast(const DataType& from, const DataType& to);
bool CastMayFail(const DataType& from, const DataType& to);

enum class OnBadValue { kFail, kNull };
// CanCast must hold.
Kernel CastKernel(const DataType& from, const DataType& to, OnBadValue on_bad_value);

}  // namespace lakevec
