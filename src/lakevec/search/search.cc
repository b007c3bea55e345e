#include "lakevec/search/search.h"

#include <arrow/table.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/search/hit_table.h"
#include "lakevec/table/arrow_types.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

constexpr size_t kRecallQueries = 500;
constexpr size_t kSelfSearchBytes = 8 << 20;

// Calls visit(rows, vectors) for batches of every `step`-th live row of a plan that can be a hit.
void ForEachOwnVector(Context& context, const Definition& definition, const SearchPlan& plan,
                      size_t step,
                      const std::function<void(std::span<const RowRef>, Matrix)>& visit) {
  const size_t column = SearchedColumn(definition);
  const size_t dim = definition.stored[column].type.size;
  VectorLocator locate(context, plan.parts, column);
  std::vector<RowRef> rows;
  std::vector<float> vectors;
  const auto flush = [&] {
    visit(rows, {vectors.data(), rows.size(), dim});
    rows.clear();
    vectors.clear();
    locate.Release();
  };
  size_t seen = 0;
  for (uint32_t p = 0; p < plan.parts.size(); ++p) {
    const Part& part = plan.parts[p];
    for (uint32_t row = part.NextLive(0); row < part.file->rows(); row = part.NextLive(row + 1)) {
      const RawVector vector = seen++ % step == 0 ? locate({p, row}) : nullptr;
      if (vector == nullptr || FindUnusableElement(vector, dim) < dim) continue;
      rows.push_back({p, row});
      vectors.resize(rows.size() * dim);
      std::memcpy(&vectors[vectors.size() - dim], vector, dim * sizeof(float));
      if (vectors.size() * sizeof(float) >= kSelfSearchBytes) flush();
    }
  }
  flush();
}

// Plans number their parts differently, so rows of two are compared by file.
using Place = std::pair<std::string_view, uint32_t>;
Place PlaceOf(const SearchPlan& plan, RowRef row) {
  return {plan.parts[row.source].file->path(), row.position};
}

class RecallMeter {
 public:
  RecallMeter(Context& context, const Version& version, const SearchRequest& request)
      : request_(request),
        nearest_(context, version, request),
        exact_(context, version, Exact(request)) {}

  const SearchPlan& exact_plan() const { return exact_.plan(); }
  double recall() const {
    return wanted_ == 0 ? 1 : static_cast<double>(found_) / static_cast<double>(wanted_);
  }

  // `own` has the row of each query, if they are the table's.
  void Add(Matrix queries, std::span<const RowRef> own) {
    const Hits hits = nearest_.Find(queries);
    const Hits truth = exact_.Find(queries);
    for (size_t q = 0, h = 0, t = 0; q < queries.rows; ++q) {
      const Place self = own.empty() ? Place() : PlaceOf(exact_.plan(), own[q]);
      std::set<Place> best;
      float farthest = 0;
      for (; t < truth.size() && std::cmp_equal(truth.queries[t], q); ++t) {
        best.insert(PlaceOf(exact_.plan(), truth.rows[t]));
        farthest = truth.distances[t];
      }
      best.erase(self);
      size_t found = 0;
      for (; h < hits.size() && std::cmp_equal(hits.queries[h], q); ++h) {
        const Place place = PlaceOf(nearest_.plan(), hits.rows[h]);
        const bool ties = request_.refine != 0 && hits.distances[h] <= farthest;
        found += place != self && (ties || best.contains(place)) ? 1 : 0;
      }
      found_ += std::min(found, best.size());
      wanted_ += best.size();
    }
  }

 private:
  static SearchRequest Exact(SearchRequest request) {
    request.recall.reset();
    request.nprobe.reset();
    request.l_search.reset();
    request.exact = true;
    return request;
  }

  const SearchRequest& request_;
  NearestRows nearest_;
  NearestRows exact_;
  size_t found_ = 0;
  size_t wanted_ = 0;
};

struct Pair {
  uint32_t first;  // Rows as the plan numbers them.
  uint32_t second;
  float distance;
};

std::vector<Pair> FindPairs(Context& context, const Definition& definition,
                            const NearestRows& nearest) {
  const SearchPlan& plan = nearest.plan();
  const auto number = [&](RowRef row) { return plan.first_rows[row.source] + row.position; };
  std::vector<Pair> pairs;
  std::deque<Reservation> memory;
  context.BeginStage("comparing", plan.live_rows * plan.first_rows.back());
  ForEachOwnVector(context, definition, plan, 1, [&](std::span<const RowRef> rows, Matrix vectors) {
    const Hits hits = nearest.FindAllWithin(vectors);
    memory.emplace_back(context.memory(), hits.size() * 4 * sizeof(Pair), "holding the pairs");
    for (size_t i = 0; i < hits.size(); ++i) {
      const uint32_t a = number(rows[hits.queries[i]]);
      const uint32_t b = number(hits.rows[i]);
      if (a != b) pairs.push_back({std::min(a, b), std::max(a, b), hits.distances[i]});
    }
  });
  // A pair counts whichever of its rows found the other.
  std::ranges::sort(pairs, {}, [](const Pair& pair) {
    return std::tuple(pair.first, pair.second, pair.distance);
  });
  const auto repeats = std::ranges::unique(
      pairs, {}, [](const Pair& pair) { return std::pair(pair.first, pair.second); });
  pairs.erase(repeats.begin(), repeats.end());
  return pairs;
}

[[noreturn]] void FailKey(const Definition& definition, const Columns& keys, size_t row,
                          const char* problem) {
  std::vector<std::string> parts;
  for (const size_t column : definition.primary_key.indexes) {
    const Datum value = ColumnView(*keys[column])[row];
    parts.push_back(IsNull(value) ? "null" : FormatDatum(definition.stored[column].type, value));
  }
  Fail(Errc::kNotFound, "the key '{}' {}", Join(parts, ","), problem);
}

std::vector<float> VectorsOfKeys(Context& context, const Version& version,
                                 const BatchSource& keys) {
  const Definition& definition = *version.definition;
  const size_t column = SearchedColumn(definition);
  const size_t dim = definition.stored[column].type.size;
  std::vector<float> vectors;
  keys(definition, [&](const Columns& batch) {
    const FoundRows found = FindRows(context, version, batch);
    VectorLocator locate(context, found.parts, column);
    for (size_t row = 0; row < RowCount(batch); ++row) {
      if (row == found.rows.size() || found.inputs[row].position != row) {
        FailKey(definition, batch, row, "is not in the table");
      }
      const RawVector vector = locate(found.rows[row]);
      if (vector == nullptr) FailKey(definition, batch, row, "has no vector");
      vectors.resize(vectors.size() + dim);
      std::memcpy(&vectors[vectors.size() - dim], vector, dim * sizeof(float));
    }
  });
  return vectors;
}

}  // namespace

SearchResult Search(Context& context, Table& table, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation) {
  StepMeter planning(explanation, "plan");
  auto version = table.Current();
  planning.Finish();
  for (;;) {
    try {
      SearchResult result = Search(context, *version, queries, request, explanation);
      if (result.warning.empty()) result.warning = table.UnpublishedWarning(*version);
      return result;
    } catch (const Error& error) {
      // Its files may have expired under it. Keys can be read only once.
      if (error.code() != Errc::kNotFound || !std::holds_alternative<Matrix>(queries)) throw;
      const auto failed = std::exchange(version, table.Latest());
      if (version == failed || !failed->HasExpired()) throw;
    }
  }
}

SearchResult Search(Context& context, const Version& version, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation) {
  StepMeter planning(explanation, "plan");
  const Definition& definition = *version.definition;
  const HitTable columns(definition, request);
  const NearestRows nearest(context, version, request, explanation);
  const SearchPlan& plan = nearest.plan();
  const auto* keys = std::get_if<BatchSource>(&queries);
  const auto of_keys = keys ? VectorsOfKeys(context, version, *keys) : std::vector<float>();
  const size_t dim = definition.stored[SearchedColumn(definition)].type.size;
  const Matrix vectors =
      keys ? Matrix{of_keys.data(), of_keys.size() / dim, dim} : std::get<Matrix>(queries);
  planning.Finish();

  context.BeginStage("searching", vectors.rows * plan.first_rows.back());
  SearchResult result{columns.Finish(context, plan.parts, nearest.Find(vectors), explanation)};
  if (explanation != nullptr) {
    explanation->snapshot_id = version.snapshot_id();
    explanation->queries = vectors.rows;
    explanation->live_rows = plan.live_rows;
    explanation->rows_left_out = plan.rows_left_out;
  }
  if (plan.rows_left_out > 0) {
    result.warning = fmt::format(
        "search-mode=fast left out {} rows that are not indexed; compact the table to index them",
        plan.rows_left_out);
  }
  return result;
}

double MeasureRecall(Context& context, const Version& version, std::optional<Matrix> queries,
                     SearchRequest request) {
  request = ResolveRequest(*version.definition, request);
  if (!queries && request.k < std::numeric_limits<int64_t>::max()) ++request.k;
  RecallMeter meter(context, version, request);
  context.BeginCount("measuring", 0);
  if (queries) {
    meter.Add(*queries, {});
  } else {
    ForEachOwnVector(
        context, *version.definition, meter.exact_plan(),
        1 + meter.exact_plan().live_rows / kRecallQueries,
        [&](std::span<const RowRef> rows, Matrix vectors) { meter.Add(vectors, rows); });
  }
  return meter.recall();
}

std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const Version& version,
                                             const SearchRequest& request) {
  if (!request.max_distance) {
    Fail(Errc::kInvalidArgument, "finding duplicates needs a max_distance");
  }
  const Definition& definition = *version.definition;
  const NearestRows nearest(context, version, request);
  std::vector<Pair> pairs = FindPairs(context, definition, nearest);

  // From here a pair holds two rows of `keys`, and its order owes nothing to the table's files.
  std::vector<RowRef> rows;
  for (Pair& pair : pairs) {
    for (uint32_t* row : {&pair.first, &pair.second}) {
      rows.push_back(nearest.plan().Locate(std::exchange(*row, rows.size())));
    }
  }
  const std::vector<size_t>& key_columns = definition.primary_key.indexes;
  const Columns keys = TakeRows(context, definition, nearest.plan().parts, rows, key_columns);
  std::vector<size_t> all(keys.size());
  std::iota(all.begin(), all.end(), 0);
  Keys order;
  order.Append(keys, all);
  for (Pair& pair : pairs) {
    if (order[pair.second] < order[pair.first]) std::swap(pair.first, pair.second);
  }
  std::ranges::sort(pairs, {}, [&](const Pair& pair) {
    return std::tuple(pair.distance, order[pair.first], order[pair.second]);
  });

  arrow::FieldVector fields;
  Columns columns;
  for (const auto side : {&Pair::first, &Pair::second}) {
    rows.clear();
    for (const Pair& pair : pairs) rows.push_back({0, pair.*side});
    for (size_t c = 0; c < keys.size(); ++c) {
      const Field& field = definition.stored[key_columns[c]];
      fields.push_back(
          ToArrowField(field)->WithName(field.name + (side == &Pair::first ? "" : kRightSuffix)));
      columns.push_back(Gather(fields.back()->type(), {&keys[c], 1}, rows));
    }
  }
  auto table = arrow::Table::Make(arrow::schema(fields), columns);
  std::vector<float> distances;
  for (const Pair& pair : pairs) distances.push_back(pair.distance);
  InsertColumn(table, table->num_columns(), kDistanceColumn, std::move(distances));
  return table;
}

}  // namespace lakevec
