#include "lakevec/ingest/convert.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <cmath>

#include "lakevec/ann/metric.h"
#include "lakevec/base/text.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/arrow_types.h"

namespace lakevec {
namespace {

using arrow::Type;

const arrow::DataType& Storage(const arrow::DataType& type) {
  if (type.id() == Type::EXTENSION) {
    return *static_cast<const arrow::ExtensionType&>(type).storage_type();
  }
  if (type.id() == Type::DICTIONARY) {
    return *static_cast<const arrow::DictionaryType&>(type).value_type();
  }
  return type;
}

Column Storage(const Column& column) {
  if (column->type_id() == Type::EXTENSION) {
    return static_cast<const arrow::ExtensionArray&>(*column).storage();
  }
  if (column->type_id() != Type::DICTIONARY) return column;
  return Unwrap(arrow::compute::Cast(*column, Storage(*column->type()).GetSharedPtr()));
}

bool IsList(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST;
}

// Calls visit(list) with the column as its own class.
template <typename Visit>
auto VisitList(const arrow::Array& column, Visit visit) {
  if (column.type_id() == Type::LIST) return visit(static_cast<const arrow::ListArray&>(column));
  if (column.type_id() == Type::LARGE_LIST) {
    return visit(static_cast<const arrow::LargeListArray&>(column));
  }
  return visit(static_cast<const arrow::FixedSizeListArray&>(column));
}

int64_t LengthAt(const arrow::Array& column, int64_t row) {
  return VisitList(column, [&](const auto& lists) -> int64_t { return lists.value_length(row); });
}

// Whether values of `from` mean the same as values of `to`.
bool IsSameSort(const arrow::DataType& given, const DataType& to) {
  const arrow::DataType& from = Storage(given);
  const Type::type id = from.id();
  if (id == Type::NA) return true;
  const auto child = [&](const arrow::DataType& parent, int i) {
    return IsSameSort(*parent.field(i)->type(), to.children[i].type);
  };
  switch (to.kind) {
    case TypeKind::kBoolean:
      return id == Type::BOOL;
    case TypeKind::kChar:
    case TypeKind::kVarChar:
      return arrow::is_string(id) || id == Type::STRING_VIEW;
    case TypeKind::kBinary:
    case TypeKind::kVarBinary:
      return arrow::is_binary(id) || id == Type::BINARY_VIEW || id == Type::FIXED_SIZE_BINARY;
    case TypeKind::kDate:
      return id == Type::DATE32 || id == Type::DATE64;
    case TypeKind::kTime:
      return id == Type::TIME32 || id == Type::TIME64;
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return id == Type::TIMESTAMP &&
             static_cast<const arrow::TimestampType&>(from).timezone().empty() ==
                 (to.kind == TypeKind::kTimestamp);
    case TypeKind::kVector:
    case TypeKind::kArray:
      return IsList(id) && child(from, 0);
    case TypeKind::kMultiset:
    case TypeKind::kMap:
      return id == Type::MAP && child(*from.field(0)->type(), 0) &&
             (to.kind == TypeKind::kMultiset || child(*from.field(0)->type(), 1));
    case TypeKind::kRow:
      return id == Type::STRUCT && std::ranges::all_of(from.fields(), [&](const auto& field) {
               const auto own = std::ranges::find(to.children, field->name(), &Field::name);
               return own != to.children.end() && IsSameSort(*field->type(), own->type);
             });
    default:
      return arrow::is_numeric(id) || arrow::is_decimal(id);
  }
}

class Converter {
 public:
  Converter(const Field& field, int64_t first_row) : field_(field), first_row_(first_row) {}

  template <typename... Args>
  [[noreturn]] void FailRow(int64_t row, fmt::format_string<Args...> format, Args&&... args) const {
    Fail(Errc::kInvalidArgument, "row {}, column '{}': {}", first_row_ + row, field_.name,
         fmt::format(format, std::forward<Args>(args)...));
  }

  Column Values(const Column& column) const {
    const auto type = ToArrowType(field_.type);
    if (column->type()->Equals(*type, /*check_metadata=*/true)) return column;
    // Directly, Arrow would refuse by the width of the type rather than by the values.
    const bool via_decimal =
        arrow::is_integer(column->type_id()) && field_.type.kind == TypeKind::kDecimal;
    const Column source =
        via_decimal ? Unwrap(arrow::compute::Cast(*column, arrow::decimal128(20, 0))) : column;
    const auto cast = [&](int64_t rows) {
      return arrow::compute::Cast(*source->Slice(0, rows), type);
    };
    auto result = cast(column->length());
    if (!result.ok()) {
      Unwrap(cast(0), fmt::format("column '{}'", field_.name), Errc::kInvalidArgument);
      int64_t good = 0;
      for (int64_t bad = column->length(); good + 1 < bad;) {
        const int64_t middle = (good + bad) / 2;
        (cast(middle).ok() ? good : bad) = middle;
      }
      FailUnfit(*column, good);
    }
    CheckNotRounded(column, *result);
    return *result;
  }

  Column Vectors(const Column& column) const {
    const int64_t dim = field_.type.size;
    for (int64_t row = 0; row < column->length(); ++row) {
      if (column->IsValid(row) && LengthAt(*column, row) != dim) {
        FailRow(row, "the vector has {} dimensions, expected {}", LengthAt(*column, row), dim);
      }
    }
    // Null vectors are left out of this.
    const Column elements = Unwrap(arrow::compute::Cast(
        *Unwrap(VisitList(*column, [](const auto& lists) { return lists.Flatten(); })),
        arrow::float32(), arrow::compute::CastOptions::Unsafe()));
    const float* values = static_cast<const arrow::FloatArray&>(*elements).raw_values();
    std::vector<RawVector> addresses(column->length());
    for (int64_t row = 0, at = 0; row < column->length(); ++row) {
      if (column->IsNull(row)) continue;
      for (int64_t j = 0; elements->null_count() > 0 && j < dim; ++j) {
        if (elements->IsNull(at + j)) {
          FailRow(row, "element {} is null; only a whole vector may be", j);
        }
      }
      if (const size_t j = FindUnusableElement(values + at, dim); std::cmp_less(j, dim)) {
        FailRow(row, "element {} is {}; it must be finite and at most {} in size", j,
                values[at + j], kMaxMagnitude);
      }
      addresses[row] = values + std::exchange(at, at + dim);
    }
    if (column->null_count() > 0) return GatherVectors(addresses, dim);
    return std::make_shared<arrow::FixedSizeListArray>(ToArrowType(field_.type), column->length(),
                                                       elements);
  }

 private:
  [[noreturn]] void FailUnfit(const arrow::Array& column, int64_t row) const {
    DataType type = field_.type;
    type.nullable = true;
    FailRow(row, "{} cannot be stored as {} without loss",
            Unwrap(column.GetScalar(row))->ToString().substr(0, 80), type.ToString());
  }

  // Arrow rounds these without complaint. 0.1 counts as fitting a float, which also prints as 0.1.
  void CheckNotRounded(const Column& from, const Column& to) const {
    const bool inexact = arrow::is_floating(from->type_id()) || arrow::is_decimal(from->type_id());
    const bool rounds =
        field_.type.kind == TypeKind::kFloat ||
        (field_.type.kind == TypeKind::kDecimal && arrow::is_floating(from->type_id()));
    if (!inexact || !rounds) return;
    const Column wide = Unwrap(arrow::compute::Cast(*from, arrow::float64()));
    const ColumnView given(*wide);
    const ColumnView stored(*to);
    for (int64_t row = 0; row < from->length(); ++row) {
      if (Compare(given[row], stored[row]) == 0) continue;
      if (ParseDouble(FormatDatum(field_.type, stored[row])) != std::get<double>(given[row])) {
        FailUnfit(*from, row);
      }
    }
  }

  const Field& field_;
  int64_t first_row_;
};

}  // namespace

bool HoldsVectors(const arrow::DataType& type, bool floats_only) {
  const arrow::DataType& plain = Storage(type);
  if (!IsList(plain.id())) return false;
  const Type::type element = plain.field(0)->type()->id();
  return floats_only ? arrow::is_floating(element)
                     : arrow::is_numeric(element) || element == Type::NA;
}

int FindVectorColumn(const arrow::Schema& schema, const std::string& name) {
  if (const int named = schema.GetFieldIndex(name); named >= 0) return named;
  std::vector<int> lists;
  for (int c = 0; c < schema.num_fields(); ++c) {
    if (HoldsVectors(*schema.field(c)->type())) lists.push_back(c);
  }
  if (lists.size() != 1) {
    Fail(Errc::kInvalidArgument,
         "expected a column '{}', or one column of vectors, but found {} of those", name,
         lists.size());
  }
  return lists[0];
}

std::optional<int64_t> FirstVectorLength(const Column& column) {
  const Column lists = Storage(column);
  if (lists->type_id() == Type::FIXED_SIZE_LIST) return LengthAt(*lists, 0);
  for (int64_t row = 0; row < lists->length(); ++row) {
    if (lists->IsValid(row)) return LengthAt(*lists, row);
  }
  return std::nullopt;
}

Column ConvertColumn(const Column& column, const Field& field, int64_t first_row, bool parse_text) {
  const Converter converter(field, first_row);
  const Column plain = Storage(column);
  if (!field.type.nullable && plain->null_count() > 0) {
    int64_t row = 0;
    while (plain->IsValid(row)) ++row;
    converter.FailRow(row, "the value is null, but the column is a key or NOT NULL");
  }
  // Nulls have no type of their own: readers and data frames give such a column any.
  if (plain->null_count() == plain->length()) return BlankColumn(field.type, plain->length());
  if (!parse_text && !IsSameSort(*plain->type(), field.type)) {
    Fail(Errc::kInvalidArgument,
         "column '{}' is {} in the data, but {} in the table; convert it first", field.name,
         plain->type()->ToString(), field.type.ToString());
  }
  return field.type.is_float_vector() ? converter.Vectors(plain) : converter.Values(plain);
}

}  // namespace lakevec
