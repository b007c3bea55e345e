// Divides a JSON file into records. JsonItemStream or the line ends delimit each row, and
// ParseJsonItems splits the row into cells.
#include <algorithm>
#include <functional>
#include <unordered_map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/json_orient.h"
#include "lakevec/ingest/text/records.h"
#include "lakevec/ingest/text/spellings.h"

namespace lakevec {
namespace {

// The row label in a member's key. JSON quotes every key, so a plain number is returned without its
// quotes, and is then inferred as a number.
std::string_view LabelOf(const JsonItem& member) {
  const std::string_view quoted = member.quoted_key;
  const std::string_view bare = quoted.substr(1, quoted.size() - 2);
  const std::optional<Numeral> number = Numeral::Parse(bare, '.');
  return number && !number->padded && !number->grouped && !number->scientific ? bare : quoted;
}

std::vector<JsonItem> ElementsOfArray(std::string_view array) {
  if (!IsJsonArray(array)) FailValue("expected a JSON array, but found '{}'", Excerpt(array));
  return ParseJsonItems(array, kMaxColumns);
}

// The size in bytes of the first value in `text`, or zero if it is malformed.
size_t SizeOfFirstValue(std::string_view text) try {
  return TakeJsonValue(text).size();
} catch (const BadRow&) {
  return 0;
}

// The offset of the first LF or CR, or the size of `text`. It searches a window at a time, so that
// a file with only one of the two is not scanned to its end for each line.
size_t EndOfLine(std::string_view text) {
  constexpr size_t kWindowBytes = 1024;
  for (size_t at = 0; at < text.size(); at += kWindowBytes) {
    const std::string_view window = text.substr(at, kWindowBytes);
    const size_t end = std::min(window.find('\n'), window.find('\r'));
    if (end != window.npos) return at + end;
  }
  return text.size();
}

// Whether the text is JSON Lines. The first line decides, or the second if the first is not JSON at
// all.
bool HasValueOnEachLine(std::string_view text) {
  const auto is_value = [](std::string_view rest) {
    const std::string_view line = Trim(rest.substr(0, EndOfLine(rest)));
    return !line.empty() && SizeOfFirstValue(line) == line.size();
  };
  const size_t end = EndOfLine(text);
  if (end == text.size()) return false;
  const bool stray = text.front() != '[' && (text.front() != '{' || SizeOfFirstValue(text) == 0);
  return is_value(text) || (stray && is_value(Trim(text.substr(end))));
}

class JsonRecordReader final : public TextRecordReader {
 public:
  explicit JsonRecordReader(std::string_view text) : text_(text), rows_(Trim(text)) {
    if (HasValueOnEachLine(rows_)) {
      arrangement_ = RowArrangement::kLines;
    } else if (const char inside = FirstInside(rows_);
               inside == '{' || inside == '[' || inside == ']') {
      arrangement_ = RowArrangement::kArray;
    } else if (rows_.front() == '{' && SizeOfFirstValue(rows_) == rows_.size()) {
      WithoutSkipping([&] { OpenSingleObject(); });
    }
    if (arrangement_ <= RowArrangement::kArray) {
      is_matrix_ =
          (arrangement_ == RowArrangement::kArray ? FirstInside(rows_) : rows_.front()) == '[';
    }
    if (is_matrix_) names_.emplace_back("vector");
    Rewind();
  }

  void Rewind() final {
    rest_ = rows_;
    counted_ = text_.data();
    line_ = 1;
    items_.clear();
    if (arrangement_ == RowArrangement::kArray || arrangement_ == RowArrangement::kIndex)
      items_.emplace_back(rows_);
    for (const std::string_view column : columns_) items_.emplace_back(column);
  }

  bool Next(TextRecord& record) override {
    record.cells.assign(names_.size(), {});
    record.problem.clear();
    std::string_view row;
    bool more = false;
    WithoutSkipping([&] {
      more = arrangement_ == RowArrangement::kColumns ? NextOfColumns(record) : NextRow(row);
    });
    if (!more) return false;
    record.line =
        LineAt(arrangement_ == RowArrangement::kColumns ? record.cells[0].text.data() : row.data());
    try {
      if (arrangement_ == RowArrangement::kIndex)
        record.cells[0] = {LabelOf(items_[0].item()), true};
      if (arrangement_ == RowArrangement::kSplit) {
        ReadSplitOrientCells(record);
      } else if (arrangement_ != RowArrangement::kColumns) {
        ReadCells(row, record);
      }
    } catch (const BadRow& bad) {
      record.problem = bad.what();
    }
    return true;
  }

  size_t offset() const override { return counted_ - text_.data(); }

 private:
  enum class RowArrangement {
    kValues,   // Rows follow each other, and each may span several lines.
    kLines,    // One row on each line, so a malformed row does not affect the next.
    kArray,    // The rows are the elements of one array.
    kColumns,  // One member for each column: an array, or an object keyed by row label.
    kIndex,    // An object with a row under each label.
    kSplit,    // An array of rows without names, and perhaps an array of their labels.
  };

  // Sets up for a file that is one object, which may be a single row or a whole table.
  void OpenSingleObject() {
    const std::vector<JsonItem> members = LeadingMembers(rows_);
    switch (FindOrient(members)) {
      case JsonOrient::kRow:
        return;
      case JsonOrient::kWrapped:
        return OpenWrapped(members);
      case JsonOrient::kColumns:
        return OpenColumns(members);
      case JsonOrient::kIndex:
        return OpenIndex(members);
      case JsonOrient::kSplit:
        return OpenSplit(members);
    }
  }

  void AddUnnamedLevels(size_t count) { names_.resize(levels_ += count); }

  void OpenWrapped(const std::vector<JsonItem>& members) {
    arrangement_ = RowArrangement::kArray;
    // With orient="table", pandas lists the index's levels as the primary key, and makes up names
    // for the unnamed ones.
    const std::string_view schema = FindJsonMember(members, "schema");
    const std::string_view index = FindJsonMember(schema, "primaryKey");
    if (!FindJsonMember(schema, "pandas_version").empty() && index.starts_with('[')) {
      for (const JsonItem& level : ElementsOfArray(index)) {
        const std::string name = JsonText(level.value);
        const bool made_up = name == "index" || name == fmt::format("level_{}", levels_);
        // Only leading columns can go without a name.
        names_.push_back(made_up && (names_.empty() || names_.back().empty()) ? "" : name);
        column_of_name_[name] = levels_++;
      }
    }
    rows_ = std::ranges::find_if(members, IsArrayOfObjects)->value;
  }

  void OpenColumns(const std::vector<JsonItem>& members) {
    arrangement_ = RowArrangement::kColumns;
    for (const JsonItem& member : members) {
      if (columns_.empty() && IsJsonObject(member.value)) AddUnnamedLevels(1);
      names_.push_back(member.key);
      columns_.push_back(member.value);
    }
  }

  void OpenIndex(const std::vector<JsonItem>& members) {
    arrangement_ = RowArrangement::kIndex;
    AddUnnamedLevels(1);
    is_matrix_ = !IsJsonObject(members[0].value);
  }

  void OpenSplit(const std::vector<JsonItem>& members) {
    arrangement_ = RowArrangement::kSplit;
    columns_ = {FindJsonMember(members, "data")};
    if (const std::string_view index = FindJsonMember(members, "index"); !index.empty()) {
      columns_.push_back(index);
      JsonItemStream labels(index);
      const bool several = labels.Next() && labels.item().value.starts_with('[');
      AddUnnamedLevels(several ? std::max<size_t>(1, ElementsOfArray(labels.item().value).size())
                               : 1);
    }
    const std::string_view name = FindJsonMember(members, "name");
    is_series_ = !name.empty();
    is_matrix_ = is_series_ && IsJsonNull(name);
    if (is_matrix_) return;
    if (is_series_) return names_.push_back(JsonText(name));
    for (const JsonItem& column : ElementsOfArray(FindJsonMember(members, "columns"))) {
      names_.push_back(JsonText(column.value));
    }
  }

  bool NextRow(std::string_view& row) {
    if (!items_.empty()) {
      const bool more = items_[0].Next();
      Require(items_.size() == 1 || items_[1].Next() == more,
              "the index and the data have different lengths");
      row = items_[0].item().value;
      return more;
    }
    rest_.remove_prefix(std::min(rest_.find_first_not_of(", \t\r\n"), rest_.size()));
    if (rest_.empty()) return false;
    if (arrangement_ == RowArrangement::kValues) {
      row = TakeJsonValue(rest_);
      return true;
    }
    const size_t end = EndOfLine(rest_);
    row = Trim(rest_.substr(0, end));
    rest_.remove_prefix(end);
    return true;
  }

  bool NextOfColumns(TextRecord& record) {
    const bool more = items_[0].Next();
    for (size_t c = 0; c < items_.size(); ++c) {
      Require(c == 0 || (items_[c].Next() == more && items_[c].item().key == items_[0].item().key),
              "the columns '{}' and '{}' have different rows", names_[levels_],
              names_[levels_ + c]);
      record.cells[levels_ + c] = {items_[c].item().value, true};
    }
    if (more && levels_ > 0) record.cells[0] = {LabelOf(items_[0].item()), true};
    return more;
  }

  void ReadSplitOrientCells(TextRecord& record) const {
    std::vector<std::string_view> values;
    const auto add = [&](std::string_view value, bool several) {
      if (!several) return values.push_back(value);
      for (const JsonItem& element : ElementsOfArray(value)) values.push_back(element.value);
    };
    if (levels_ > 0) add(items_[1].item().value, items_[1].item().value.starts_with('['));
    add(items_[0].item().value, !is_series_);
    if (values.size() != names_.size()) {
      FailValue("it has {} labels and values, expected {}", values.size(), names_.size());
    }
    for (size_t c = 0; c < values.size(); ++c) record.cells[c] = {values[c], true};
  }

  void ReadCells(std::string_view row, TextRecord& record) {
    const bool is_null_vector = is_matrix_ && levels_ > 0 && IsJsonNull(row);
    if (!row.starts_with(is_matrix_ ? '[' : '{') && !is_null_vector) {
      FailValue("expected a JSON {}, but found '{}'", is_matrix_ ? "array" : "object",
                Excerpt(row));
    }
    if (is_matrix_) {
      record.cells.back() = {row, true};
      return;
    }
    for (const auto& [value, quoted_name, name] : ParseJsonItems(row, kMaxColumns)) {
      const size_t column = column_of_name_.try_emplace(name, names_.size()).first->second;
      if (column == names_.size()) {
        Require(column < kMaxColumns, "the rows have more than {} names", kMaxColumns);
        names_.push_back(name);
        record.cells.emplace_back();
      }
      if (record.cells[column].present) FailValue("it has '{}' twice", name);
      record.cells[column] = {value, true};
    }
  }

  // The line number of `place`. Calls must move forward, since only the new text is counted.
  int64_t LineAt(const char* place) {
    if (place > counted_) line_ += std::count(std::exchange(counted_, place), place, '\n');
    return line_;
  }

  // Runs `step`, and turns a BadRow into an error that cannot be skipped: after a fault between
  // rows, there is no telling where the next row starts.
  void WithoutSkipping(const std::function<void()>& step) try {
    step();
  } catch (const BadRow& bad) {
    const char* place = items_.empty() ? rest_.data() : items_[0].position();
    Fail(Errc::kInvalidArgument, "line {}: {}", LineAt(place), bad.what());
  }

  const std::string_view text_;
  // The part of `text_` that holds the rows.
  std::string_view rows_;
  // Containers that are read in step: each column for kColumns, or the data and index for kSplit.
  std::vector<std::string_view> columns_;
  RowArrangement arrangement_ = RowArrangement::kValues;
  size_t levels_ = 0;  // The number of leading columns that are a pandas index.
  bool is_series_ = false;
  std::unordered_map<std::string, size_t> column_of_name_;  // Each name's index in `names_`.

  // The unread text, for kValues and kLines. The other arrangements read from `items_`.
  std::string_view rest_ = rows_;
  std::vector<JsonItemStream> items_;
  const char* counted_ = text_.data();  // This byte is on line `line_`.
  int64_t line_ = 1;
};

}  // namespace

std::unique_ptr<TextRecordReader> OpenJsonRecords(std::string_view text) {
  Require(!Trim(text).empty(), "the file is blank");
  return std::make_unique<JsonRecordReader>(text);
}

}  // namespace lakevec
