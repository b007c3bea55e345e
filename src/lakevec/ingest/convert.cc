#include "lakevec/ingest/convert.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/ingest/files/int96_input.h"
#include "lakevec/ingest/rows/encodings.h"
#include "lakevec/ingest/rows/exact_cast.h"
#include "lakevec/ingest/rows/uuid_column.h"
#include "lakevec/ingest/rows/wording.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/text_column.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

using arrow::Type;

constexpr int64_t kSampledRows = 100;

bool IsList(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST ||
         id == Type::LIST_VIEW || id == Type::LARGE_LIST_VIEW;
}

bool IsText(Type::type id) { return arrow::is_string(id) || id == Type::STRING_VIEW; }

Column AsText(const Column& column) { return Unwrap(arrow::compute::Cast(*column, arrow::utf8())); }

// Calls visit(list) with the decoded column downcast to its concrete list class.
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

// Whether `given` and `to` are the same kind of type at every depth, such as both numeric or both
// text. Whether each value fits is checked later.
bool IsCompatibleType(const arrow::DataType& given, const DataType& to) {
  const arrow::DataType& from = DecodedType(given);
  const Type::type id = from.id();
  if (id == Type::NA) return true;
  const bool has_zone =
      id == Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(from).timezone().empty();
  const auto child = [&](const arrow::DataType& parent, int i) {
    return IsCompatibleType(*parent.field(i)->type(), to.children[i].type);
  };
  switch (to.kind) {
    case TypeKind::kBoolean:
      return id == Type::BOOL;
    case TypeKind::kChar:
    case TypeKind::kVarChar:
      return IsText(id) || (id == Type::STRUCT && from.num_fields() == 0);
    case TypeKind::kBinary:
    case TypeKind::kVarBinary:
      return arrow::is_binary(id) || id == Type::BINARY_VIEW || id == Type::FIXED_SIZE_BINARY;
    case TypeKind::kTime:
      return arrow::is_time(id);
    case TypeKind::kDate:
    case TypeKind::kTimestamp:
      return arrow::is_date(id) || (id == Type::TIMESTAMP && !has_zone);
    case TypeKind::kZonedTimestamp:
      return has_zone;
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
               return own != to.children.end() && IsCompatibleType(*field->type(), own->type);
             });
    default:
      return arrow::is_numeric(id) || arrow::is_decimal(id);
  }
}

class ColumnConverter {
 public:
  explicit ColumnConverter(const Field& field) : field_(field) {}

  template <typename... Args>
  [[noreturn]] void FailRow(int64_t row, fmt::format_string<Args...> format, Args&&... args) const {
    throw BadRow(row, fmt::format("column '{}': {}", field_.name,
                                  fmt::format(format, std::forward<Args>(args)...)));
  }

  // Casts without loss. If that fails, it bisects to find the first row at fault.
  Column Values(const Column& column) const {
    const auto cast = [&](int64_t rows) {
      return CastExactly(column->Slice(0, rows), field_.type);
    };
    if (Column all = cast(column->length())) return all;
    Require(cast(0) != nullptr, "column '{}' is {} in the data, which cannot be stored as {}",
            field_.name, TypeInWords(*column->type()), field_.type.ToString());
    int64_t good = 0;
    for (int64_t bad = column->length(); good + 1 < bad;) {
      const int64_t middle = (good + bad) / 2;
      (cast(middle) ? good : bad) = middle;
    }
    DataType type = field_.type;
    type.nullable = true;
    FailRow(good, "{} cannot be stored as {} without loss", ValueInWords(column, good),
            type.ToString());
  }

  // Beyond the precision of a float, several integers round to each value.
  void CheckFloatKeys(const Column& column) const {
    const int bits = column->type_id() == Type::DOUBLE  ? 53
                     : column->type_id() == Type::FLOAT ? 24
                                                        : 11;
    const Column wide = Unwrap(arrow::compute::Cast(*column, arrow::float64()));
    const auto& keys = static_cast<const arrow::DoubleArray&>(*wide);
    for (int64_t row = 0; row < keys.length(); ++row) {
      if (std::abs(keys.Value(row)) < std::ldexp(1, bits)) continue;
      FailRow(row, "the key {} is a float, which may have rounded it; keep the keys as integers",
              keys.Value(row));
    }
  }

  Column Vectors(const Column& column) const {
    const int64_t dim = field_.type.size;
    for (int64_t row = 0; row < column->length(); ++row) {
      if (column->IsValid(row) && LengthAt(*column, row) != dim) {
        FailRow(row, "the vector has {} dimensions, expected {}", LengthAt(*column, row), dim);
      }
    }
    // Flatten omits the elements of null vectors.
    const Column elements = Unwrap(arrow::compute::Cast(
        *Decoded(Unwrap(VisitList(*column, [](const auto& lists) { return lists.Flatten(); }))),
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
  const Field& field_;
};

}  // namespace

VectorElements VectorElementsOf(const InputSlice& slice, int column) {
  if (const TextStyle* style = slice.style(column)) return style->vectors;
  const arrow::DataType& type = DecodedType(*slice.batch->column(column)->type());
  if (IsText(type.id())) {
    const ReadOptions defaults;
    ColumnSurvey survey(defaults, /*json=*/false);
    const Column text = AsText(Decoded(slice.batch->column(column)->Slice(0, kSampledRows)));
    for (int64_t row = 0; row < text->length(); ++row) {
      if (text->IsValid(row))
        survey.Add({std::get<std::string_view>(ColumnView(*text)[row]), true});
    }
    return survey.Conclude(',', 0).vectors;
  }
  if (!IsList(type.id())) return VectorElements::kNone;
  const Type::type element = DecodedType(*type.field(0)->type()).id();
  if (arrow::is_floating(element)) return VectorElements::kFloats;
  const bool numbers =
      arrow::is_integer(element) || arrow::is_decimal(element) || element == Type::NA;
  return numbers ? VectorElements::kOtherNumbers : VectorElements::kNone;
}

int FindVectorColumn(const InputSlice& slice, const std::string& name) {
  if (slice.is_matrix) return 0;
  if (const auto named = FindName(slice.batch->schema()->field_names(), name))
    return static_cast<int>(*named);
  std::vector<int> lists;
  for (int c = 0; c < slice.batch->num_columns(); ++c) {
    if (VectorElementsOf(slice, c) != VectorElements::kNone) lists.push_back(c);
  }
  std::vector<int> floats = lists;
  std::erase_if(floats,
                [&](int c) { return VectorElementsOf(slice, c) != VectorElements::kFloats; });
  if (floats.size() == 1) return floats[0];  // The lists of integers are then keys or the like.
  Require(lists.size() == 1,
          "expected a column '{}', or one column of vectors, but found {} of those among {}", name,
          lists.size(), Join(slice.names()));
  return lists[0];
}

std::optional<NumberedColumns> FindNamedDimensions(const InputSlice& slice,
                                                   const std::string& name) {
  const std::vector<std::string> names = slice.names();
  if (slice.is_matrix || FindName(names, name)) return std::nullopt;
  for (const NumberedColumns& numbered : FindNumberedColumns(names)) {
    if (FindName({&name, 1}, numbered.stem)) return numbered;
  }
  return std::nullopt;
}

std::optional<NumberedColumns> FindQueryDimensions(const InputSlice& slice, const std::string& name,
                                                   size_t dim) {
  const std::vector<std::string> names = slice.names();
  if (slice.is_matrix || FindName(names, name)) return std::nullopt;
  VectorElements lists = VectorElements::kNone;
  for (int c = 0; c < std::ssize(names); ++c) lists = std::max(lists, VectorElementsOf(slice, c));
  if (lists == VectorElements::kFloats) return std::nullopt;
  if (auto named = FindNamedDimensions(slice, name)) return named;
  std::vector<NumberedColumns> likely = FindNumberedColumns(names);
  std::erase_if(likely, [](const NumberedColumns& some) { return !some.sound_like_dimensions(); });
  if (likely.size() > 1 || lists != VectorElements::kNone) {
    std::erase_if(likely, [&](const NumberedColumns& some) { return some.columns.size() != dim; });
  }
  if (likely.empty()) return std::nullopt;
  if (likely.size() > 1) {
    Fail(Errc::kInvalidArgument,
         "the columns from '{}' and those from '{}' may each be the queries' dimensions; keep only "
         "one set, or in a join name its prefix as the column of vectors",
         names[likely[0].columns[0]], names[likely[1].columns[0]]);
  }
  return likely[0];
}

std::optional<int64_t> VectorLength(const InputSlice& slice, int column) {
  const Column plain = Decoded(slice.batch->column(column));
  const bool is_text = IsText(plain->type_id());
  if (!is_text && VectorElementsOf(slice, column) == VectorElements::kNone) {
    Require(plain->null_count() == plain->length(),
            "the vector column '{}' is {}; expected lists of numbers",
            slice.batch->column_name(column), TypeInWords(*plain->type()));
    return std::nullopt;
  }
  if (plain->type_id() == Type::FIXED_SIZE_LIST) return LengthAt(*plain, 0);
  const Field field{.name = slice.batch->column_name(column), .type = DataType::FloatVector(1)};
  const TextStyle* style = slice.style(column);
  std::vector<int64_t> lengths;
  std::optional<BadRow> fault;
  for (int64_t row = 0; row < plain->length() && std::ssize(lengths) < kSampledRows; ++row) {
    Column one = plain->Slice(row, 1);
    try {
      if (is_text) one = ParseColumn(AsText(one), field, style ? *style : TextStyle(), false);
      if (one->IsValid(0)) lengths.push_back(LengthAt(*one, 0));
    } catch (const BadRow& bad) {
      if (!fault) fault.emplace(row, bad.what(), bad.skippable());
    }
  }
  if (lengths.empty() && fault) throw BadRow(*fault);
  if (lengths.empty()) return std::nullopt;
  return std::ranges::max(lengths, {},
                          [&](int64_t length) { return std::ranges::count(lengths, length); });
}

// pandas and NumPy mark a missing value with NaN, which also turns a column of integers into
// floats.
Column NansAsNulls(const Column& floats) {
  const Column wide = Unwrap(arrow::compute::Cast(*floats, arrow::float64()));
  const auto& numbers = static_cast<const arrow::DoubleArray&>(*wide);
  const auto is_nan = [](double number) { return std::isnan(number); };
  if (std::none_of(numbers.raw_values(), numbers.raw_values() + numbers.length(), is_nan)) {
    return floats;
  }
  std::vector<Datum> values;
  for (const std::optional<double> number : numbers) {
    values.push_back(number && !is_nan(*number) ? Datum(*number) : Datum());
  }
  return BuildColumn({TypeKind::kDouble}, values);
}

Column ConvertColumn(const InputSlice& slice, int column, const Field& field, ColumnRole role) {
  RefusePeriods(*slice.batch->schema()->field(column));
  const ColumnConverter converter(field);
  const TextStyle* style = slice.style(column);
  Column plain = slice.batch->column(column);
  if (style == nullptr && role != ColumnRole::kTypedKey) plain = ConvertUuids(plain, field.type);
  plain = WithInt96Zones(Decoded(plain), *slice.batch->schema()->field(column), field.type);
  if (arrow::is_floating(plain->type_id()) && !field.type.is_real()) plain = NansAsNulls(plain);
  if (style != nullptr) {
    plain = ParseColumn(plain, field, *style, role == ColumnRole::kKey);
    plain = CastTimestamps(plain, ToResultType(field.type));
  } else if (field.type.is_float_vector() && IsText(plain->type_id())) {
    plain = ParseColumn(AsText(plain), field, TextStyle(), false);
  } else if (role == ColumnRole::kTypedKey && field.type.is_integer()) {
    plain = ParseColumn(plain, field, {.decimal_mark = '.'}, false);
  }
  if (!field.type.nullable && plain->null_count() > 0) {
    int64_t row = 0;
    while (plain->IsValid(row)) ++row;
    converter.FailRow(row, "the value is null, but the column is a key or NOT NULL");
  }
  // A column of only nulls fits any type, since readers and data frames give it an arbitrary one.
  if (plain->null_count() == plain->length()) return BlankColumn(field.type, plain->length());
  if (role != ColumnRole::kTypedKey && !IsCompatibleType(*plain->type(), field.type)) {
    Fail(Errc::kInvalidArgument,
         "column '{}' is {} in the data, but {} in the table; convert it first", field.name,
         TypeInWords(*plain->type()), field.type.ToString());
  }
  if (field.type.is_float_vector()) return converter.Vectors(plain);
  const Column values = converter.Values(plain);
  if (role == ColumnRole::kKey && field.type.is_integer() && arrow::is_floating(plain->type_id())) {
    converter.CheckFloatKeys(plain);
  }
  return CastTimestamps(values, ToArrowType(field.type));
}

}  // namespace lakevec
