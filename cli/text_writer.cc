#include "text_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "lakevec/engine/support.h"
#include "value_text.h"

namespace lakevec::cli {
namespace {

using Cells = std::vector<std::vector<std::string>>;

constexpr size_t kAlignedRows = 4096;  // A readable table is aligned this many rows at a time.
constexpr size_t kNarrowest = 14;      // No column is cut below this.
constexpr size_t kGap = 2;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::vector<DataType> TypesOf(const arrow::Schema& schema) {
  std::vector<DataType> types;
  for (const auto& field : schema.fields()) types.push_back(FromArrowField(*field));
  return types;
}

bool IsNumber(const DataType& type) {
  return type.kind > TypeKind::kBoolean && type.kind <= TypeKind::kDecimal;
}

void ForEachRow(
    const NextBatch& next, ByteSink& sink,
    const std::function<void(const arrow::RecordBatch&, int64_t, std::string&)>& append) {
  std::string out;
  while (const auto batch = next()) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      append(*batch, row, out);
      if (out.size() >= 1 << 16) sink.Append(std::exchange(out, {}));
    }
  }
  sink.Append(out);
}

// Which columns a terminal has room for, and how wide each may be. Numbers are never cut.
class ColumnWidths {
 public:
  ColumnWidths(const Cells& rows, const std::vector<DataType>& types, std::optional<size_t> room)
      : shown_(types.size()), widths_(types.size()) {
    std::iota(shown_.begin(), shown_.end(), 0);
    for (const size_t c : shown_) {
      numeric_.push_back(IsNumber(types[c]));
      for (const auto& row : rows) widths_[c] = std::max(widths_[c], TextWidth(row[c]));
    }
    if (!room) return;
    // The last column is never dropped, since in a search's result it is the distance.
    while (shown_.size() > 2 && Total(kNarrowest) > *room) {
      hidden_.insert(hidden_.begin(), rows[0][shown_[shown_.size() - 2]]);
      shown_.erase(shown_.end() - 2);
    }
    most_ = *room;
    while (most_ > kNarrowest && Total(most_) > *room) --most_;
  }

  const std::vector<std::string>& hidden() const { return hidden_; }

  std::string Print(const Cells& rows, bool has_header) const {
    std::vector<bool> numeric;
    for (const size_t c : shown_) numeric.push_back(numeric_[c]);
    Cells cut;
    for (const auto& row : rows) {
      cut.emplace_back();
      for (const size_t c : shown_) {
        cut.back().push_back(numeric_[c] ? row[c] : Abridged(row[c], most_));
      }
    }
    if (has_header) {
      std::vector<std::string> rule;
      for (const std::string& name : cut[0]) rule.emplace_back(TextWidth(name), '-');
      cut.insert(cut.begin() + 1, rule);
    }
    return Align(cut, numeric);
  }

 private:
  size_t Total(size_t most) const {
    size_t total = 0;
    for (const size_t c : shown_) {
      total += (total > 0 ? kGap : 0) + (numeric_[c] ? widths_[c] : std::min(widths_[c], most));
    }
    return total;
  }

  std::vector<size_t> shown_;
  std::vector<size_t> widths_;
  std::vector<bool> numeric_;
  std::vector<std::string> hidden_;
  size_t most_ = std::numeric_limits<size_t>::max();
};

// Puts an apostrophe before what could start a formula. A spreadsheet that expects semicolons
// passes over our quotes, so a cell may also begin after one of those, a tab or a line's end.
std::string Disarmed(std::string_view text) {
  std::string safe;
  bool at_start = true;
  for (const char c : text) {
    if (at_start && std::string_view("=+-@").find(c) != std::string_view::npos) safe += '\'';
    safe += c;
    at_start = std::string_view(";\t\r\n").find(c) != std::string_view::npos ||
               (at_start && (c == ' ' || c == '"'));
  }
  return safe;
}

// Quotes also tell a text from the null, number or date that it resembles.
std::string CsvField(std::string text, bool is_text, CsvDialect dialect) {
  if (dialect.for_terminal) text = Printable(text);
  const bool plain = !text.empty() && text.find_first_of(",;|\t\"\r\n") == std::string::npos &&
                     (!is_text || (Trim(text) == text && ReadsAsText(text)));
  if (plain) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

void WriteTable(const arrow::Schema& schema, const NextBatch& next, std::optional<size_t> width,
                ByteSink& sink) {
  const std::vector<DataType> types = TypesOf(schema);
  Cells rows(1);
  for (const std::string& name : schema.field_names()) rows[0].push_back(Printable(name));
  std::optional<ColumnWidths> layout;
  const auto flush = [&] {
    const bool first = !layout;
    if (first) layout.emplace(rows, types, width);
    return layout->Print(std::exchange(rows, {}), first);
  };
  ForEachRow(next, sink, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
    if (rows.size() == kAlignedRows) out += flush();
    rows.emplace_back();
    for (int c = 0; c < batch.num_columns(); ++c) {
      rows.back().push_back(ShortText(types[c], *batch.column(c), row));
    }
  });
  sink.Append(flush());
  if (layout && !layout->hidden().empty()) {
    sink.Append(fmt::format("No room for {}; choose with --columns.\n", Join(layout->hidden())));
  }
}

void WriteCsv(const arrow::Schema& schema, const NextBatch& next, CsvDialect dialect,
              ByteSink& sink) {
  const std::vector<DataType> types = TypesOf(schema);
  std::vector<std::string> fields;
  const auto line = [&] {
    return Join(fields, {&dialect.delimiter, 1}) + (dialect.for_spreadsheet ? "\r\n" : "\n");
  };
  for (const std::string& name : schema.field_names()) {
    fields.push_back(CsvField(dialect.for_spreadsheet ? Disarmed(name) : name, false, dialect));
  }
  if (dialect.for_spreadsheet) sink.Append(kByteOrderMark);
  sink.Append(line());
  ForEachRow(next, sink, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
    for (int c = 0; c < batch.num_columns(); ++c) {
      std::string text = PlainText(types[c], *batch.column(c), row);
      const bool numeral = IsNumber(types[c]) && !text.ends_with("Infinity");
      if (dialect.for_spreadsheet && !numeral) text = Disarmed(text);
      const bool is_text = types[c].is_text() || types[c].is_bytes();
      fields[c] = batch.column(c)->IsNull(row) ? "" : CsvField(std::move(text), is_text, dialect);
    }
    out += line();
  });
}

void WriteJson(const arrow::Schema& schema, const NextBatch& next, bool as_array, ByteSink& sink) {
  const std::vector<DataType> types = TypesOf(schema);
  bool first = true;
  ForEachRow(next, sink, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
    if (as_array) out += first ? "[\n" : ",\n";
    first = false;
    out += '{';
    for (int c = 0; c < batch.num_columns(); ++c) {
      if (c > 0) out += ',';
      AppendJsonString(schema.field(c)->name(), out);
      out += ':';
      AppendJson(types[c], *batch.column(c), row, out);
    }
    out += as_array ? "}" : "}\n";
  });
  if (as_array) sink.Append(first ? "[]\n" : "\n]\n");
}

}  // namespace lakevec::cli
