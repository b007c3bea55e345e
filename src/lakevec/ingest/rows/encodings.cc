#include "lakevec/ingest/rows/encodings.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// Whether `type` is the extension type that holds each boolean in a byte.
bool IsByteBoolean(const arrow::DataType& type) {
  return static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.bool8";
}

Column ValuesAt(const Column& encoded, const arrow::Array& indexes) {
  Column values = Decoded(encoded);
  // Arrow cannot take from views, in which Polars keeps its categories.
  if (arrow::is_binary_view_like(values->type_id())) {
    const bool is_text = values->type_id() == arrow::Type::STRING_VIEW;
    values = Unwrap(
        arrow::compute::Cast(*values, is_text ? arrow::large_utf8() : arrow::large_binary()));
  }
  return Unwrap(arrow::compute::Take(*values, indexes));
}

Column ExpandRuns(const arrow::RunEndEncodedArray& runs) {
  const Column ends = Unwrap(arrow::compute::Cast(
      *Unwrap(runs.LogicalRunEnds(arrow::default_memory_pool())), arrow::int64()));
  arrow::Int64Builder indexes;
  for (int64_t run = 0; run < ends->length(); ++run) {
    const int64_t end = static_cast<const arrow::Int64Array&>(*ends).Value(run);
    while (indexes.length() < end) Unwrap(indexes.Append(run));
  }
  return ValuesAt(runs.LogicalValues(), *Unwrap(indexes.Finish()));
}

}  // namespace

const arrow::DataType& DecodedType(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::EXTENSION:
      if (IsByteBoolean(type)) return *arrow::boolean();
      return DecodedType(*static_cast<const arrow::ExtensionType&>(type).storage_type());
    case arrow::Type::DICTIONARY:
      return DecodedType(*static_cast<const arrow::DictionaryType&>(type).value_type());
    case arrow::Type::RUN_END_ENCODED:
      return DecodedType(*static_cast<const arrow::RunEndEncodedType&>(type).value_type());
    default:
      return type;
  }
}

Column Decoded(const Column& column) {
  switch (column->type_id()) {
    case arrow::Type::EXTENSION: {
      const Column& storage = static_cast<const arrow::ExtensionArray&>(*column).storage();
      if (!IsByteBoolean(*column->type())) return Decoded(storage);
      return Unwrap(arrow::compute::Cast(*storage, arrow::boolean()));
    }
    case arrow::Type::DICTIONARY: {
      const auto& categories = static_cast<const arrow::DictionaryArray&>(*column);
      return ValuesAt(categories.dictionary(), *categories.indices());
    }
    case arrow::Type::RUN_END_ENCODED:
      return ExpandRuns(static_cast<const arrow::RunEndEncodedArray&>(*column));
    case arrow::Type::LIST_VIEW:
      return Unwrap(arrow::ListArray::FromListView(
          static_cast<const arrow::ListViewArray&>(*column), arrow::default_memory_pool()));
    case arrow::Type::LARGE_LIST_VIEW:
      return Unwrap(arrow::LargeListArray::FromListView(
          static_cast<const arrow::LargeListViewArray&>(*column), arrow::default_memory_pool()));
    default:
      return column;
  }
}

}  // namespace lakevec
