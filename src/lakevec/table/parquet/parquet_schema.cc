#include "lakevec/table/parquet/parquet_schema.h"

#include <arrow/type.h>
#include <parquet/schema.h>

namespace lakevec {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::Type;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::NodeVector;

struct Primitive {
  Type::type physical;
  std::shared_ptr<const LogicalType> logical = LogicalType::None();
  int length = -1;
};

Primitive ToPrimitive(const DataType& type) {
  if (type.is_text()) return {Type::BYTE_ARRAY, LogicalType::String()};
  if (type.is_bytes()) return {Type::BYTE_ARRAY};
  if (type.is_timestamp()) {
    if (type.size > 6) return {Type::INT96};
    return {Type::INT64, LogicalType::Timestamp(type.kind == TypeKind::kZonedTimestamp,
                                                type.size > 3 ? LogicalType::TimeUnit::MICROS
                                                              : LogicalType::TimeUnit::MILLIS)};
  }
  switch (type.kind) {
    case TypeKind::kBoolean:
      return {Type::BOOLEAN};
    case TypeKind::kTinyInt:
      return {Type::INT32, LogicalType::Int(8, true)};
    case TypeKind::kSmallInt:
      return {Type::INT32, LogicalType::Int(16, true)};
    case TypeKind::kBigInt:
      return {Type::INT64};
    case TypeKind::kFloat:
      return {Type::FLOAT};
    case TypeKind::kDouble:
      return {Type::DOUBLE};
    case TypeKind::kDate:
      return {Type::INT32, LogicalType::Date()};
    case TypeKind::kTime:
      return {Type::INT32, LogicalType::Time(true, LogicalType::TimeUnit::MILLIS)};
    case TypeKind::kDecimal: {
      const auto logical = LogicalType::Decimal(type.size, type.scale);
      if (type.size <= 18) return {type.size <= 9 ? Type::INT32 : Type::INT64, logical};
      return {Type::FIXED_LEN_BYTE_ARRAY, logical, arrow::DecimalType::DecimalSize(type.size)};
    }
    default:
      return {Type::INT32};
  }
}

// Elements, keys and values have no id in the schema. Theirs follow from the id of the nearest
// field above them, the `owner`, and from their depth below it.
NodePtr ToNode(const std::string& name, const DataType& type, int32_t id, int32_t owner,
               int depth) {
  constexpr int32_t kNestedIdBase = 536870911;
  const auto repetition = type.nullable ? Repetition::OPTIONAL : Repetition::REQUIRED;
  if (!type.is_nested()) {
    const Primitive primitive = ToPrimitive(type);
    return parquet::schema::PrimitiveNode::Make(name, repetition, primitive.logical,
                                                primitive.physical, primitive.length, id);
  }
  NodeVector children;
  if (type.kind == TypeKind::kRow) {
    for (const Field& field : type.children) {
      children.push_back(ToNode(field.name, field.type, field.id, field.id, 0));
    }
    return GroupNode::Make(name, repetition, children, nullptr, id);
  }
  const int32_t shift = 1024 * owner + depth + 1;
  const bool map = type.kind == TypeKind::kMap || type.kind == TypeKind::kMultiset;
  if (map) {
    DataType key = type.children[0].type;
    key.nullable = false;
    children.push_back(ToNode("key", key, kNestedIdBase - shift, owner, depth + 1));
  }
  const DataType value =
      type.kind == TypeKind::kMultiset ? DataType{TypeKind::kInt} : type.children.back().type;
  children.push_back(
      ToNode(map ? "value" : "element", value, kNestedIdBase + shift, owner, depth + 1));
  return GroupNode::Make(
      name, repetition,
      {GroupNode::Make(map ? "key_value" : "list", Repetition::REPEATED, children)},
      map ? LogicalType::Map() : LogicalType::List(), id);
}

}  // namespace

std::shared_ptr<GroupNode> ToParquetSchema(std::span<const Field> fields) {
  NodeVector nodes;
  for (const Field& field : fields) {
    nodes.push_back(ToNode(field.name, field.type, field.id, field.id, 0));
  }
  return std::static_pointer_cast<GroupNode>(
      GroupNode::Make("paimon_schema", Repetition::REQUIRED, nodes));
}

}  // namespace lakevec
