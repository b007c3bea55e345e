#include <algorithm>
#include <functional>
#include <unordered_map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/bad_row.h"
#include "lakevec/ingest/json_orient.h"
#include "lakevec/ingest/json_text.h"
#include "lakevec/ingest/pandas_index.h"
#include "lakevec/ingest/records.h"
#include "lakevec/ingest/spellings.h"

namespace lakevec {
namespace {

// An object's names are strings, though pandas's labels may have been numbers.
std::string_view LabelOf(const JsonItems& member) {
  const std::string_view quoted = member.quoted_key();
  const std::string_view bare = quoted.substr(1, quoted.size() - 2);
  const std::optional<Numeral> number = Numeral::Parse(bare, '.');
  return number && !number->padded && !number->grouped && !number->scientific ? bare : quoted;
}

std::vector<std::string_view> ElementsOfArray(std::string_view array) {
  if (!array.starts_with('[')) FailValue("expected a JSON array, but found '{}'", Excerpt(array));
  std::vector<std::string_view> elements;
  for (JsonItems items(array); items.Next();) {
    elements.push_back(items.value());
    if (elements.size() > kMaxColumns) FailValue("it has more than {} values", kMaxColumns);
  }
  return elements;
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
    if (layout_ <= Layout::kArray) {
      is_matrix_ = (layout_ == Layout::kArray ? FirstInside(rows_) : rows_.front()) == '[';
    }
    if (is_matrix_) names_.emplace_back("vector");
    Rewind();
  }

  // The number of leading columns that are a pandas index.
  size_t levels() const { return levels_; }

  void Rewind() final {
    rest_ = rows_;
    counted_ = text_.data();
    line_ = 1;
    items_.clear();
    if (layout_ == Layout::kArray || layout_ == Layout::kIndex) items_.emplace_back(rows_);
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
      if (layout_ == Layout::kIndex) record.cells[0] = {LabelOf(items_[0]), true};
      if (layout_ == Layout::kSplit) {
        DivideSplit(record);
      } else if (layout_ != Layout::kColumns) {
        Divide(row, record);
      }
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
    kIndex,    // An object with a row under each label.
    kSplit,    // An array of rows without names, and perhaps an array of their labels.
  };

  // A lone object is a row, unless it wraps the rows or holds their columns.
  void LookInside() {
    switch (FindOrient(rows_)) {
      case JsonOrient::kRow:
        return;
      case JsonOrient::kWrapped:
        return OpenWrapped();
      case JsonOrient::kColumns:
        return OpenColumns();
      case JsonOrient::kIndex:
        return OpenIndex();
      case JsonOrient::kSplit:
        return OpenSplit();
    }
  }

  void AddUnnamedLevels(size_t count) { names_.resize(levels_ += count); }

  void OpenWrapped() {
    layout_ = Layout::kArray;
    // pandas lists the index's levels here, and makes up names for those that have none.
    const std::string_view schema = JsonMember(rows_, "schema");
    const std::string_view index = JsonMember(schema, "primaryKey");
    if (!JsonMember(schema, "pandas_version").empty() && index.starts_with('[')) {
      for (const std::string_view level : ElementsOfArray(index)) {
        const std::string name = JsonText(level);
        const bool made_up = name == "index" || name == fmt::format("level_{}", levels_);
        // Only leading columns can go without a name.
        names_.push_back(made_up && (names_.empty() || names_.back().empty()) ? "" : name);
        places_[name] = levels_++;
      }
    }
    JsonItems members(rows_);
    while (members.Next() && FirstInside(members.value()) != '{') continue;
    rows_ = members.value();
  }

  void OpenColumns() {
    layout_ = Layout::kColumns;
    for (JsonItems members(rows_); members.Next();) {
      if (columns_.empty() && members.value().starts_with('{')) AddUnnamedLevels(1);
      names_.push_back(members.key());
      columns_.push_back(members.value());
    }
  }

  void OpenIndex() {
    layout_ = Layout::kIndex;
    AddUnnamedLevels(1);
    JsonItems members(rows_);
    is_matrix_ = members.Next() && members.value().starts_with('[');
  }

  void OpenSplit() {
    layout_ = Layout::kSplit;
    columns_ = {JsonMember(rows_, "data")};
    if (const std::string_view index = JsonMember(rows_, "index"); !index.empty()) {
      columns_.push_back(index);
      JsonItems labels(index);
      const bool several = labels.Next() && labels.value().starts_with('[');
      AddUnnamedLevels(several ? std::max<size_t>(1, ElementsOfArray(labels.value()).size()) : 1);
    }
    const std::string_view name = JsonMember(rows_, "name");
    is_series_ = !name.empty();
    is_matrix_ = is_series_ && IsJsonNull(name);
    if (is_matrix_) return;
    for (const std::string_view column :
         is_series_ ? std::vector{name} : ElementsOfArray(JsonMember(rows_, "columns"))) {
      names_.push_back(JsonText(column));
    }
  }

  bool NextRow(std::string_view& row) {
    if (!items_.empty()) {
      const bool more = items_[0].Next();
      Require(items_.size() == 1 || items_[1].Next() == more,
              "the index and the data have different lengths");
      row = items_[0].value();
      return more;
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
              "the columns '{}' and '{}' have different rows", names_[levels_],
              names_[levels_ + c]);
      record.cells[levels_ + c] = {items_[c].value(), true};
    }
    if (more && levels_ > 0) record.cells[0] = {LabelOf(items_[0]), true};
    return more;
  }

  void DivideSplit(Record& record) const {
    std::vector<std::string_view> values;
    const auto add = [&](std::string_view value, bool several) {
      if (!several) return values.push_back(value);
      std::ranges::copy(ElementsOfArray(value), std::back_inserter(values));
    };
    if (levels_ > 0) add(items_[1].value(), items_[1].value().starts_with('['));
    add(items_[0].value(), !is_series_);
    if (values.size() != names_.size()) {
      FailValue("it has {} labels and values, expected {}", values.size(), names_.size());
    }
    for (size_t c = 0; c < values.size(); ++c) record.cells[c] = {values[c], true};
  }

  void Divide(std::string_view row, Record& record) {
    if (!row.starts_with(is_matrix_ ? '[' : '{')) {
      FailValue("expected a JSON {}, but found '{}'", is_matrix_ ? "array" : "object",
                Excerpt(row));
    }
    if (is_matrix_) {
      record.cells.back() = {row, true};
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
  size_t levels_ = 0;
  bool is_series_ = false;
  std::unordered_map<std::string, size_t> places_;  // Of the names.

  std::string_view rest_ = rows_;
  std::vector<JsonItems> items_;
  const char* counted_ = text_.data();  // Up to here there are `line_` lines.
  int64_t line_ = 1;
};

// A frame whose columns are 0, 1, 2 and so on, with those joined into one cell.
class JsonMatrix final : public Records {
 public:
  explicit JsonMatrix(std::unique_ptr<Json> frame)
      : frame_(std::move(frame)), width_(frame_->names().size()) {
    names_ = frame_->names();
    names_.resize(frame_->levels());
    names_.emplace_back("vector");
    is_matrix_ = true;
  }

  bool Next(Record& record) override {
    if (!frame_->Next(record)) return false;
    record.unescaped.assign(1, "[");
    std::string& vector = record.unescaped[0];
    for (size_t c = frame_->levels(); c < record.cells.size(); ++c) {
      const TextCell& cell = record.cells[c];
      if (c < width_) vector.append(cell.present ? cell.text : "null") += ',';
      if (c >= width_ && cell.present) record.problem = "it has more members than the first row";
    }
    vector.back() = ']';
    record.cells.resize(frame_->levels());
    record.cells.push_back({vector, true});
    return true;
  }
  void Rewind() override { frame_->Rewind(); }
  size_t offset() const override { return frame_->offset(); }

 private:
  std::unique_ptr<Json> frame_;
  size_t width_;
};

}  // namespace

std::unique_ptr<Records> JsonRecords(std::string_view text) {
  Require(!Trim(text).empty(), "the file is blank");
  auto json = std::make_unique<Json>(text);
  Record first;
  json->Next(first);  // That gives the names.
  json->Rewind();
  const auto columns = std::span(json->names()).subspan(json->levels());
  if (columns.size() > 1 && CountFromZero(columns))
    return std::make_unique<JsonMatrix>(std::move(json));
  return json;
}

}  // namespace lakevec
