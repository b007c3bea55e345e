#include "lakevec/ingest/rows/uuid_column.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <algorithm>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/leaves.h"
#include "lakevec/format/uuid.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Column UuidsAsText(const arrow::FixedSizeBinaryArray& uuids) {
  arrow::StringBuilder text;
  for (const std::optional<std::string_view> uuid : uuids) {
    Unwrap(uuid ? text.Append(FormatUuid(*uuid)) : text.AppendNull());
  }
  return Unwrap(text.Finish());
}

// Null unless every value is a UUID.
Column UuidsAsBytes(const arrow::StringArray& text) {
  arrow::BinaryBuilder bytes;
  for (const std::optional<std::string_view> value : text) {
    const std::optional<std::string> uuid = value ? ParseUuid(*value) : std::nullopt;
    if (value && !uuid) return nullptr;
    Unwrap(uuid ? bytes.Append(*uuid) : bytes.AppendNull());
  }
  return Unwrap(bytes.Finish());
}

// The type that `to` has for one of the children of `from`, if any. The entries of a map count as
// the map again.
const DataType* TypeOfChild(const arrow::DataType& from, int child, const DataType& to) {
  if (from.id() == arrow::Type::MAP) return &to;
  if (to.kind != TypeKind::kRow) {
    return child < std::ssize(to.children) ? &to.children[child].type : nullptr;
  }
  const auto field = std::ranges::find(to.children, from.field(child)->name(), &Field::name);
  return field == to.children.end() ? nullptr : &field->type;
}

Column ConvertNestedUuids(const Column& column, const DataType& type) {
  const auto data = column->data()->Copy();
  arrow::FieldVector fields = column->type()->fields();
  bool changed = false;
  for (int i = 0; i < std::ssize(fields); ++i) {
    const DataType* child_type = TypeOfChild(*column->type(), i, type);
    if (child_type == nullptr) continue;
    const Column child = arrow::MakeArray(data->child_data[i]);
    const Column converted = ConvertUuids(child, *child_type);
    changed |= converted != child;
    data->child_data[i] = converted->data();
    fields[i] = fields[i]->WithType(converted->type());
  }
  if (!changed) return column;
  data->type = WithFields(*column->type(), fields);
  return arrow::MakeArray(data);
}

}  // namespace

Column ConvertUuids(const Column& column, const DataType& type) {
  if (type.is_nested()) return type.is_float_vector() ? column : ConvertNestedUuids(column, type);
  if (!type.is_text() && !type.is_bytes()) return column;
  if (column->type_id() == arrow::Type::DICTIONARY) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*column);
    const Column values = ConvertUuids(encoded.dictionary(), type);
    if (values == encoded.dictionary()) return column;
    return Unwrap(arrow::DictionaryArray::FromArrays(encoded.indices(), values));
  }
  if (IsUuid(*column->type())) {
    const Column& bytes = static_cast<const arrow::ExtensionArray&>(*column).storage();
    return type.is_bytes() ? bytes
                           : UuidsAsText(static_cast<const arrow::FixedSizeBinaryArray&>(*bytes));
  }
  const arrow::Type::type id = column->type_id();
  if (type.is_text() || !(arrow::is_string(id) || id == arrow::Type::STRING_VIEW)) return column;
  const Column text = Unwrap(arrow::compute::Cast(*column, arrow::utf8()));
  const Column bytes = UuidsAsBytes(static_cast<const arrow::StringArray&>(*text));
  return bytes ? bytes : column;
}

}  // namespace lakevec
