#include "value_text.h"

#include <arrow/array/array_nested.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

constexpr int64_t kShownElements = 3;
constexpr size_t kShownWidth = 61;

std::shared_ptr<arrow::Array> Elements(const arrow::Array& column, int64_t row) {
  if (column.type_id() == arrow::Type::FIXED_SIZE_LIST) {
    return static_cast<const arrow::FixedSizeListArray&>(column).value_slice(row);
  }
  return static_cast<const arrow::ListArray&>(column).value_slice(row);
}

// A row's fields as an object, or a map entry's as a list.
void AppendFields(const DataType& type, const arrow::Array& column, int64_t row, std::string& out) {
  const bool named = type.kind == TypeKind::kRow;
  out += named ? '{' : '[';
  for (int i = 0; i < std::ssize(type.children); ++i) {
    if (i > 0) out += ',';
    if (named) {
      AppendJsonString(type.children[i].name, out);
      out += ':';
    }
    AppendJson(type.children[i].type, *static_cast<const arrow::StructArray&>(column).field(i), row,
               out);
  }
  out += named ? '}' : ']';
}

}  // namespace

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  for (size_t i = 0; i < text.size(); ++i) {
    // The control characters U+0080 to U+009F are escaped too, since terminals act on them.
    const bool high_control =
        text[i] == '\xC2' && i + 1 < text.size() && static_cast<uint8_t>(text[i + 1]) < 0xA0;
    const char c = text[high_control ? ++i : i];
    if (c == '"' || c == '\\') out += '\\';
    if (high_control || static_cast<uint8_t>(c) < 0x20 || c == 0x7F) {
      out += fmt::format("\\u{:04x}", static_cast<uint8_t>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

void AppendJson(const DataType& type, const arrow::Array& column, int64_t row, std::string& out) {
  const Datum value = ColumnView(column)[row];
  if (IsNull(value)) {
    out += "null";
  } else if (type.kind == TypeKind::kRow) {
    AppendFields(type, column, row, out);
  } else if (type.is_nested()) {
    const auto elements = Elements(column, row);
    out += '[';
    for (int64_t i = 0; i < elements->length(); ++i) {
      if (i > 0) out += ',';
      if (type.kind == TypeKind::kMap) {
        AppendFields(type, *elements, i, out);
      } else {
        AppendJson(type.children[0].type, *elements, i, out);
      }
    }
    out += ']';
  } else if (type.is_real() ? std::isfinite(std::get<double>(value))
                            : type.kind <= TypeKind::kDecimal) {
    out += FormatDatum(type, value);
  } else {
    AppendJsonString(FormatDatum(type, value), out);
  }
}

std::string PlainText(const DataType& type, const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return "";
  if (!type.is_nested()) return FormatDatum(type, ColumnView(column)[row]);
  std::string json;
  AppendJson(type, column, row, json);
  return json;
}

std::string ShortText(const DataType& type, const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return "null";
  if (type.kind == TypeKind::kVector || type.kind == TypeKind::kArray) {
    const auto elements = Elements(column, row);
    std::vector<std::string> shown;
    for (int64_t i = 0; i < std::min(elements->length(), kShownElements); ++i) {
      shown.push_back(ShortText(type.children[0].type, *elements, i));
    }
    if (elements->length() > kShownElements) {
      shown.push_back(fmt::format("… {} more", elements->length() - kShownElements));
    }
    return "[" + Join(shown) + "]";
  }
  return Abridged(Printable(PlainText(type, column, row)), kShownWidth);
}

std::string Abridged(const std::string& text, size_t width) {
  if (TextWidth(text) <= width) return text;
  size_t end = 0;
  for (size_t used = 0;;) {
    size_t next = end + 1;
    while (next < text.size() && !StartsCharacter(text[next])) ++next;
    used += TextWidth(std::string_view(text).substr(end, next - end));
    if (used >= width) return text.substr(0, end) + "…";
    end = next;
  }
}

}  // namespace lakevec::cli
