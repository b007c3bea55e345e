#include "lakevec/ingest/text/text_column.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>

#include <algorithm>
#include <charconv>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/format/uuid.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/json_value.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// The text of a cell, or of a value nested in one, with the row to blame for a fault.
struct CellText {
  int64_t row;
  std::optional<std::string_view> text;
};

// Collects the offsets and the validity bitmap of a list, map or struct column.
class NestedColumnBuilder {
 public:
  NestedColumnBuilder() { Unwrap(offsets_.Append(0)); }

  void Add(bool valid, size_t end) {
    Unwrap(valid_.Append(valid));
    Unwrap(offsets_.Append(static_cast<int32_t>(end)));
  }

  Column Finish(const std::shared_ptr<arrow::DataType>& type, const Columns& children) {
    const int64_t rows = valid_.length();
    arrow::BufferVector buffers = {Unwrap(valid_.Finish())};
    if (type->id() != arrow::Type::STRUCT) buffers.push_back(Unwrap(offsets_.Finish()));
    arrow::ArrayDataVector data;
    for (const Column& child : children) data.push_back(child->data());
    return arrow::MakeArray(arrow::ArrayData::Make(type, rows, buffers, data));
  }

 private:
  arrow::TypedBufferBuilder<bool> valid_;
  arrow::TypedBufferBuilder<int32_t> offsets_;
};

class TextColumnParser {
 public:
  TextColumnParser(const std::string& name, const TextStyle& style, bool is_key)
      : name_(name), style_(style), is_key_(is_key) {}

  Column Parse(std::span<const CellText> items, const DataType& type, bool json) {
    if (type.is_float_vector()) return ParseVectors(items, json);
    if (type.kind == TypeKind::kRow) return ParseStructs(items, type, json);
    if (type.is_nested()) return ParseLists(items, type, json);
    std::vector<Datum> values;
    for (const CellText& item : items) {
      values.push_back(AtRow(item.row, name_, [&]() -> Datum {
        const auto text = Contents(item, type, json, texts_.emplace_back());
        const Datum value = text ? ParseScalar(*text, type) : Datum();
        if (texts_.back().empty()) texts_.pop_back();
        return value;
      }));
    }
    return BuildColumn(type, values);
  }

 private:
  // The value's text without JSON quotes, or nullopt for null. It is trimmed unless `type` is text.
  static std::optional<std::string_view> Contents(const CellText& item, const DataType& type,
                                                  bool json, std::string& scratch) {
    std::optional<std::string_view> text = item.text;
    if (text && json) {
      if (IsJsonNull(*text) || (*text == "NaN" && !type.is_real())) {
        text.reset();
      } else if (IsJsonString(*text)) {
        text = Unquote(*text, scratch);
      }
    }
    if (text && !type.is_text()) {
      if (auto narrow = !type.is_nested() || type.is_float_vector() ? WithoutFullWidth(*text)
                                                                    : std::nullopt) {
        text = scratch = std::move(*narrow);
      }
      text = Trim(*text);
      const bool value =
          (type.is_real() && ParseNonFinite(*text)) || (type.is_bytes() && text->empty());
      if (!value && IsNullWord(*text)) text.reset();
    }
    if (!text && !type.nullable)
      FailValue("the value is null, but the column is a key or NOT NULL");
    return text;
  }

  [[noreturn]] static void FailType(std::string_view text, DataType type,
                                    std::string_view why = "") {
    type.nullable = true;
    FailValue("'{}' cannot be stored as {}{}", Excerpt(text), type.ToString(), why);
  }

  Datum ParseScalar(std::string_view text, const DataType& type) {
    if (type.is_text()) return text;
    if (type.is_bytes()) return ParseBytes(text, type);
    if (type.kind == TypeKind::kBoolean) {
      const std::string word = "," + Lower(text) + ",";
      const auto among = [&](std::string_view words) {
        return words.find(word) != words.npos && text.find(',') == text.npos;
      };
      if (!among(",true,t,yes,y,1,") && !among(",false,f,no,n,0,")) FailType(text, type);
      return int64_t{among(",true,t,yes,y,1,") ? 1 : 0};
    }
    if (type.kind <= TypeKind::kDecimal) return ParseNumber(text, type);
    if (type.kind != TypeKind::kTime) return ParseDateTime(text, type);
    const std::optional<int64_t> nanos = ParseTimeOfDay(text);
    if (!nanos || *nanos % kNanosPerMilli != 0) FailType(text, type);
    return *nanos / kNanosPerMilli;
  }

  Datum ParseBytes(std::string_view text, const DataType& type) {
    if (auto uuid = ParseUuid(text)) return std::string_view(texts_.back() = std::move(*uuid));
    std::string bytes;
    const std::string_view hex = text.substr(text.starts_with("\\x") ? 2 : 0);
    for (size_t i = 0; i < hex.size(); i += 2) {
      uint8_t byte = 0;
      if (i + 1 == hex.size() ||
          std::from_chars(&hex[i], &hex[i] + 2, byte, 16).ptr != &hex[i] + 2) {
        FailType(text, type, "; expected hexadecimal");
      }
      bytes += static_cast<char>(byte);
    }
    return std::string_view(texts_.back() = std::move(bytes));
  }

  Numeral ReadNumeral(std::string_view text, const DataType& type) const {
    const char mark = style_.decimal_mark;
    const std::optional<Numeral> numeral = Numeral::Parse(text, mark == 0 ? '.' : mark);
    const std::optional<Numeral> other = mark == 0 ? Numeral::Parse(text, ',') : std::nullopt;
    if (numeral && other && !numeral->Equals(*other)) {
      throw BadRow(
          0,
          fmt::format("in '{}', the mark may divide the thousands or the decimals; give {}", text,
                      OptionHint("decimal", "point or comma")),
          /*skippable=*/false);
    }
    if (!numeral && !other) FailType(text, type);
    return numeral ? *numeral : *other;
  }

  Datum ParseNumber(std::string_view text, const DataType& type) const {
    const auto amount = style_.currency.empty() ? std::nullopt : Amount::Split(text);
    if (amount) text = amount->number;
    if (const auto special = type.is_real() ? ParseNonFinite(text) : std::nullopt) return *special;
    const Numeral numeral = ReadNumeral(text, type);
    if (is_key_ && type.is_integer() && (numeral.padded || numeral.scientific)) {
      FailType(text, type,
               numeral.padded ? " without changing the key"
                              : ": a spreadsheet may have rounded the key");
    }
    if (is_key_ && numeral.fraction && !numeral.scientific) {
      const std::optional<Int128> whole = numeral.Scaled(0);
      if (type.is_integer() && whole && !IsExactInDouble(*whole)) {
        FailType(text, type, ": the key was saved as a float, which may have rounded it");
      }
      if (type.is_real() && !whole && text.ends_with('0')) {
        FailType(text, type, " without changing the key");
      }
    }
    if (type.is_real()) {
      const std::optional<double> value = numeral.Real(type.kind == TypeKind::kFloat);
      if (!value) FailType(text, type, " without loss");
      return *value;
    }
    const bool decimal = type.kind == TypeKind::kDecimal;
    const int bits = 8 << (static_cast<int>(type.kind) - static_cast<int>(TypeKind::kTinyInt));
    const Int128 beyond = decimal ? PowerOfTen(type.size) : Int128{1} << (bits - 1);
    const std::optional<Int128> value = numeral.Scaled(type.scale);
    if (!value || *value >= beyond || *value < (decimal ? 1 : 0) - beyond)
      FailType(text, type, " without loss");
    return decimal ? Datum(*value) : Datum(static_cast<int64_t>(*value));
  }

  DateTime ReadDateTime(std::string_view text, const DataType& type) const {
    const std::string dashed =
        text.size() == 8 && ParseInt(text)
            ? fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6))
            : std::string(text);
    const bool known = style_.date_order != DateOrder::kUnknown;
    const auto date_time = DateTime::Parse(dashed, known ? style_.date_order : DateOrder::kDayFirst,
                                           style_.order_given);
    const auto other =
        known ? std::nullopt : DateTime::Parse(dashed, DateOrder::kMonthFirst, false);
    if (!date_time && !other) {
      // Spreadsheets count days from 1900 or 1904, and programs count days or less from 1970.
      const bool is_number = Numeral::Parse(text, '.') || Numeral::Parse(text, ',');
      FailType(text, type,
               is_number ? ": a number, such as a spreadsheet's serial date, does not say what it "
                           "counts or since when; save the dates as 2026-01-31"
                         : "");
    }
    const DateTime found = date_time ? *date_time : *other;
    if ((found.short_year != 0 && !style_.order_given) ||
        (date_time && other && date_time->nanos != other->nanos)) {
      throw BadRow(0,
                   fmt::format("'{}' may start with the day or the month; give {}", text,
                               OptionHint("date_order", "dmy or mdy")),
                   /*skippable=*/false);
    }
    return found;
  }

  Datum ParseDateTime(std::string_view text, const DataType& type) const {
    const DateTime date_time = ReadDateTime(text, type);
    if (date_time.has_zone != (type.kind == TypeKind::kZonedTimestamp)) {
      FailType(text, type,
               date_time.has_zone ? ", which has no time zone" : "; add its time zone, such as Z");
    }
    const bool date = type.kind == TypeKind::kDate;
    if (date_time.nanos % (date ? kNanosPerDay : PowerOfTen(9 - type.size)) != 0 ||
        (type.size > 6 && date_time.nanos != static_cast<int64_t>(date_time.nanos))) {
      FailType(text, type, " without loss");
    }
    return date ? Datum(static_cast<int64_t>(date_time.nanos / kNanosPerDay))
                : Datum(date_time.nanos);
  }

  // Calls `visit` for each item of a JSON array or object, which must start with one of `openers`.
  // Returns false if the value is null.
  bool ForEachJsonItem(const CellText& item, const DataType& type, bool json,
                       std::string_view openers,
                       const std::function<void(const JsonItem&)>& visit) {
    return AtRow(item.row, name_, [&] {
      const auto text = Contents(item, type, json, texts_.emplace_back());
      if (!text) return false;
      if (openers.find(text->front()) == openers.npos) FailType(*text, type, "; expected JSON");
      for (const JsonItem& inner : ParseJsonItems(*text)) visit(inner);
      return true;
    });
  }

  Column ParseStructs(std::span<const CellText> items, const DataType& type, bool json) {
    NestedColumnBuilder nested;
    std::vector<std::vector<CellText>> fields(type.children.size());
    for (const CellText& item : items) {
      for (auto& field : fields) field.push_back({item.row});
      nested.Add(ForEachJsonItem(item, type, json, "{",
                                 [&](const JsonItem& member) {
                                   const auto field =
                                       std::ranges::find(type.children, member.key, &Field::name);
                                   if (field == type.children.end())
                                     FailValue("it has no field '{}'", member.key);
                                   fields[field - type.children.begin()].back().text = member.value;
                                 }),
                 0);
    }
    Columns children;
    for (size_t f = 0; f < fields.size(); ++f)
      children.push_back(Parse(fields[f], type.children[f].type, true));
    return nested.Finish(ToArrowType(type), children);
  }

  // A map is an object, or a list of [key, value]. So is a multiset, whose values are counts.
  Column ParseLists(std::span<const CellText> items, const DataType& type, bool json) {
    const bool paired = type.kind == TypeKind::kMap || type.kind == TypeKind::kMultiset;
    NestedColumnBuilder nested;
    std::vector<CellText> firsts;
    std::vector<CellText> seconds;
    for (const CellText& item : items) {
      const bool valid =
          ForEachJsonItem(item, type, json, paired ? "[{" : "[", [&](const JsonItem& inner) {
            if (!paired) return firsts.push_back({item.row, inner.value});
            std::vector<std::string_view> pair = {inner.quoted_key, inner.value};
            if (pair[0].empty() && pair[1].starts_with('[')) {
              pair.clear();
              for (const JsonItem& part : ParseJsonItems(inner.value)) pair.push_back(part.value);
            }
            if (pair.size() != 2 || pair[0].empty())
              FailValue("expected [key, value], but found '{}'", Excerpt(inner.value));
            firsts.push_back({item.row, pair[0]});
            seconds.push_back({item.row, pair[1]});
          });
      nested.Add(valid, firsts.size());
    }
    DataType first = type.children[0].type;
    first.nullable &= !paired;
    Columns children = {Parse(firsts, first, true)};
    const auto result =
        type.kind == TypeKind::kVector ? arrow::list(children[0]->type()) : ToArrowType(type);
    if (!paired) return nested.Finish(result, children);
    children.push_back(Parse(
        seconds, type.kind == TypeKind::kMap ? type.children[1].type : DataType{TypeKind::kInt},
        true));
    return nested.Finish(result, {std::make_shared<arrow::StructArray>(result->field(0)->type(),
                                                                       firsts.size(), children)});
  }

  // Vectors take nearly all of a load's parsing time, so they are parsed in parallel.
  Column ParseVectors(std::span<const CellText> items, bool json) const {
    constexpr size_t kGrain = 64;
    const DataType type = DataType::FloatVector(1);
    std::vector<std::vector<float>> pieces(CeilDiv(items.size(), kGrain));
    std::vector<int64_t> lengths(items.size(), -1);
    Context& context = CurrentOrDefault();
    // One for each piece, so that the earliest bad row is reported whichever thread fails first.
    std::vector<std::optional<BadRow>> faults(pieces.size());
    context.ParallelRanges(items.size(), kGrain, [&](size_t begin, size_t end) {
      std::vector<float>& values = pieces[begin / kGrain];
      std::string scratch;
      try {
        for (size_t i = begin; i < end; ++i) {
          AtRow(items[i].row, name_, [&] {
            const auto text = Contents(items[i], type, json, scratch);
            const size_t before = values.size();
            if (text) ParseVector(*text, style_.decimal_mark, values);
            if (text) lengths[i] = static_cast<int64_t>(values.size() - before);
          });
        }
      } catch (const BadRow& bad) {
        faults[begin / kGrain] = bad;
      }
    });
    arrow::FloatBuilder values;
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (faults[i]) throw BadRow(*faults[i]);
      if (!pieces[i].empty()) Unwrap(values.AppendValues(pieces[i]));
    }
    NestedColumnBuilder nested;
    size_t end = 0;
    for (const int64_t length : lengths)
      nested.Add(length >= 0, end += std::max<int64_t>(length, 0));
    return nested.Finish(arrow::list(arrow::float32()), {Unwrap(values.Finish())});
  }

  const std::string& name_;
  const TextStyle& style_;
  bool is_key_;
  // Owns the decoded strings that values point into until their column is built.
  std::deque<std::string> texts_;
};

}  // namespace

Column ParseColumn(const Column& text, const Field& field, const TextStyle& style, bool is_key) {
  const ColumnView cells(*text);
  std::vector<CellText> items;
  for (int64_t row = 0; row < text->length(); ++row) {
    const Datum cell = cells[row];
    items.push_back(
        {row, IsNull(cell) ? std::nullopt : std::optional(std::get<std::string_view>(cell))});
  }
  return TextColumnParser(field.name, style, is_key).Parse(items, field.type, style.json);
}

}  // namespace lakevec
