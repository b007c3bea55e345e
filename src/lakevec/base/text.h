// Small helpers for parsing options and wording messages.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);

// Splits at each separator and trims the items. Empty items are kept.
std::vector<std::string> SplitText(std::string_view text, char separator);
std::string Join(std::span<const std::string> items, std::string_view separator = ", ");

// Empty unless all of `text` is the number.
std::optional<int64_t> ParseInt(std::string_view text);
std::optional<double> ParseDouble(std::string_view text);

// The fewest insertions, removals, replacements and swaps of neighbours that make `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b);

// "did you mean 'x'?" if one of `choices` is close to `name`; otherwise lists them.
std::string Suggest(std::string_view name, std::span<const std::string> choices);

// Spells out control characters and broken UTF-8, so that users' text cannot drive a terminal.
std::string Printable(std::string_view text);

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Whether this byte of UTF-8 is not a continuation.
inline bool StartsCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) != 0x80; }
// The number of terminal cells that UTF-8 `text` takes up.
size_t TextWidth(std::string_view text);

// Formats rows of cells as a table. Columns flagged in `numeric` are aligned to the right.
std::string Align(const std::vector<std::vector<std::string>>& rows,
                  const std::vector<bool>& numeric = {});

// Such as "1 row" or "2 rows".
std::string Count(int64_t count, std::string_view noun);

// Such as "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace lakevec
