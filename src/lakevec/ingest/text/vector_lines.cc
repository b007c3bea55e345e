#include "lakevec/ingest/text/vector_lines.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/csv_splitter.h"
#include "lakevec/ingest/text/spellings.h"

namespace lakevec {
namespace {

constexpr size_t kSampledWordLines = 20;

struct WordLine {
  std::string_view word;
  std::string_view numbers;
};

// Whether `field` is meant as a number, such as -0.5, .5 or nan, even if it is a damaged one.
bool StartsLikeNumber(std::string_view field) {
  const size_t digit = field.find_first_not_of("+-.");
  return (digit != field.npos && IsDigit(field[digit])) || ParseNonFinite(field);
}

// The word ends at a tab. Without one, it is the first field and any after it that do not start
// like numbers, as in "New York". A surplus number thus lengthens the vector, and never changes the
// word.
WordLine SplitWordLine(std::string_view line) {
  if (const size_t tab = line.find('\t'); tab != line.npos) {
    return {Trim(line.substr(0, tab)), line.substr(tab)};
  }
  size_t end = std::min(line.find(' '), line.size());
  while (end < line.size()) {
    const size_t next = std::min(line.find(' ', end + 1), line.size());
    if (StartsLikeNumber(line.substr(end + 1, next - end - 1))) break;
    end = next;
  }
  return {Trim(line.substr(0, end)), line.substr(end)};
}

// In a bare matrix, lines that start with # are comments. Among words, # is a word.
class VectorLineReader final : public TextRecordReader {
 public:
  explicit VectorLineReader(const CsvSplitter& start, bool has_words = false,
                            std::optional<int64_t> promised_rows = std::nullopt)
      : start_(start), in_(start), has_words_(has_words) {
    if (has_words) names_.emplace_back();
    names_.emplace_back("vector");
    is_matrix_ = true;
    delimiter_ = ' ';
    promised_rows_ = promised_rows;
  }

  bool Next(TextRecord& record) override {
    for (record = {}; !in_.done();) {
      record.line = in_.line();
      const std::string_view line = Trim(in_.TakeLine());
      if (has_words_ && !line.empty()) {
        const auto [word, numbers] = SplitWordLine(line);
        record.cells = {{word, true}, {numbers, true}};
        if (numbers.empty()) {
          record.problem =
              fmt::format("expected a word and its numbers, but found '{}'", Excerpt(line));
        }
        return true;
      }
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
  bool has_words_;
};

// Whether the first lines are mostly a word and numbers, and the very first is no header of a CSV.
// A line whose word is punctuation or an integer counts neither for nor against.
bool LooksLikeWordVectors(const CsvSplitter& start, char mark) {
  const auto has = [](std::string_view text, std::string_view any) {
    return text.find_first_of(any) != text.npos;
  };
  VectorLineReader reader(start, /*has_words=*/true);
  size_t lines = 0;
  size_t fitting = 0;
  size_t misfitting = 0;
  bool may_be_header = false;
  for (TextRecord record; lines < kSampledWordLines && reader.Next(record); ++lines) {
    const std::string_view word = record.cells[0].text;
    const std::string_view rest = record.cells[1].text;
    const std::vector<float> numbers = NumbersIn(rest, mark);
    if (lines == 0) {
      if (numbers.size() < 2 && (has(word, ",;|") || has(rest, ",;|\t"))) return false;
      // Such as "word 0 1 2", or "country 2024 2025".
      const auto skips = [](float a, float b) { return b != a + 1; };
      may_be_header = numbers.size() >= 2 && !has(rest, ".,") &&
                      std::ranges::adjacent_find(numbers, skips) == numbers.end();
    } else if (may_be_header && has(rest, ".,")) {
      return false;
    }
    const bool is_number = !NumbersIn(word, 0).empty();
    if (numbers.size() < 2 || (is_number && has(word, ".,"))) {
      ++misfitting;
    } else if (!is_number && !has(word, ",;|#")) {
      ++fitting;
    }
  }
  return fitting > 0 && fitting >= misfitting;
}

}  // namespace

std::unique_ptr<TextRecordReader> TryMatrix(std::string_view text, const ReadOptions& options) {
  CsvSplitter in(text, ',', true);
  in.SkipLines(options.skip_lines.value_or(0));
  VectorLineReader lines(in);
  TextRecord first;
  TextRecord second;
  if (options.format == "matrix") return std::make_unique<VectorLineReader>(in);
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
    return std::make_unique<VectorLineReader>(in);
  }
  const auto keyed = [&](std::string_view line) {
    return has_point(line) && !has_point(line.substr(0, line.find_first_of(",; \t")));
  };
  Require(!keyed(top) || !keyed(below),
          "the lines start with whole numbers, which may be keys or the vectors' first elements; "
          "add a header, or give {}",
          OptionHint("input_format", "words or matrix"));
  return std::make_unique<VectorLineReader>(in);
}

std::unique_ptr<TextRecordReader> TryWordVectors(std::string_view text,
                                                 const ReadOptions& options) {
  if (options.format == "matrix" || (options.delimiter != 0 && options.format != "words"))
    return nullptr;
  CsvSplitter in(text, ' ', true);
  in.SkipLines(options.skip_lines.value_or(0));
  VectorLineReader lines(in, /*has_words=*/true);
  TextRecord first;
  TextRecord second;
  if (lines.Next(first) && lines.Next(second)) {
    const std::optional<int64_t> words = ParseInt(first.cells[0].text);
    const int64_t dim = ParseInt(Trim(first.cells[1].text)).value_or(0);
    const int64_t found = std::ssize(NumbersIn(second.cells[1].text, options.decimal_mark));
    if (words && dim > 1 && found > 1) {
      Require(found == dim, "line {} promises {} dimensions, but line {} has {}", first.line, dim,
              second.line, found);
      in.SkipLines(first.line);
      return std::make_unique<VectorLineReader>(in, /*has_words=*/true, words);
    }
  }
  if (options.format != "words" && !LooksLikeWordVectors(in, options.decimal_mark)) return nullptr;
  return std::make_unique<VectorLineReader>(in, /*has_words=*/true);
}

}  // namespace lakevec
