#include "lakevec/columns/arrow_types.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

arrow::TimeUnit::type UnitOf(const DataType& timestamp) {
  if (timestamp.size <= 3) return arrow::TimeUnit::MILLI;
  return timestamp.size <= 6 ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO;
}

DataType FromArrowType(const arrow::DataType& type, int depth);

DataType Nested(TypeKind kind, const arrow::FieldVector& fields, int depth) {
  if (depth >= DataType::kMaxDepth) {
    Fail(Errc::kUnsupported, "types may nest at most {} deep", DataType::kMaxDepth);
  }
  if (fields.empty()) return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength};
  DataType type{kind};
  for (const auto& field : fields) {
    type.children.push_back({.name = kind == TypeKind::kRow ? field->name() : "",
                             .type = FromArrowType(*field->type(), depth + 1)});
  }
  return type;
}

DataType FromArrowType(const arrow::DataType& type, int depth) {
  using arrow::Type;
  switch (type.id()) {
    case Type::BOOL:
      return {TypeKind::kBoolean};
    case Type::INT8:
      return {TypeKind::kTinyInt};
    case Type::UINT8:
    case Type::INT16:
      return {TypeKind::kSmallInt};
    case Type::UINT16:
    case Type::INT32:
      return {TypeKind::kInt};
    case Type::UINT32:
    case Type::INT64:
      return {TypeKind::kBigInt};
    case Type::UINT64:  // Half of all 64-bit hashes are beyond a BIGINT.
      return {.kind = TypeKind::kDecimal, .size = 20};
    case Type::HALF_FLOAT:
    case Type::FLOAT:
      return {TypeKind::kFloat};
    case Type::DOUBLE:
      return {TypeKind::kDouble};
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return DataType::Parse(fmt::format("DECIMAL({}, {})", decimal.precision(), decimal.scale()));
    }
    case Type::NA:  // Nothing tells the type, and text is the likeliest.
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength};
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return {.kind = TypeKind::kVarBinary, .size = DataType::kMaxLength};
    case Type::DATE32:
    case Type::DATE64:
      return {TypeKind::kDate};
    case Type::TIME32:
    case Type::TIME64:
      return {.kind = TypeKind::kTime, .size = 3};
    case Type::TIMESTAMP: {
      const auto& stamp = static_cast<const arrow::TimestampType&>(type);
      return {.kind = stamp.timezone().empty() ? TypeKind::kTimestamp : TypeKind::kZonedTimestamp,
              .size = std::max(3, 3 * static_cast<int>(stamp.unit()))};
    }
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
      return Nested(TypeKind::kArray, type.fields(), depth);
    case Type::MAP:
      return Nested(TypeKind::kMap, type.field(0)->type()->fields(), depth);
    case Type::STRUCT:
      return Nested(TypeKind::kRow, type.fields(), depth);
    case Type::DICTIONARY:
      return FromArrowType(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth);
    case Type::RUN_END_ENCODED:
      return FromArrowType(*static_cast<const arrow::RunEndEncodedType&>(type).value_type(), depth);
    case Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(type);
      if (IsUuid(type)) return {.kind = TypeKind::kVarChar, .size = DataType::kMaxLength};
      if (extension.extension_name() == "arrow.bool8") return {TypeKind::kBoolean};
      return FromArrowType(*extension.storage_type(), depth);
    }
    case Type::SPARSE_UNION:
    case Type::DENSE_UNION:
      Fail(Errc::kUnsupported, "Paimon has no type for a mix of types; convert the values to one");
    default:
      Fail(Errc::kUnsupported,
           "Paimon has no type for durations; convert them to numbers, such as seconds");
  }
}

enum class Form { kEngine, kResult };

std::shared_ptr<arrow::DataType> InForm(Form form, const DataType& type) {
  if (form == Form::kEngine && IsWideTimestamp(type)) return WideTimestampType();
  const auto child = [&](size_t i) { return InForm(form, type.children[i].type); };
  const auto field = [&](const std::string& name, size_t i) {
    return arrow::field(name, child(i), type.children[i].type.nullable);
  };
  switch (type.kind) {
    case TypeKind::kBoolean:
      return arrow::boolean();
    case TypeKind::kTinyInt:
      return arrow::int8();
    case TypeKind::kSmallInt:
      return arrow::int16();
    case TypeKind::kInt:
      return arrow::int32();
    case TypeKind::kBigInt:
      return arrow::int64();
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kDecimal:
      return arrow::decimal128(type.size, type.scale);
    case TypeKind::kChar:
    case TypeKind::kVarChar:
      return arrow::utf8();
    case TypeKind::kBinary:
    case TypeKind::kVarBinary:
      return arrow::binary();
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTime:
      return arrow::time32(arrow::TimeUnit::MILLI);
    case TypeKind::kTimestamp:
      return arrow::timestamp(UnitOf(type));
    case TypeKind::kZonedTimestamp:
      return arrow::timestamp(UnitOf(type), "UTC");
    case TypeKind::kVector:
      return arrow::fixed_size_list(child(0), type.size);
    case TypeKind::kArray:
      return arrow::list(field("item", 0));
    case TypeKind::kMultiset:
      return arrow::map(child(0), arrow::int32());
    case TypeKind::kMap:
      return arrow::map(child(0), field("value", 1));
    case TypeKind::kRow:
      break;
  }
  arrow::FieldVector fields;
  for (size_t i = 0; i < type.children.size(); ++i)
    fields.push_back(field(type.children[i].name, i));
  return arrow::struct_(fields);
}

}  // namespace

const std::shared_ptr<arrow::DataType>& WideTimestampType() {
  // It is never destroyed, since other threads may still be reading when the process exits.
  static const auto* const type = new std::shared_ptr(arrow::decimal128(38, 9));
  return *type;
}

std::shared_ptr<arrow::DataType> ToArrowType(const DataType& type) {
  return InForm(Form::kEngine, type);
}

std::shared_ptr<arrow::Field> ToArrowField(const Field& field) {
  return arrow::field(field.name, ToArrowType(field.type), field.type.nullable);
}

std::shared_ptr<arrow::DataType> ToResultType(const DataType& type) {
  return InForm(Form::kResult, type);
}

std::shared_ptr<arrow::Field> ToResultField(const Field& field) {
  return arrow::field(field.name, ToResultType(field.type), field.type.nullable);
}

bool IsUuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

void RefusePeriods(const arrow::Field& field) {
  if (field.metadata() &&
      field.metadata()->Get("ARROW:extension:name").ValueOr("") == "pandas.period") {
    Fail(Errc::kUnsupported,
         "'{}' holds pandas periods, which Paimon has no type for; convert them with astype(str) "
         "or to_timestamp()",
         field.name());
  }
  for (const auto& child : field.type()->fields()) RefusePeriods(*child);
}

DataType FromArrowField(const arrow::Field& field) {
  RefusePeriods(field);
  DataType type = WithErrorContext(fmt::format("column '{}'", field.name()),
                                   [&] { return FromArrowType(*field.type(), 0); });
  if (field.type()->id() == arrow::Type::FIXED_SIZE_LIST &&
      field.type()->field(0)->type()->id() == arrow::Type::FLOAT) {
    type = DataType::FloatVector(
        static_cast<const arrow::FixedSizeListType&>(*field.type()).list_size());
  }
  type.nullable = field.nullable();
  return type;
}

}  // namespace lakevec
