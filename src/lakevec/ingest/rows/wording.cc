#include "lakevec/ingest/rows/wording.h"

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/rows/encodings.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr int64_t kDescribedElements = 30;  // More than fit in an Excerpt.

std::string ScalarInWords(const arrow::Scalar& value) {
  if (!value.is_valid) return "null";
  std::vector<std::string> parts;
  if (value.type->id() == arrow::Type::STRUCT) {
    for (const auto& field : static_cast<const arrow::StructScalar&>(value).value) {
      const std::string& name = value.type->field(static_cast<int>(parts.size()))->name();
      parts.push_back(name + ": " + ScalarInWords(*field));
    }
    return "{" + Join(parts) + "}";
  }
  if (!arrow::is_list_like(value.type->id())) return value.ToString();
  const Column& elements = static_cast<const arrow::BaseListScalar&>(value).value;
  for (int64_t i = 0; i < std::min(elements->length(), kDescribedElements); ++i) {
    parts.push_back(ValueInWords(elements, i));
  }
  return "[" + Join(parts) + "]";
}

}  // namespace

std::string TypeInWords(const arrow::DataType& type) {
  const arrow::DataType& plain = DecodedType(type);
  const arrow::Type::type id = plain.id();
  const auto child = [](const arrow::DataType& parent, int i) {
    return TypeInWords(*parent.field(i)->type());
  };
  if (arrow::is_floating(id)) return fmt::format("float{}", plain.bit_width());
  if (arrow::is_decimal(id)) return "decimal";
  if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW) return "string";
  if (arrow::is_binary(id) || arrow::is_fixed_size_binary(id) || id == arrow::Type::BINARY_VIEW) {
    return "bytes";
  }
  if (arrow::is_date(id)) return "date";
  if (arrow::is_time(id)) return "time";
  if (arrow::is_interval(id)) return "duration";
  if (arrow::is_union(id)) return "a mix of types";
  if (id == arrow::Type::TIMESTAMP) {
    const bool naive = static_cast<const arrow::TimestampType&>(plain).timezone().empty();
    return naive ? "a timestamp without a time zone" : "a timestamp with a time zone";
  }
  if (id == arrow::Type::MAP) {
    const arrow::DataType& entry = *plain.field(0)->type();
    return fmt::format("a map from {} to {}", child(entry, 0), child(entry, 1));
  }
  if (id == arrow::Type::STRUCT) {
    std::vector<std::string> fields;
    for (int i = 0; i < plain.num_fields(); ++i) {
      fields.push_back(plain.field(i)->name() + ": " + child(plain, i));
    }
    return "{" + Join(fields) + "}";
  }
  return plain.num_fields() == 1 ? "a list of " + child(plain, 0) : plain.name();
}

std::string ValueInWords(const Column& column, int64_t row) {
  return Excerpt(ScalarInWords(*Unwrap(Decoded(column->Slice(row, 1))->GetScalar(0))));
}

}  // namespace lakevec
