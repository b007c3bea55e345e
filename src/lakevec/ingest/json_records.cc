#include <algorithm>
#include <functional>
#include <unordered_map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/bad_row.h"
#include "lakevec/ingest/json_text.h"
#include "lakevec/ingest/records.h"

namespace lakevec {
namespace {

// What an array's contents start with, or zero.
char FirstInside(std::string_view value) {
  const std::string_view inside = Trim(value.substr(1));
  return value.front() == '[' && !inside.empty() ? inside.front() : '\0';
}

// The size of the first value, or zero if it is broken.
size_t SizeOfFirst(std::string_view text) try {
  return TakeJsonValue(text).size();
} catch (const BadRow&) {
  return 0;
}

// The first line tells, or the second if the first is no JSON at all.
bool HasValueOnEachLine(std::string_view text) {
  const auto is_value = [](std::string_view rest) {
    const std::string_view line = Trim(rest.substr(0, rest.find_first_of("\r\n")));
    return !line.empty() && SizeOfFirst(line) == line.size();
  };
  const size_t end = text.find_first_of("\r\n");
  if (end == text.npos) return false;
  const bool stray = text.front() != '[' && (text.front() != '{' || SizeOfFirst(text) == 0);
  return is_value(text) || (stray && is_value(Trim(text.substr(end))));
}

class Json final : public Records {
 public:
  explicit Json(std::string_view text) : text_(text), rows_(Trim(text)) {
    if (HasValueOnEachLine(rows_)) {
      layout_ = Layout::kLines;
    } else if (const char inside = FirstInside(rows_);
               inside == '{' || inside == '[' || inside == ']') {
      layout_ = Layout::kArray;
    } else if (rows_.front() == '{' && SizeOfFirst(rows_) == rows_.size()) {
      Fatally([&] { LookInside(); });
    }
    is_matrix_ = layout_ != Layout::kColumns &&
                 (layout_ == Layout::kArray ? FirstInside(rows_) : rows_.front()) == '[';
    if (is_matrix_) names_ = {"vector"};
    Rewind();
  }

  void Rewind() final {
    rest_ = rows_;
    counted_ = text_.data();
    line_ = 1;
    items_.clear();
    if (layout_ == Layout::kArray) items_.emplace_back(rows_);
    for (const std::string_view column : columns_) items_.emplace_back(column);
  }

  bool Next(Record& record) override {
    record.cells.assign(names_.size(), {});
    record.problem.clear();
    std::string_view row;
    bool more = false;
    Fatally([&] { more = layout_ == Layout::kColumns ? NextOfColumns(record) : NextRow(row); });
    if (!more) return false;
    record.line = LineAt(layout_ == Layout::kColumns ? record.cells[0].text.data() : row.data());
    try {
      if (layout_ != Layout::kColumns) Divide(row, record);
    } catch (const BadRow& bad) {
      record.problem = bad.what();
    }
    return true;
  }

  size_t offset() const override { return counted_ - text_.data(); }

 private:
  enum class Layout {
    kValues,   // One after another, over any number of lines.
    kLines,    // One on each, so a broken one spoils no other.
    kArray,    // Its elements.
    kColumns,  // An object with an array, or pandas's object, for each.
  };

  // A lone object is a row, unless it wraps the rows or holds their columns.
  void LookInside() {
    std::vector<std::string> names;
    std::vector<std::string_view> values;
    for (JsonItems members(rows_); members.Next();) {
      names.push_back(members.key());
      values.push_back(members.value());
      Require(names.size() <= kMaxColumns, "the object has more than {} members", kMaxColumns);
    }
    const auto nested = [](std::string_view value) { return value[0] == '[' || value[0] == '{'; };
    const auto numbers = [](std::string_view value) {
      return std::string_view("-0123456789").find(FirstInside(value)) != value.npos;
    };
    if (std::ranges::count(values, '{', FirstInside) == 1 &&
        std::ranges::none_of(values, numbers)) {
      layout_ = Layout::kArray;
      rows_ = *std::ranges::find(values, '{', FirstInside);
    } else if (!values.empty() && std::ranges::all_of(values, nested)) {
      layout_ = Layout::kColumns;
      names_ = std::move(names);
      columns_ = std::move(values);
    }
  }

  bool NextRow(std::string_view& row) {
    if (layout_ == Layout::kArray) {
      if (!items_[0].Next()) return false;
      row = items_[0].value();
      return true;
    }
    rest_.remove_prefix(std::min(rest_.find_first_not_of(", \t\r\n"), rest_.size()));
    if (rest_.empty()) return false;
    if (layout_ == Layout::kValues) {
      row = TakeJsonValue(rest_);
      return true;
    }
    const auto end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    row = Trim({rest_.begin(), end});
    rest_ = {end, rest_.end()};
    return true;
  }

  bool NextOfColumns(Record& record) {
    const bool more = items_[0].Next();
    for (size_t c = 0; c < items_.size(); ++c) {
      Require(c == 0 || (items_[c].Next() == more && items_[c].key() == items_[0].key()),
              "the columns '{}' and '{}' have different rows", names_[0], names_[c]);
      record.cells[c] = {items_[c].value(), true};
    }
    return more;
  }

  void Divide(std::string_view row, Record& record) {
    if (!row.starts_with(is_matrix_ ? '[' : '{')) {
      FailValue("expected a JSON {}, but found '{}'", is_matrix_ ? "array" : "object",
                Excerpt(row));
    }
    if (is_matrix_) {
      record.cells[0] = {row, true};
      return;
    }
    std::vector<std::pair<std::string, std::string_view>> members;
    for (JsonItems items(row); items.Next();) {
      members.emplace_back(items.key(), items.value());
      if (members.size() > kMaxColumns) FailValue("it has more than {} members", kMaxColumns);
    }
    for (const auto& [name, value] : members) {
      const size_t column = places_.try_emplace(name, names_.size()).first->second;
      if (column == names_.size()) {
        Require(column < kMaxColumns, "the rows have more than {} names", kMaxColumns);
        names_.push_back(name);
        record.cells.emplace_back();
      }
      if (record.cells[column].present) FailValue("it has '{}' twice", name);
      record.cells[column] = {value, true};
    }
  }

  int64_t LineAt(const char* place) {
    if (place > counted_) line_ += std::count(std::exchange(counted_, place), place, '\n');
    return line_;
  }

  // After a fault between rows, nothing tells where the next one starts.
  void Fatally(const std::function<void()>& step) try { step(); } catch (const BadRow& bad) {
    const char* place = items_.empty() ? rest_.data() : items_[0].position();
    Fail(Errc::kInvalidArgument, "line {}: {}", LineAt(place), bad.what());
  }

  const std::string_view text_;
  std::string_view rows_;
  std::vector<std::string_view> columns_;
  Layout layout_ = Layout::kValues;
  std::unordered_map<std::string, size_t> places_;  // Of the names.

  std::string_view rest_ = rows_;
  std::vector<JsonItems> items_;
  const char* counted_ = text_.data();  // Up to here there are `line_` lines.
  int64_t line_ = 1;
};

}  // namespace

std::unique_ptr<Records> JsonRecords(std::string_view text) {
  Require(!Trim(text).empty(), "the file is blank");
  return std::make_unique<Json>(text);
}

}  // namespace lakevec
