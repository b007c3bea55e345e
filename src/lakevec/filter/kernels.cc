#include "lakevec/filter/kernels.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Column ToColumn(const arrow::Result<arrow::Datum>& result) {
  Require(!result.status().IsInvalid(), "{}", result.status().message());
  return Unwrap(result).make_array();
}

}  // namespace

Column CallArrow(const std::string& function, const Columns& arguments,
                 const ArrowOptions& options) {
  // Registering the functions takes milliseconds, which a process that needs none is spared.
  static const bool is_ready = (Unwrap(arrow::compute::Initialize()), true);
  static_cast<void>(is_ready);
  return ToColumn(
      arrow::compute::CallFunction(function, {arguments.begin(), arguments.end()}, options.get()));
}

Column CastExactly(const Column& column, const std::shared_ptr<arrow::DataType>& type) {
  return column->type()->Equals(type) ? column : ToColumn(arrow::compute::Cast(column, type));
}

Kernel ArrowKernel(std::string function, const DataType& type, ArrowOptions options) {
  return [function = std::move(function), result = ToArrowType(type),
          options = std::move(options)](const Columns& arguments) {
    return CastExactly(CallArrow(function, arguments, options), result);
  };
}

Kernel ValueKernel(DataType type, ValueMap map) {
  return [type = std::move(type), map = std::move(map)](const Columns& arguments) {
    const ColumnView view(*arguments[0]);
    std::deque<std::string> texts;
    std::vector<Datum> values(RowCount(arguments));
    for (size_t i = 0; i < values.size(); ++i) {
      if (const Datum value = view[i]; !IsNull(value)) values[i] = map(value, texts);
    }
    return BuildColumn(type, values);
  };
}

}  // namespace lakevec
