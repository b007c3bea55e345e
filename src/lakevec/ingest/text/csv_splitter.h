// Cuts text into lines, or into the fields of CSV under a known delimiter.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/records.h"

namespace lakevec {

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
    const std::string_view tail = text_.substr(start, at_ - start);
    return {tail.find_first_not_of(delimiter_) == tail.npos ? "" : tail, true};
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

}  // namespace lakevec
