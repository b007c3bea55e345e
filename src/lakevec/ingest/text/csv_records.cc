// Divides CSV into records, after detecting its delimiter, its header and whether it is a
// matrix. Arrow's CSV reader cannot give what docs/input.md promises. It numbers records rather
// than lines, splits an unquoted [0.5,1.5] in two, and lets an unclosed quote swallow the following
// rows without an error.
#include <algorithm>
#include <map>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/ingest/text/csv_splitter.h"
#include "lakevec/ingest/text/records.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/ingest/text/vector_lines.h"

namespace lakevec {
namespace {

constexpr size_t kSampledRecords = 50;
constexpr size_t kSampledBytes = 16 << 20;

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

// Whether `record` is a header such as "0,1,2,label", whose only numbers name dimensions. Lest it
// be a row of integers, it must have a key's name, or the line `below` must have fractions.
bool NamesDimensions(const TextRecord& record, size_t numbers, std::string_view below,
                     char delimiter) {
  std::vector<std::string> names;
  for (const TextCell& cell : record.cells) names.emplace_back(cell.text);
  const auto are_all_numbers = [&](const NumberedColumns& numbered) {
    return numbered.stem.empty() && numbered.columns.size() >= numbers;
  };
  const bool has_fractions = below.find_first_of(delimiter == ',' ? "." : ".,") != below.npos;
  return std::ranges::any_of(FindNumberedColumns(names), are_all_numbers) &&
         (has_fractions || std::ranges::any_of(names, SoundsLikeKey));
}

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
    shape.names &= 2 * numbers < shape.filled ||
                   NamesDimensions(record, numbers, CsvSplitter(in).TakeLine(), delimiter);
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
  // Whether this is the file's last record, and starts with a word such as Total. It must also have
  // empty cells, unless the file has a column for each dimension, all of which have sums.
  bool IsTotalsRow(const TextRecord& record) const {
    const std::vector<TextCell>& cells = record.cells;
    TextRecord later;
    if (cells.empty() || cells[0].quoted || !IsTotalWord(cells[0].text) ||
        CsvSplitter(in_).Next(later)) {
      return false;
    }
    return !std::ranges::all_of(cells, &TextCell::present) || is_matrix_ ||
           std::ranges::any_of(FindNumberedColumns(names_),
                               &NumberedColumns::sound_like_dimensions);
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
  if (auto words = TryWordVectors(text, options)) return words;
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
