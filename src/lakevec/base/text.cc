#include "lakevec/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <numeric>

namespace lakevec {
namespace {

template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The length of the UTF-8 character that starts `text`, or 0 if it is broken or a control.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (lead < 0xC2 || length > 4 || length > text.size()) return 0;
  for (size_t i = 1; i < length; ++i) {
    if (StartsCharacter(text[i])) return 0;
  }
  return lead == 0xC2 && static_cast<uint8_t>(text[1]) < 0xA0 ? 0 : length;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const size_t begin = text.find_first_not_of(kSpace);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpace) + 1 - begin);
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string> SplitText(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (true) {
    const size_t end = text.find(separator);
    items.emplace_back(Trim(text.substr(0, end)));
    if (end == std::string_view::npos) return items;
    text.remove_prefix(end + 1);
  }
}

std::string Join(std::span<const std::string> items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::optional<int64_t> ParseInt(std::string_view text) { return ParseNumber<int64_t>(text); }
std::optional<double> ParseDouble(std::string_view text) { return ParseNumber<double>(text); }

size_t EditDistance(std::string_view a, std::string_view b) {
  // The last three rows of the table of distances between prefixes.
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1), old[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string Suggest(std::string_view name, std::span<const std::string> choices) {
  constexpr size_t kComparedLength = 64;  // The distance is quadratic in this.
  const std::string wanted = Lower(name.substr(0, kComparedLength));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(1, (wanted.size() + 1) / 3) + 1;
  for (const std::string& choice : choices) {
    const size_t distance = EditDistance(wanted, Lower(choice.substr(0, kComparedLength)));
    if (distance < least) {
      least = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return fmt::format("did you mean '{}'?", *nearest);
  return "the choices are " + Join(choices);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else if (text[0] == '\n' || text[0] == '\t') {
      out += text[0] == '\n' ? "\\n" : "\\t";
    } else {
      out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

size_t TextWidth(std::string_view text) {
  // The main blocks only: wcwidth would need the process's locale to be set.
  using Range = std::pair<uint32_t, uint32_t>;
  constexpr auto kZero = std::to_array<Range>({{0x300, 0x36F}, {0x200B, 0x200F}, {0xFE00, 0xFE0F}});
  constexpr auto kDouble = std::to_array<Range>({{0x1100, 0x115F},
                                                 {0x2E80, 0xA4CF},
                                                 {0xAC00, 0xD7A3},
                                                 {0xF900, 0xFAFF},
                                                 {0xFF00, 0xFF60},
                                                 {0x1F300, 0x1FAFF},
                                                 {0x20000, 0x3FFFD}});
  size_t width = 0;
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    uint32_t code = lead & (0x7FU >> std::countl_one(lead));
    while (i < text.size() && !StartsCharacter(text[i])) code = code << 6 | (text[i++] & 0x3F);
    const auto holds = [&](Range range) { return code >= range.first && code <= range.second; };
    width += std::ranges::any_of(kDouble, holds) ? 2 : std::ranges::none_of(kZero, holds);
  }
  return width;
}

std::string Align(const std::vector<std::vector<std::string>>& rows,
                  const std::vector<bool>& numeric) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], TextWidth(row[c]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      const std::string padding(widths[c] - TextWidth(row[c]), ' ');
      if (c > 0) text += "  ";
      text += c < numeric.size() && numeric[c] ? padding + row[c]
                                               : row[c] + (c + 1 < row.size() ? padding : "");
    }
    text += '\n';
  }
  return text;
}

std::string Count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = (static_cast<int>(std::bit_width(bytes)) - 1) / 10;
  const double amount = static_cast<double>(bytes) / static_cast<double>(1ULL << (10 * power));
  return fmt::format("{:.1f} {}", amount, kUnits[power - 1]);
}

}  // namespace lakevec
