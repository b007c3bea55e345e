#include "lakevec/search/duplicates.h"

#include <arrow/table.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "lakevec/search/hit_table.h"
#include "lakevec/search/own_vectors.h"
#include "lakevec/table/read/scan.h"

namespace lakevec {
namespace {

struct DuplicatePair {
  uint32_t first;  // Both are row numbers of the plan.
  uint32_t second;
  float distance;
};

std::vector<DuplicatePair> FindPairs(Context& context, const NearestRows& nearest) {
  const SearchPlan& plan = nearest.plan();
  const auto number = [&](RowRef row) { return plan.first_rows[row.source] + row.position; };
  std::vector<DuplicatePair> pairs;
  std::deque<Reservation> memory;
  context.BeginStage("comparing", plan.live_rows, "rows", plan.first_rows.back());
  ForEachOwnVector(context, plan, 1, [&](std::span<const RowRef> rows, Matrix vectors) {
    const Hits hits = nearest.FindAllWithin(vectors);
    memory.emplace_back(context.memory(), hits.size() * 4 * sizeof(DuplicatePair),
                        "holding the pairs");
    for (size_t i = 0; i < hits.size(); ++i) {
      const uint32_t a = number(rows[hits.queries[i]]);
      const uint32_t b = number(hits.rows[i]);
      if (a != b) pairs.push_back({std::min(a, b), std::max(a, b), hits.distances[i]});
    }
  });
  // A pair counts whichever of its rows found the other.
  std::ranges::sort(pairs, {}, [](const DuplicatePair& pair) {
    return std::tuple(pair.first, pair.second, pair.distance);
  });
  const auto repeats = std::ranges::unique(
      pairs, {}, [](const DuplicatePair& pair) { return std::pair(pair.first, pair.second); });
  pairs.erase(repeats.begin(), repeats.end());
  return pairs;
}

}  // namespace

std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const SearchScope& scope,
                                             const SearchRequest& request) {
  if (!request.max_distance) {
    Fail(Errc::kInvalidArgument, "finding duplicates needs a max_distance");
  }
  const Definition& definition = *scope.definition;
  definition.RequireKey("finding duplicates");
  SearchRequest own_rows = request;
  own_rows.may_defer_filter = false;
  const NearestRows nearest(context, scope, own_rows);
  std::vector<DuplicatePair> pairs = FindPairs(context, nearest);

  // From here on, a pair holds two indexes into `rows`. Pairs are then sorted by distance and
  // primary key, so that the result does not depend on how rows lie in files.
  std::vector<RowRef> rows;
  for (DuplicatePair& pair : pairs) {
    for (uint32_t* row : {&pair.first, &pair.second}) {
      rows.push_back(nearest.plan().Locate(std::exchange(*row, rows.size())));
    }
  }
  const std::vector<size_t>& key_columns = definition.primary_key.indexes;
  const std::vector<Part>& parts = nearest.plan().parts;
  std::vector<size_t> all(key_columns.size());
  std::iota(all.begin(), all.end(), 0);
  Keys order;
  SplitOnOverflow(0, rows.size(), [&](size_t begin, size_t end) {
    const auto some = std::span(rows).subspan(begin, end - begin);
    order.Append(TakeRows(context, definition, parts, some, key_columns), all);
  });
  for (DuplicatePair& pair : pairs) {
    if (order[pair.second] < order[pair.first]) std::swap(pair.first, pair.second);
  }
  std::ranges::sort(pairs, {}, [&](const DuplicatePair& pair) {
    return std::tuple(pair.distance, order[pair.first], order[pair.second]);
  });

  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (const auto side : {&DuplicatePair::first, &DuplicatePair::second}) {
    std::vector<RowRef> side_rows;
    for (const DuplicatePair& pair : pairs) side_rows.push_back(rows[pair.*side]);
    const auto keys = FetchRows(context, definition, parts, side_rows, key_columns);
    for (const auto& field : keys->fields()) {
      fields.push_back(
          field->WithName(field->name() + (side == &DuplicatePair::first ? "" : kRightSuffix)));
    }
    columns.insert(columns.end(), keys->columns().begin(), keys->columns().end());
  }
  auto table = arrow::Table::Make(arrow::schema(fields), columns);
  std::vector<float> distances;
  for (const DuplicatePair& pair : pairs) distances.push_back(pair.distance);
  InsertColumn(table, table->num_columns(), kDistanceColumn, std::move(distances));
  return table;
}

}  // namespace lakevec
