#include "lakevec/search/search.h"

#include <arrow/array/array_primitive.h>
#include <arrow/table.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/bytes.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/bucket_search.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

// Queries are searched this many at a time, or fewer if their shortlists are long.
constexpr size_t kMaxRoundQueries = 32768;
constexpr size_t kMaxRoundCandidates = 8 << 20;

// Calibration is at k = 10. A smaller k needs as many spare candidates, not as small a share.
constexpr size_t kCalibratedK = 10;

void CheckRequest(const SearchRequest& request) {
  if (request.k < 1) Fail(Errc::kInvalidArgument, "k is {}; it must be at least 1", request.k);
  if (request.nprobe.value_or(1) < 1)
    Fail(Errc::kInvalidArgument, "nprobe is {}; it must be at least 1", *request.nprobe);
  if (request.refine.value_or(0) < 0)
    Fail(Errc::kInvalidArgument, "refine is {}; it cannot be negative", *request.refine);
  if (request.recall && !(*request.recall > 0 && *request.recall <= 1)) {
    Fail(Errc::kInvalidArgument, "recall is {}; it must be above 0 and at most 1", *request.recall);
  }
  if (std::isnan(request.max_distance.value_or(0)))
    Fail(Errc::kInvalidArgument, "max_distance is NaN");
  if (int{request.recall.has_value()} + int{request.nprobe.has_value()} + int{request.exact} > 1) {
    Fail(Errc::kInvalidArgument, "give at most one of recall, nprobe and exact");
  }
}

void CheckQueries(const Field& column, Matrix queries) {
  if (queries.rows > 0 && std::cmp_not_equal(queries.dim, column.type.size)) {
    Fail(Errc::kInvalidArgument,
         "the query has {} dimensions, but column '{}' has {}; embed it with the model that filled "
         "the column",
         queries.dim, column.name, column.type.size);
  }
  for (size_t q = 0; q < queries.rows; ++q) {
    if (const size_t j = FindUnusableElement(queries.row(q), queries.dim); j < queries.dim) {
      Fail(Errc::kInvalidArgument,
           "query {}: element {} is {}; it must be finite and at most {} in size", q, j,
           queries.row(q)[j], kMaxMagnitude);
    }
  }
}

struct Hits {
  std::vector<RowRef> rows;
  std::vector<float> distances;
  std::vector<int64_t> queries;
};

class Searcher {
 public:
  Searcher(Context& context, const Definition& definition, const SearchPlan& plan,
           const SearchRequest& request)
      : context_(context),
        plan_(plan),
        request_(request),
        column_(SearchedColumn(definition)),
        metric_(definition.metric()),
        k_(std::min<size_t>(request.k, plan.live_rows)),
        depth_(std::min(ChooseDepth(), plan.live_rows)) {}

  Hits Run(Matrix queries) {
    Hits hits;
    if (k_ == 0) return hits;
    const Reservation memory(context_.memory(), queries.rows * k_ * 24, "holding the hits");
    hits.rows.reserve(queries.rows * k_);
    context_.BeginStage("searching", queries.rows * plan_.first_rows.back());
    const size_t round = std::clamp<size_t>(kMaxRoundCandidates / depth_, 1, kMaxRoundQueries);
    for (size_t first = 0; first < queries.rows; first += round) {
      RunRound(queries.Slice(first, std::min(queries.rows, first + round)), first, hits);
    }
    return hits;
  }

 private:
  bool reranks() const {
    return request_.refine != 0 && std::ranges::any_of(plan_.splits, [](const BucketSplit& s) {
             return !s.indexed.empty();
           });
  }

  // The length of a shortlist: one for all splits, so that how they are divided cannot matter.
  size_t ChooseDepth() const {
    if (!reranks()) return k_;
    if (request_.refine) return k_ * std::min<size_t>(*request_.refine, plan_.live_rows);
    size_t factor = 1;
    for (const BucketSplit& split : plan_.splits) {
      for (const IndexedParts& indexed : split.indexed)
        factor = std::max(factor, indexed.segment->calibration.refine);
    }
    return k_ + (factor - 1) * std::max(k_, kCalibratedK);
  }

  void RunRound(Matrix queries, size_t first_query, Hits& hits) {
    std::vector<float> normalized;
    if (metric_ == Metric::kCosine) {
      normalized.assign(queries.data, queries.row(queries.rows));
      for (size_t q = 0; q < queries.rows; ++q)
        Normalize(&normalized[q * queries.dim], queries.dim);
      queries.data = normalized.data();
    }
    const Reservation memory(context_.memory(), queries.rows * depth_ * sizeof(Candidate),
                             "searching");
    Shortlists shortlists(queries.rows, depth_);
    for (const BucketSplit& split : plan_.splits)
      SearchBucket(context_, plan_, split, queries, request_, shortlists);

    std::vector<std::span<Candidate>> best(queries.rows);
    const bool rerank = reranks();
    context_.ParallelRanges(queries.rows, CeilDiv(2048, depth_), [&](size_t begin, size_t end) {
      Reranker reranker(*this);
      for (size_t q = begin; q < end; ++q) {
        const std::span<Candidate> found = shortlists.Close(q);
        if (rerank) reranker.Rescore(queries.Slice(q, q + 1), found);
        std::ranges::sort(found, std::less());
        best[q] = found.first(std::min(k_, found.size()));
      }
    });
    for (size_t q = 0; q < queries.rows; ++q) {
      for (const Candidate hit : best[q]) {
        if (request_.max_distance && hit.distance() > static_cast<float>(*request_.max_distance))
          break;
        hits.rows.push_back(plan_.Locate(hit.row()));
        // An approximate score can stray just outside the metric's range.
        hits.distances.push_back(metric_ == Metric::kInnerProduct ? hit.distance()
                                                                  : std::max(hit.distance(), 0.0F));
        hits.queries.push_back(static_cast<int64_t>(first_query + q));
      }
    }
  }

  // Replaces approximate distances with those of the stored vectors. For one thread.
  class Reranker {
   public:
    explicit Reranker(const Searcher& searcher)
        : plan_(searcher.plan_),
          locate_(searcher.context_, plan_.parts, searcher.column_),
          scorer_(searcher.metric_) {}

    void Rescore(Matrix query, std::span<Candidate> candidates) {
      vectors_.clear();
      for (const Candidate candidate : candidates) {
        const RowRef row = plan_.Locate(candidate.row());
        vectors_.push_back(locate_(row));
        if (vectors_.back() == nullptr) {
          Fail(Errc::kCorrupt, "the index holds row {} of {}, which has no vector", row.position,
               plan_.parts[row.source].file->path());
        }
        // The rows are scattered, so their cache misses should overlap.
        for (size_t at = 0; at < std::min<size_t>(query.dim * sizeof(float), 512); at += 64) {
          __builtin_prefetch(static_cast<const char*>(vectors_.back()) + at);
        }
      }
      const std::span<const float> distances = scorer_.Score(query, vectors_);
      for (size_t i = 0; i < candidates.size(); ++i)
        candidates[i] = {distances[i], candidates[i].row()};
      locate_.Release();
    }

   private:
    const SearchPlan& plan_;
    VectorLocator locate_;
    ExactScorer scorer_;
    std::vector<RawVector> vectors_;
  };

  Context& context_;
  const SearchPlan& plan_;
  const SearchRequest& request_;
  size_t column_;
  Metric metric_;
  size_t k_;
  size_t depth_;
};

template <typename ArrowType, typename T>
void InsertColumn(std::shared_ptr<arrow::Table>& table, int place, const char* name,
                  std::vector<T> values) {
  if (table->schema()->GetFieldIndex(name) >= 0) {
    Fail(Errc::kInvalidArgument,
         "the table has a column '{}' of its own; leave it out of the columns", name);
  }
  const auto length = std::ssize(values);
  const Column column = std::make_shared<arrow::NumericArray<ArrowType>>(
      length, arrow::Buffer::FromVector(std::move(values)));
  table = Unwrap(table->AddColumn(place, arrow::field(name, column->type(), false),
                                  std::make_shared<arrow::ChunkedArray>(column)));
}

// The table's columns that a request asks for, and the place of the score among them, if any.
std::pair<std::vector<size_t>, std::optional<int>> ChooseColumns(const Definition& definition,
                                                                 const SearchRequest& request) {
  std::vector<size_t> columns;
  std::optional<int> score;
  if (!request.columns) {
    columns = definition.Select(std::nullopt);
    std::erase(columns, SearchedColumn(definition));
  }
  for (const std::string& name : request.columns.value_or(std::vector<std::string>())) {
    if (name == kScoreColumn) {
      score = columns.size();
    } else if ((name != kDistanceColumn && name != kQueryColumn) || definition.schema.Find(name)) {
      columns.push_back(definition.schema.IndexOf(name));
    }
  }
  return {columns, score};
}

}  // namespace

size_t SearchedColumn(const Definition& definition) {
  if (const std::optional<size_t> column = definition.vector_column()) return *column;
  Fail(Errc::kInvalidArgument,
       "the table has no VECTOR<FLOAT> column to search, or several and no index");
}

SearchResult Search(Context& context, Table& table, Matrix queries, const SearchRequest& request) {
  const auto version = table.Current();
  const Definition& definition = *version->definition;
  CheckRequest(request);
  CheckQueries(definition.stored[SearchedColumn(definition)], queries);
  const auto [columns, score_place] = ChooseColumns(definition, request);

  const SearchPlan plan(context, *version, Filter::Bind(request.where, definition.schema).get(),
                        request.exact);
  Hits hits = Searcher(context, definition, plan, request).Run(queries);

  SearchResult result{FetchRows(context, definition, plan.parts, hits.rows, columns),
                      table.UnpublishedWarning(*version)};
  if (score_place) {
    std::vector<float> scores = hits.distances;
    for (float& score : scores) score = DistanceToScore(definition.metric(), score);
    InsertColumn<arrow::FloatType>(result.hits, *score_place, kScoreColumn, std::move(scores));
  }
  InsertColumn<arrow::FloatType>(result.hits, result.hits->num_columns(), kDistanceColumn,
                                 std::move(hits.distances));
  if (request.number_queries)
    InsertColumn<arrow::Int64Type>(result.hits, 0, kQueryColumn, std::move(hits.queries));
  if (plan.rows_left_out > 0) {
    result.warning = fmt::format(
        "search-mode=fast left out {} rows that are not indexed; compact the table to index them",
        plan.rows_left_out);
  }
  return result;
}

}  // namespace lakevec
