#include "lakevec/search/match_index.h"

#include <algorithm>
#include <numeric>

namespace lakevec {
namespace {

constexpr size_t kMatchRowsAtOnce = 65'536;
constexpr size_t kBytesPerMatchEntry = 32;

void AppendMatchKey(std::span<const Datum> values, std::string& out) {
  for (const Datum& value : values) {
    const auto* real = std::get_if<double>(&value);
    AppendSortKey(real != nullptr ? *real + 0.0 : value, /*last=*/false, out);  // -0.0 equals 0.0.
  }
}

}  // namespace

MatchIndex::MatchIndex(Context& context, const SearchScope& scope, const SearchRequest& request,
                       std::span<const size_t> columns)
    : nearest_(context, scope, request) {
  memory_.emplace_back(context.memory(), plan().live_rows * kBytesPerMatchEntry, "matching");
  std::vector<uint32_t> rows;  // By entry.
  for (uint32_t part = 0; part < plan().parts.size(); ++part)
    AddPart(context, *scope.definition, part, columns, rows);
  entries_.resize(rows.size());
  std::iota(entries_.begin(), entries_.end(), 0);
  std::ranges::stable_sort(entries_, {}, [&](uint32_t entry) { return KeyAt(entry); });
  rows_.reserve(rows.size());
  for (const uint32_t entry : entries_) rows_.push_back(rows[entry]);
}

void MatchIndex::AddPart(Context& context, const Definition& definition, uint32_t part,
                         std::span<const size_t> columns, std::vector<uint32_t>& rows) {
  const Part& own = plan().parts[part];
  std::vector<size_t> all(columns.size());
  std::iota(all.begin(), all.end(), 0);
  for (uint32_t next = own.NextLive(0); next < own.file->rows();) {
    std::vector<RowRef> some;
    for (; next < own.file->rows() && some.size() < kMatchRowsAtOnce; next = own.NextLive(next + 1))
      some.push_back({0, next});
    const Columns batch = TakeRows(context, definition, {&own, 1}, some, columns);
    RowView values(batch, all);
    const size_t bytes_before = keys_.size();
    for (size_t i = 0; i < some.size(); ++i) {
      const std::span<const Datum> row = values[i];
      if (std::ranges::any_of(row, IsNull)) continue;
      AppendMatchKey(row, keys_);
      starts_.push_back(keys_.size());
      rows.push_back(plan().first_rows[part] + some[i].position);
    }
    // The string may have twice the room that it uses.
    memory_.emplace_back(context.memory(), 2 * (keys_.size() - bytes_before), "matching");
  }
}

std::span<const uint32_t> MatchIndex::RowsOf(std::span<const Datum> values) const {
  std::string key;
  AppendMatchKey(values, key);
  const auto equal = std::ranges::equal_range(entries_, std::string_view(key), {},
                                              [&](uint32_t entry) { return KeyAt(entry); });
  return std::span(rows_).subspan(equal.begin() - entries_.begin(), equal.size());
}

}  // namespace lakevec
