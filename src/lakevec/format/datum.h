// Datum holds one value of a column type that is not nested, such as a key, a partition value or a
// bound in statistics. It does not record its type or own its text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "lakevec/format/data_type.h"

namespace lakevec {

__extension__ using Int128 = __int128;

inline constexpr int64_t kNanosPerMilli = 1'000'000;
inline constexpr int64_t kNanosPerSecond = 1000 * kNanosPerMilli;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

// Each type has one alternative, so two values of a type compare as they should (NaN apart), and
// null comes first:
//   int64_t      BOOLEAN, the integers, DATE (days), TIME (milliseconds)
//   double       FLOAT, DOUBLE
//   Int128       DECIMAL (unscaled), timestamps (nanoseconds since 1970)
//   string_view  text and bytes, which must outlive the Datum
using Datum = std::variant<std::monostate, int64_t, double, Int128, std::string_view>;

inline bool IsNull(const Datum& value) { return value.index() == 0; }

// Returns -1, 0 or 1 in Java's order: the variant's own, but with -0.0 before 0.0 and NaN last.
int Compare(const Datum& a, const Datum& b);

// Values that SQL takes to be equal have equal hashes, as do nulls. Two integers never share one.
uint64_t HashDatum(const Datum& value);
// The hash of a row of values, from that of its last value and that of those before, or 0.
uint64_t CombineHashes(uint64_t earlier, uint64_t last);

// Appends bytes that sort, as unsigned bytes, in the order of Compare. `value` must not be null.
// Text and bytes get a terminator unless `last` says that no column of the key follows.
void AppendSortKey(const Datum& value, bool last, std::string& out);

// As SQL would print it: 2024-01-31, 12.50, true. Bytes are hexadecimal.
std::string FormatDatum(const DataType& type, const Datum& value);

Int128 PowerOfTen(int exponent);
Int128 FloorDiv(Int128 value, Int128 divisor);

}  // namespace lakevec
