#include "lakevec/columns/column_range.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "lakevec/base/text.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

std::string_view Truncate(std::string_view value, bool text, size_t max_length) {
  if (!text) return value.substr(0, max_length);
  size_t length = 0;
  for (size_t i = 0; i < value.size(); ++i) {
    if (StartsCharacter(value[i]) && length++ == max_length) return value.substr(0, i);
  }
  return value;
}

// A string above all that start with `prefix`; empty if there is none. In text it raises the last
// byte of a character only where that leaves valid UTF-8.
std::string Successor(std::string_view prefix, bool text) {
  std::string next(prefix);
  while (!next.empty()) {
    const auto last = static_cast<uint8_t>(next.back());
    if (last != 0xFF && !(text && (last == 0x7F || last == 0xBF))) {
      next.back() = static_cast<char>(last + 1);
      break;
    }
    while (text && next.size() > 1 && !StartsCharacter(next.back())) next.pop_back();
    next.pop_back();
  }
  return next;
}

}  // namespace

void ColumnRange::Bound::Set(const Datum& to) {
  value = to;
  if (const auto* view = std::get_if<std::string_view>(&to)) text = *view;
}

void ColumnRange::Add(const Datum& value) {
  if (IsNull(value)) {
    ++nulls_;
    return;
  }
  if (const auto* real = std::get_if<double>(&value)) unordered_ |= std::isnan(*real);
  if (IsNull(min_.value) || Compare(value, min_.Get()) < 0) min_.Set(value);
  if (Compare(value, max_.Get()) > 0) max_.Set(value);
}

ColumnStats ColumnRange::Encode(std::span<const ColumnRange> ranges,
                                std::span<const DataType> types, size_t max_length) {
  std::vector<Datum> mins(types.size());
  std::vector<Datum> maxes(types.size());
  std::vector<std::optional<int64_t>> null_counts;
  std::deque<std::string> raised;
  for (size_t i = 0; i < types.size(); ++i) {
    null_counts.emplace_back(ranges[i].nulls_);
    if (types[i].is_nested() || ranges[i].unordered_) continue;
    mins[i] = ranges[i].min_.Get();
    maxes[i] = ranges[i].max_.Get();
    if (!std::holds_alternative<std::string_view>(mins[i])) continue;
    const bool text = types[i].is_text();
    mins[i] = Truncate(ranges[i].min_.text, text, max_length);
    const std::string_view cut = Truncate(ranges[i].max_.text, text, max_length);
    if (cut.size() == ranges[i].max_.text.size()) continue;
    maxes[i] = std::string_view(raised.emplace_back(Successor(cut, text)));
    if (raised.back().empty()) mins[i] = maxes[i] = {};
  }
  return {EncodeRow(types, mins), EncodeRow(types, maxes), null_counts};
}

}  // namespace lakevec
