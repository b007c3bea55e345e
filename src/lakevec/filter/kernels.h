// The two ways in which a Kernel is made: from one of Arrow's compute functions, or value by value
// where Arrow has none with SQL's meaning.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "lakevec/filter/expression.h"

namespace arrow::compute {
class FunctionOptions;
}

namespace lakevec {

using ArrowOptions = std::shared_ptr<const arrow::compute::FunctionOptions>;

// Calls one of Arrow's functions. Throws kInvalidArgument if it refuses a value.
Column CallArrow(const std::string& function, const Columns& arguments,
                 const ArrowOptions& options = nullptr);
// Arrow's cast, which throws kInvalidArgument if a value does not fit.
Column CastExactly(const Column& column, const std::shared_ptr<arrow::DataType>& type);

// The function's result is cast to `type`.
Kernel ArrowKernel(std::string function, const DataType& type, ArrowOptions options = nullptr);

// Maps one value that is not null. Text in the result may point into `value` or `texts`.
using ValueMap = std::function<Datum(const Datum& value, std::deque<std::string>& texts)>;
// A kernel of one argument that is not nested. A null gives a null.
Kernel ValueKernel(DataType type, ValueMap map);

}  // namespace lakevec
