#pragma once

#include <cstdint>

#include "lakevec/base/error.h"

namespace lakevec {

// A fault of one row, which leaving that row out would mend. InputReader says where the row is.
class BadRow : public Error {
 public:
  BadRow(int64_t row, const std::string& message, bool skippable = true)
      : Error(Errc::kInvalidArgument, message), row_(row), skippable_(skippable) {}

  int64_t row() const { return row_; }  // Within the batch.
  // Not if the value is only ambiguous: it is then as good as the others.
  bool skippable() const { return skippable_; }

 private:
  int64_t row_;
  bool skippable_;
};

// For a parser of one value. Its caller knows the row and the column.
template <typename... Args>
[[noreturn]] void FailValue(fmt::format_string<Args...> format, Args&&... args) {
  throw BadRow(0, fmt::format(format, std::forward<Args>(args)...));
}

// Runs `parse`, and puts the row and the column into its complaint.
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
