#include "lakevec/search/duplicates.h"

#include <arrow/memory_pool.h>
#include <arrow/table.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "lakevec/search/hit_table.h"
#include "lakevec/search/own_vectors.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/fetch.h"

namespace lakevec {
namespace {

struct DuplicatePair {
  uint32_t first;  // Both are row numbers of the plan.
  uint32_t second;
  float distance;
};

// A deque grows without a second copy of its elements, and frees those that are erased.
using DuplicatePairs = std::deque<DuplicatePair>;

constexpr std::string_view kHoldingPairs = "holding the pairs";

DuplicatePairs FindPairs(Context& context, const NearestRows& nearest) {
  const SearchPlan& plan = nearest.plan();
  const auto number = [&](RowRef row) { return plan.first_rows[row.source] + row.position; };
  DuplicatePairs pairs;
  std::optional<Reservation> memory;
  context.BeginStage("comparing", plan.live_rows, "rows", plan.first_rows.back());
  ForEachOwnVector(context, plan, 1, [&](std::span<const RowRef> rows, Matrix vectors) {
    nearest.FindAllWithin(vectors, [&](const Hits& hits) {
      const size_t count = pairs.size() + hits.size();
      memory.reset();
      {  // The result will need more than this, so it is refused here, and not by the next search.
        const Reservation result(context.memory(), count * (sizeof(DuplicatePair) + sizeof(float)),
                                 kHoldingPairs);
      }
      memory.emplace(context.memory(), count * sizeof(DuplicatePair), kHoldingPairs);
      // The pairs may take the whole limit, and cannot reuse what Arrow's allocator has kept.
      if (count * sizeof(DuplicatePair) > context.memory().ShareFor(share::kHeadroom))
        arrow::default_memory_pool()->ReleaseUnused();
      for (size_t i = 0; i < hits.size(); ++i) {
        const uint32_t a = number(rows[hits.queries[i]]);
        const uint32_t b = number(hits.rows[i]);
        if (a != b) pairs.push_back({std::min(a, b), std::max(a, b), hits.distances[i]});
      }
    });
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

// Returns the rows of `pairs` in the order of their primary keys, and makes each pair hold two
// indexes into those.
std::vector<RowRef> RankRows(Context& context, const Definition& definition, const SearchPlan& plan,
                             DuplicatePairs& pairs) {
  Bitmap paired(plan.first_rows.back());
  for (const DuplicatePair& pair : pairs) {
    paired.Set(pair.first);
    paired.Set(pair.second);
  }
  std::vector<uint32_t> numbers;
  std::vector<RowRef> rows;
  paired.ForEach([&](size_t number) {
    numbers.push_back(number);
    rows.push_back(plan.Locate(number));
  });
  const std::vector<size_t>& key_columns = definition.primary_key.indexes;
  Keys keys;
  SplitOnOverflow(0, rows.size(), [&](size_t begin, size_t end) {
    const auto some = std::span(rows).subspan(begin, end - begin);
    keys.Append(TakeRows(context, definition, plan.parts, some, key_columns),
                FirstColumns(key_columns.size()));
  });
  std::vector<uint32_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  keys.Sort(order);

  std::vector<RowRef> ranked;
  std::vector<uint32_t> ranks(rows.size());
  for (const uint32_t row : order) {
    ranks[row] = ranked.size();
    ranked.push_back(rows[row]);
  }
  for (DuplicatePair& pair : pairs) {
    for (uint32_t* row : {&pair.first, &pair.second}) {
      *row = ranks[std::ranges::lower_bound(numbers, *row) - numbers.begin()];
    }
  }
  return ranked;
}

// What the pairs take, together with the result that is built from them.
size_t ResultBytes(Context& context, const Definition& definition, const SearchPlan& plan,
                   const DuplicatePairs& pairs) {
  RowSizes key_bytes(context, definition, plan.parts, definition.primary_key.indexes);
  size_t bytes = pairs.size() * (sizeof(DuplicatePair) + sizeof(float));
  for (const DuplicatePair& pair : pairs) {
    bytes += key_bytes(plan.Locate(pair.first)) + key_bytes(plan.Locate(pair.second));
  }
  return bytes;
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
  const SearchPlan& plan = nearest.plan();
  DuplicatePairs pairs = FindPairs(context, nearest);
  const Reservation memory(context.memory(), ResultBytes(context, definition, plan, pairs),
                           kHoldingPairs);

  // Pairs are sorted by distance and primary key, so that the result does not depend on how rows
  // lie in files.
  const std::vector<RowRef> rows = RankRows(context, definition, plan, pairs);
  for (DuplicatePair& pair : pairs) {
    if (pair.second < pair.first) std::swap(pair.first, pair.second);
  }
  std::ranges::sort(pairs, {}, [](const DuplicatePair& pair) {
    return std::tuple(pair.distance, pair.first, pair.second);
  });

  std::vector<ResultColumn> columns;
  for (const auto side : {&DuplicatePair::first, &DuplicatePair::second}) {
    std::vector<RowRef> side_rows;
    side_rows.reserve(pairs.size());
    for (const DuplicatePair& pair : pairs) side_rows.push_back(rows[pair.*side]);
    for (ResultColumn& key :
         FetchColumns(context, definition, plan.parts, side_rows, definition.primary_key.indexes)) {
      if (side == &DuplicatePair::second) key.name += kRightSuffix;
      columns.push_back(std::move(key));
    }
  }
  std::vector<float> distances;
  distances.reserve(pairs.size());
  for (const DuplicatePair& pair : pairs) distances.push_back(pair.distance);
  InsertColumn(columns, columns.size(), MakeResultColumn(kDistanceColumn, std::move(distances)));
  return MakeResultTable(std::move(columns), pairs.size());
}

}  // namespace lakevec
