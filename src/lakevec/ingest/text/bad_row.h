// The error for a fault that lies in a single row. It carries the row's position, so that
// InputReader can report the row's line, or leave the row out under on_bad_rows=skip.
#pragma once

#include <cstdint>

#include "lakevec/base/error.h"

namespace lakevec {

// The message does not say where the row is; InputReader::Visit adds that.
class BadRow : public Error {
 public:
  BadRow(int64_t row, const std::string& message, bool skippable = true)
      : Error(Errc::kInvalidArgument, message), row_(row), skippable_(skippable) {}

  int64_t row() const { return row_; }  // Counted from 0 within the InputSlice.
  // False for an ambiguous value, such as 01/02/2026. Its row is valid, and skipping it would lose
  // data that a read option can recover.
  bool skippable() const { return skippable_; }

 private:
  int64_t row_;
  bool skippable_;
};

// Throws BadRow from code that sees one value and does not know its row. AtRow fills that in.
template <typename... Args>
[[noreturn]] void FailValue(fmt::format_string<Args...> format, Args&&... args) {
  throw BadRow(0, fmt::format(format, std::forward<Args>(args)...));
}

// Runs `parse`, and adds the row and the column's name to any BadRow that it throws.
template <typename Parse>
auto AtRow(int64_t row, const std::string& column, Parse parse) try {
  return parse();
} catch (const BadRow& bad) {
  throw BadRow(row, fmt::format("column '{}': {}", column, bad.what()), bad.skippable());
}

// The start of a value, for a message.
inline std::string Excerpt(std::string_view text) {
  constexpr size_t kLength = 60;
  return text.size() <= kLength ? std::string(text) : std::string(text.substr(0, kLength)) + "…";
}

}  // namespace lakevec
