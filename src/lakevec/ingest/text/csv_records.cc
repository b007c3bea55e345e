// Divides CSV into records, after detecting its delimiter, its header and whether it is a bare
// matrix. Arrow's CSV reader cannot give what docs/input.md promises. It numbers records rather
// than lines, splits an unquoted [0.5,1.5] in two, and lets an unclosed quote swallow the following
// rows without an error.
#include <algorithm>
#include <map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/ingest/text/records.h"
#include "lakevec/ingest/text/spellings.h"

namespace lakevec {
namespace {

constexpr size_t kSampledRecords = 50;
constexpr size_t kSampledBytes = 16 << 20;

// Splits text into records, at LF, CRLF or CR. It is cheap to copy, which is how callers save a
// position.
class CsvSplitter {
 public:
  // `trims` strips the spaces around unquoted fields. After `tail_after` fields, the rest of a line
  // is one cell, which keeps the numbers of a matrix row together.
  CsvSplitter(std::string_view text, char delimiter, bool trims, size_t tail_after = SIZE_MAX)
      : text_(text), delimiter_(delimiter), trims_(trims), tail_after_(tail_after) {}

  size_t offset() const { return at_; }
  bool done() const { return at_ == text_.size(); }
  int64_t line() const { return line_; }

  std::string_view TakeLine() {
    const size_t start = at_;
    while (!done() && !AtLineEnd()) ++at_;
    const std::string_view line = text_.substr(start, at_ - start);
    at_ += text_.substr(at_).starts_with("\r\n") ? 2 : done() ? 0 : 1;
    ++line_;
    return line;
  }

  // Advances past the first `count` lines of the text.
  void SkipLines(int64_t count) {
    while (!done() && line_ <= count) TakeLine();
  }

  // Skips blank records. A malformed record gets a `problem`, and reading resumes on the line after
  // its first.
  bool Next(TextRecord& record) {
    while (!done()) {
      const CsvSplitter start = *this;
      record.line = line_;
      record.cells.clear();
      record.problem.clear();
      record.unescaped.clear();
      try {
        TakeFields(record);
      } catch (const BadRow& bad) {
        record.problem = bad.what();
        *this = start;
      }
      TakeLine();
      const auto filled = [](const TextCell& cell) { return !Trim(cell.text).empty(); };
      if (!record.problem.empty() || std::ranges::any_of(record.cells, filled)) return true;
    }
    return false;
  }

 private:
  bool AtLineEnd() const { return text_[at_] == '\n' || text_[at_] == '\r'; }
  bool AtFieldEnd() const { return done() || text_[at_] == delimiter_ || AtLineEnd(); }
  void SkipSpaces() {
    while (!AtFieldEnd() && text_[at_] == ' ') ++at_;
  }

  void TakeFields(TextRecord& record) {
    for (;; ++at_) {
      if (record.cells.size() > kMaxColumns) FailValue("it has more than {} fields", kMaxColumns);
      if (record.cells.size() == tail_after_) return record.cells.push_back(TakeTail());
      const CsvSplitter start = *this;
      SkipSpaces();
      if (done() || text_[at_] != '"' || !TakeQuoted(record)) {
        *this = start;
        record.cells.push_back(TakeBare());
      }
      if (done() || text_[at_] != delimiter_) return;
    }
  }

  // Returns false if the quote turns out to be a literal character, which is allowed in TSV, whose
  // writers often do not quote.
  bool TakeQuoted(TextRecord& record) {
    size_t close = at_;
    bool doubled = false;
    while ((close = text_.find('"', close + 1)) != text_.npos &&
           text_.substr(close).starts_with("\"\"")) {
      doubled = true;
      ++close;
    }
    std::string_view inner = text_.substr(at_ + 1, close - at_ - 1);
    at_ = close == text_.npos ? text_.size() : close + 1;
    SkipSpaces();
    if (close == text_.npos || !AtFieldEnd()) {
      if (delimiter_ == '\t') return false;
      FailValue("field {} has a quote that is not closed at its end; write a quote in text as \"\"",
                record.cells.size() + 1);
    }
    line_ += std::ranges::count(inner, '\n');
    const bool optional_quotes = !doubled && inner.find(delimiter_) == inner.npos;
    if (doubled) {
      std::string& plain = record.unescaped.emplace_back();
      for (size_t i = 0; i < inner.size(); i += inner[i] == '"' ? 2 : 1) plain += inner[i];
      inner = plain;
    }
    record.cells.push_back({inner, true, optional_quotes});
    return true;
  }

  TextCell TakeTail() {
    const size_t start = at_;
    while (!done() && !AtLineEnd()) ++at_;
    return {text_.substr(start, at_ - start), at_ > start};
  }

  TextCell TakeBare() {
    const size_t start = at_;
    SkipSpaces();
    // People type vectors without quotes, so delimiters within [...] do not end the field.
    if (!done() && text_[at_] == '[') {
      const auto rest = text_.substr(at_ + 1);
      const auto stop = std::ranges::find_if(
          rest, [](char c) { return (c < '+' || c > '9') && c != ' ' && c != 'e' && c != 'E'; });
      if (stop != rest.end() && *stop == ']') at_ += stop - rest.begin();
    }
    while (!AtFieldEnd()) ++at_;
    std::string_view text = text_.substr(start, at_ - start);
    if (trims_) text = Trim(text);
    if (text.size() > 2 && text.starts_with("=\"") &&
        text.ends_with('"')) {  // Spreadsheets write ="007" to keep a number as text.
      return {text.substr(2, text.size() - 3), true, true};
    }
    return {text, !text.empty()};
  }

  std::string_view text_;
  char delimiter_;
  bool trims_;
  size_t tail_after_;
  size_t at_ = 0;
  int64_t line_ = 1;
};

// The numbers in `text`, or none if it holds anything else.
std::vector<float> NumbersIn(std::string_view text, char mark) try {
  std::vector<float> numbers;
  ParseVector(text, mark, numbers);
  return numbers;
} catch (const BadRow&) {
  return {};
}

// How the start of the file reads under one delimiter. The dialect with the highest rank() wins.
struct CsvDialect {
  char delimiter = ',';
  // The number of fields in the header.
  size_t width = 0;
  int64_t header_line = 0;
  // Whether the header looks like column names rather than values.
  bool has_names = false;
  double fitting = 0;  // The share of sampled records that have the expected width.
  bool is_matrix = false;
  size_t tail_after = SIZE_MAX;  // The number of fields before a matrix's numbers.

  auto rank() const {
    return std::tuple(has_names && width > 1, width > 1, fitting, -header_line, width);
  }
};

// Samples the first records under `delimiter`, and finds the header below any title.
CsvDialect TryDelimiter(std::string_view text, char delimiter, std::optional<int64_t> skip_lines) {
  struct RecordShape {
    int64_t line;
    size_t width;
    // The number of cells that are not empty.
    size_t filled;
    // Whether the cells look like names: none is a vector, and fewer than half are numbers.
    bool names;
    bool unnamed_index;  // Its first cell is empty, and its last is not.
  };
  CsvSplitter in(text, delimiter, true);
  in.SkipLines(skip_lines.value_or(0));
  std::vector<RecordShape> shapes;
  std::map<size_t, size_t> widths;
  const size_t end = in.offset() + kSampledBytes;
  size_t records = 0;
  for (TextRecord record;
       shapes.size() < kSampledRecords && in.offset() < end && in.Next(record);) {
    ++records;
    if (!record.problem.empty()) continue;
    RecordShape shape{record.line, record.cells.size(), 0, true,
                      record.cells.front().text.empty() && !record.cells.back().text.empty()};
    size_t numbers = 0;
    for (const TextCell& cell : record.cells) {
      const size_t count = NumbersIn(cell.text, 0).size();
      shape.filled += cell.text.empty() ? 0 : 1;
      shape.names &= count < 2;
      numbers += count > 0 ? 1 : 0;
    }
    shape.names &= 2 * numbers < shape.filled;
    shapes.push_back(shape);
    ++widths[shape.width];
  }
  CsvDialect dialect{delimiter};
  size_t most = 0;
  for (const auto& [width, count] : widths) {
    if (count >= most) std::tie(dialect.width, most) = std::pair(width, count);
  }
  // A title is narrower than the rows, or one cell with empty ones after it.
  const size_t fullest =
      shapes.empty() ? 0 : std::ranges::max(shapes, {}, &RecordShape::filled).filled;
  auto header = std::ranges::find_if(shapes, [&](const RecordShape& shape) {
    return skip_lines ||
           (shape.width + 1 >= dialect.width &&
            shape.filled >= std::min(fullest, std::max<size_t>(2, (fullest + 1) / 2)));
  });
  if (header == shapes.end()) return dialect;
  // A header that starts with the empty names of a pandas index has few filled cells, and may have
  // been skipped as a title.
  if (const auto above = header - (header == shapes.begin() ? 0 : 1);
      !header->names && above->names && above->unnamed_index && above->width == header->width) {
    header = above;
  }
  // A title that contains the delimiter can pass for a header, so prefer a wider row of names just
  // below it.
  const auto next = header + 1;
  if (!skip_lines && next != shapes.end() && next->names && next->width == dialect.width &&
      header->filled < next->filled && header->width < next->width) {
    header = next;
  }
  dialect.header_line = header->line;
  dialect.has_names = header->names || skip_lines;
  const auto fitting = std::count_if(header, shapes.end(), [&](const RecordShape& shape) {
    return shape.width == header->width || (shape.width == dialect.width && shape.width > 1);
  });
  dialect.fitting = static_cast<double>(fitting) / static_cast<double>(records);
  dialect.width = header->width;
  return dialect;
}

// Reads a file in which each line is the numbers of one vector. Lines that start with # are
// comments.
class MatrixLineReader final : public TextRecordReader {
 public:
  explicit MatrixLineReader(const CsvSplitter& start) : start_(start), in_(start) {
    names_ = {"vector"};
    is_matrix_ = true;
    delimiter_ = ' ';
  }

  bool Next(TextRecord& record) override {
    for (record = {}; !in_.done();) {
      record.line = in_.line();
      const std::string_view line = Trim(in_.TakeLine());
      if (line.find_first_not_of(",;") == line.npos || line.starts_with('#')) continue;
      record.cells = {{line, true}};
      return true;
    }
    return false;
  }
  void Rewind() override { in_ = start_; }
  size_t offset() const override { return in_.offset(); }

 private:
  const CsvSplitter start_;
  CsvSplitter in_;
};

// Null unless the file is lines of numbers, perhaps under pandas's header 0, 1, 2 and so on.
std::unique_ptr<TextRecordReader> TryMatrix(std::string_view text, const ReadOptions& options) {
  CsvSplitter in(text, ',', true);
  in.SkipLines(options.skip_lines.value_or(0));
  MatrixLineReader lines(in);
  TextRecord first;
  TextRecord second;
  if (options.format == "matrix") return std::make_unique<MatrixLineReader>(in);
  if (!lines.Next(first)) return nullptr;
  const std::string_view top = first.cells[0].text;
  const std::vector<float> numbers = NumbersIn(top, options.decimal_mark);
  if (numbers.size() < 2) return nullptr;

  const std::string_view below = lines.Next(second) ? second.cells[0].text : "";
  const auto has_point = [](std::string_view some) { return some.find('.') != some.npos; };
  bool is_numbered_header = !has_point(top) && has_point(below);
  for (size_t i = 0; i < numbers.size(); ++i)
    is_numbered_header &= numbers[i] == static_cast<float>(i);
  if (is_numbered_header) {
    in.SkipLines(first.line);
    return std::make_unique<MatrixLineReader>(in);
  }
  const auto keyed = [&](std::string_view line) {
    return has_point(line) && !has_point(line.substr(0, line.find_first_of(",; \t")));
  };
  Require(!keyed(top) || !keyed(below),
          "the lines start with whole numbers, which may be keys or the vectors' first elements; "
          "save a key column and a vector column under a header, or give {}",
          OptionHint("input_format", "matrix"));
  return std::make_unique<MatrixLineReader>(in);
}

// A matrix that pandas saved with its index: the header has the index's names, which may be empty,
// and then 0, 1, 2 and so on. A Series without a name has only the 0.
std::optional<CsvDialect> TryIndexedMatrix(std::string_view text, const ReadOptions& options) {
  for (const char delimiter :
       options.delimiter != 0 ? std::string(1, options.delimiter) : ",;\t ") {
    CsvSplitter in(text, delimiter, true);
    in.SkipLines(options.skip_lines.value_or(0));
    TextRecord header;
    if (!in.Next(header) || !header.problem.empty()) continue;
    std::vector<std::string> names;
    for (const TextCell& cell : header.cells) names.emplace_back(cell.text);
    const auto index = std::span(names.begin(), std::ranges::find(names, "0"));
    const auto dimensions = std::span(names).subspan(index.size());
    if (index.empty() || !CountFromZero(dimensions)) continue;
    // Without an empty name, the line could also be a row of a file that has no header.
    const auto is_number = [](const std::string& name) { return !NumbersIn(name, 0).empty(); };
    const std::string_view row = in.TakeLine();
    const bool is_header = std::ranges::all_of(index, &std::string::empty) ||
                           (dimensions.size() >= std::max<size_t>(2, index.size()) &&
                            std::ranges::none_of(index, is_number) && row.find('.') != row.npos);
    // Spaces also indent the rows of a bare matrix.
    if (!is_header || (delimiter == ' ' && row.starts_with(' '))) continue;
    return CsvDialect{.delimiter = delimiter,
                      .header_line = header.line,
                      .is_matrix = true,
                      .tail_after = dimensions.size() > 1 ? index.size() : SIZE_MAX};
  }
  return std::nullopt;
}

class CsvRecordReader final : public TextRecordReader {
 public:
  CsvRecordReader(std::string_view text, const CsvDialect& dialect)
      : start_(text, dialect.delimiter, false, dialect.tail_after), in_(start_) {
    is_matrix_ = dialect.is_matrix;
    delimiter_ = dialect.delimiter;
    TextRecord header;
    in_.SkipLines(dialect.header_line - 1);
    in_.Next(header);
    const auto quoted = [](const TextCell& cell) { return cell.quoted; };
    const auto padded = [](const TextCell& cell) {
      return cell.quoted || cell.text.starts_with(' ');
    };
    // The header shows the writer's habits: to quote everything, or to put spaces after delimiters.
    quotes_mean_text_ = !std::ranges::all_of(header.cells, quoted);
    const bool trims =
        header.cells.size() > 1 && std::ranges::all_of(std::span(header.cells).subspan(1), padded);
    for (const TextCell& cell : header.cells) names_.emplace_back(Trim(cell.text));
    start_ = CsvSplitter(text, delimiter_, trims, dialect.tail_after);
    while (start_.offset() < in_.offset()) start_.TakeLine();
    in_ = start_;
  }

  bool Next(TextRecord& record) override {
    do {
      if (!in_.Next(record)) return false;
    } while (RepeatsHeader(record));
    std::vector<TextCell>& cells = record.cells;
    for (TextCell& cell : cells) {
      cell.quoted &= quotes_mean_text_;
      cell.present &= cell.quoted || !cell.text.empty();
    }
    // A delimiter may end each line.
    while (cells.size() > names_.size() && !cells.back().present) cells.pop_back();
    const size_t named =
        std::ranges::find_if_not(names_.rbegin(), names_.rend(), &std::string::empty).base() -
        names_.begin();
    if (record.problem.empty() && (cells.size() < named || cells.size() > names_.size())) {
      record.problem = fmt::format("it has {} field{}, but the header has {}", cells.size(),
                                   cells.size() == 1 ? "" : "s", named);
    }
    if (record.problem.empty() && IsTotalsRow(record)) {
      record.problem =
          "it looks like a spreadsheet's row of totals; if it is data, quote its first field";
    }
    return true;
  }
  void Rewind() override { in_ = start_; }
  size_t offset() const override { return in_.offset(); }

 private:
  // Whether this is the file's last record, starts with a word such as Total, and has empty cells.
  bool IsTotalsRow(const TextRecord& record) const {
    const std::vector<TextCell>& cells = record.cells;
    TextRecord later;
    return !cells.empty() && !cells[0].quoted && IsTotalWord(cells[0].text) &&
           !std::ranges::all_of(cells, &TextCell::present) && !CsvSplitter(in_).Next(later);
  }

  // Files that were concatenated repeat their header.
  bool RepeatsHeader(const TextRecord& record) const {
    return names_.size() > 1 &&
           std::ranges::equal(record.cells, names_, {},
                              [](const TextCell& cell) { return Trim(cell.text); });
  }

  CsvSplitter start_;
  CsvSplitter in_;
  // False if the writer quotes every field, so that quotes say nothing about a cell's type.
  bool quotes_mean_text_;
};

}  // namespace

std::unique_ptr<TextRecordReader> OpenCsvRecords(std::string_view text,
                                                 const ReadOptions& options) {
  if (text.ends_with('\x1A')) text.remove_suffix(1);  // The end-of-file mark of DOS.
  if (const auto dialect = TryIndexedMatrix(text, options))
    return std::make_unique<CsvRecordReader>(text, *dialect);
  if (auto matrix = TryMatrix(text, options)) return matrix;
  std::vector<CsvDialect> dialects;
  for (const char delimiter :
       options.delimiter != 0 ? std::string(1, options.delimiter) : ",\t;|") {
    dialects.push_back(TryDelimiter(text, delimiter, options.skip_lines));
  }
  const CsvDialect best = std::ranges::max(dialects, {}, &CsvDialect::rank);
  Require(best.header_line > 0, "the file holds no rows and no header");
  Require(best.has_names,
          "line {} holds values, but the first row must name the columns; add a header, or give {}",
          best.header_line, OptionHint("skip_lines", "N"));
  return std::make_unique<CsvRecordReader>(text, best);
}

}  // namespace lakevec
