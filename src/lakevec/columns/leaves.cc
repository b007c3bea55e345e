#include "lakevec/columns/leaves.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

using ArrowType = std::shared_ptr<arrow::DataType>;

const arrow::DataType& StorageOf(const arrow::DataType& type) {
  if (type.id() != arrow::Type::EXTENSION) return type;
  return *static_cast<const arrow::ExtensionType&>(type).storage_type();
}

Column MapLeavesFrom(const Column& column, const std::function<Column(const Column&, size_t)>& map,
                     size_t& next) {
  const arrow::DataType& type = StorageOf(*column->type());
  if (type.num_fields() == 0) return map(column, next++);
  const auto data = column->data()->Copy();
  arrow::FieldVector fields = type.fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    data->child_data[i] = MapLeavesFrom(arrow::MakeArray(data->child_data[i]), map, next)->data();
    fields[i] = fields[i]->WithType(data->child_data[i]->type);
  }
  data->type = WithFields(type, fields);
  return arrow::MakeArray(data);
}

}  // namespace

ArrowType WithFields(const arrow::DataType& nested, const arrow::FieldVector& fields) {
  switch (nested.id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::MAP:
      return std::make_shared<arrow::MapType>(fields[0]);
    case arrow::Type::LIST:
      return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case arrow::Type::LIST_VIEW:
      return arrow::list_view(fields[0]);
    case arrow::Type::LARGE_LIST_VIEW:
      return arrow::large_list_view(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          fields[0], static_cast<const arrow::FixedSizeListType&>(nested).list_size());
    default:
      Fail(Errc::kUnsupported, "Paimon has no type for Arrow's {}", nested.ToString());
  }
}

arrow::DataTypeVector LeafTypes(const ArrowType& type) {
  const arrow::FieldVector& fields = StorageOf(*type).fields();
  if (fields.empty()) return {type};
  arrow::DataTypeVector leaves;
  for (const auto& field : fields) {
    for (ArrowType& leaf : LeafTypes(field->type())) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

ArrowType WithLeafTypes(const ArrowType& type, const arrow::DataTypeVector& leaves) {
  const auto empty_leaf = [&](const Column& /*old*/, size_t number) {
    return Unwrap(arrow::MakeEmptyArray(leaves.at(number)));
  };
  return MapLeaves(Unwrap(arrow::MakeEmptyArray(type)), empty_leaf)->type();
}

Column MapLeaves(const Column& column, const std::function<Column(const Column&, size_t)>& map) {
  // A slice of a nested column shares the whole of its children, and a copy does not.
  const bool nested = StorageOf(*column->type()).num_fields() > 0;
  size_t next = 0;
  return MapLeavesFrom(nested ? Unwrap(arrow::Concatenate({column})) : column, map, next);
}

}  // namespace lakevec
