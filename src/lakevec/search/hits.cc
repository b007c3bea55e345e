#include "lakevec/search/hits.h"

#include <algorithm>
#include <numeric>

#include "lakevec/base/bytes.h"
#include "lakevec/search/row_hashes.h"

namespace lakevec {

Hits Hits::Select(std::span<const size_t> indexes) const {
  Hits some;
  some.Reserve(indexes.size());
  for (const size_t i : indexes) some.Add(rows[i], distances[i], queries[i]);
  return some;
}

void Hits::SortByQuery() {
  if (std::ranges::is_sorted(queries)) return;
  std::vector<size_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return queries[i]; });
  *this = Select(order);
}

std::vector<size_t> Hits::Starts(size_t count) const {
  std::vector<size_t> starts(count + 1);
  for (const int64_t query : queries) ++starts[query + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

Ranking Ranking::Select(std::span<const size_t> indexes) const {
  Ranking some{parts, hits.Select(indexes), metric};
  for (const std::vector<RoutePlace>& route : places) {
    std::vector<RoutePlace>& own = some.places.emplace_back();
    for (const size_t i : indexes) own.push_back(route[i]);
  }
  return some;
}

std::vector<std::string> Ranking::RowIds(Context& context, const Definition& definition) const {
  std::vector<std::string> ids(hits.size());
  const std::vector<size_t>& key = definition.primary_key.indexes;
  if (key.empty()) {
    for (size_t i = 0; i < ids.size(); ++i) {
      const DataFile& file = *parts[hits.rows[i].source].file;
      PutBig(ids[i] = file.path(), file.first_row_id() + hits.rows[i].position);
    }
    return ids;
  }
  std::vector<size_t> all(key.size());
  std::iota(all.begin(), all.end(), 0);
  SplitOnOverflow(0, ids.size(), [&](size_t begin, size_t end) {
    const auto rows = std::span(hits.rows).subspan(begin, end - begin);
    const Columns batch = TakeRows(context, definition, parts, rows, key);
    RowView values(batch, all);
    for (size_t i = begin; i < end; ++i) ids[i] = SortKey(values[i - begin]);
  });
  return ids;
}

std::vector<uint64_t> Ranking::Groups(Context& context, size_t column) const {
  const RowHashes hashes(context, parts, std::array{column});
  std::vector<uint64_t> groups;
  for (const RowRef row : hits.rows) groups.push_back(hashes[row]);
  return groups;
}

}  // namespace lakevec
