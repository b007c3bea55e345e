// How Paimon's types appear in Arrow. Each has exactly one Arrow type inside the engine.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "lakevec/format/data_type.h"

namespace lakevec {

std::shared_ptr<arrow::DataType> ToArrowType(const DataType& type);
std::shared_ptr<arrow::Field> ToArrowField(const Field& field);

// The Paimon type that holds every value of an Arrow field. Throws kUnsupported if there is none.
DataType FromArrowField(const arrow::Field& field);

}  // namespace lakevec
