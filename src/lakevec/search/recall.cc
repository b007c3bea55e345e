#include "lakevec/search/recall.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <variant>

#include "lakevec/ann/sample_queries.h"
#include "lakevec/search/own_vectors.h"

namespace lakevec {
namespace {

constexpr size_t kRecallQueries = 500;

// Identifies a row by its file's path and its position, since two plans number rows differently.
using FileRow = std::pair<std::string_view, uint32_t>;
FileRow FileRowOf(const SearchPlan& plan, RowRef row) {
  return {plan.parts[row.source].file->path(), row.position};
}

// Accumulates the recall and the speed of one request over batches of queries.
class RecallMeter {
 public:
  RecallMeter(Context& context, const SearchScope& scope, const SearchRequest& request)
      : request_(request), nearest_(context, scope, request) {}

  // Compares this request's hits with `truth`, which the plan `exact` found. If the queries are the
  // table's own vectors, `own` has the row of each, which is not counted.
  void Add(Matrix queries, std::span<const RowRef> own, const SearchPlan& exact,
           const Hits& truth) {
    const Hits hits = nearest_.Find(queries);
    for (size_t q = 0, h = 0, t = 0; q < queries.rows; ++q) {
      const FileRow self = own.empty() ? FileRow() : FileRowOf(exact, own[q]);
      std::set<FileRow> best;
      float farthest = 0;
      for (; t < truth.size() && std::cmp_equal(truth.queries[t], q); ++t) {
        best.insert(FileRowOf(exact, truth.rows[t]));
        farthest = truth.distances[t];
      }
      best.erase(self);
      size_t found = 0;
      for (; h < hits.size() && std::cmp_equal(hits.queries[h], q); ++h) {
        const FileRow row = FileRowOf(nearest_.plan(), hits.rows[h]);
        const bool ties = request_.refine != 0 && hits.distances[h] <= farthest;
        found += row != self && (ties || best.contains(row)) ? 1 : 0;
      }
      found_ += std::min(found, best.size());
      wanted_ += best.size();
    }
  }

  // Call this after Add, which warms the cache.
  void Time(Matrix queries) {
    const auto start = std::chrono::steady_clock::now();
    nearest_.Find(queries);
    time_ += std::chrono::steady_clock::now() - start;
    timed_ += queries.rows;
  }

  RecallPoint point() const {
    return {request_.recall,
            wanted_ == 0 ? 1 : static_cast<double>(found_) / static_cast<double>(wanted_),
            timed_ == 0 ? 0 : static_cast<double>(timed_) / time_.count()};
  }

 private:
  SearchRequest request_;
  NearestRows nearest_;
  size_t found_ = 0;
  size_t wanted_ = 0;
  size_t timed_ = 0;
  std::chrono::duration<double> time_{0};
};

// What stands in for queries when none are given.
enum class StandIn { kRows, kMixtures };
using QuerySource = std::variant<Matrix, StandIn>;

// The requests must differ only in recall, nprobe, l_search and exact.
std::vector<RecallPoint> MeasureOn(Context& context, const SearchScope& scope, QuerySource source,
                                   std::vector<SearchRequest> requests, bool timed) {
  const auto* stand_in = std::get_if<StandIn>(&source);
  const bool own_rows = stand_in != nullptr && *stand_in == StandIn::kRows;
  std::deque<RecallMeter> meters;
  for (SearchRequest& request : requests) {
    request = ResolveRequest(*scope.definition, scope.FieldFor(request), request);
    if (own_rows && request.k < std::numeric_limits<int64_t>::max()) ++request.k;
    meters.emplace_back(context, scope, request);
  }
  const NearestRows exact(context, scope, AsExact(requests[0]));
  const auto add = [&](std::span<const RowRef> own, Matrix queries) {
    const Hits truth = exact.Find(queries);
    for (RecallMeter& meter : meters) {
      meter.Add(queries, own, exact.plan(), truth);
      if (timed) meter.Time(queries);
    }
  };
  context.BeginCount("measuring", 0);
  if (stand_in == nullptr) {
    add({}, std::get<Matrix>(source));
  } else {
    ForEachOwnVector(context, exact.plan(), 1 + exact.plan().live_rows / kRecallQueries,
                     [&](std::span<const RowRef> rows, Matrix vectors) {
                       if (own_rows) return add(rows, vectors);
                       const std::vector<float> mixed = MixRows(vectors, vectors.rows);
                       add({}, {mixed.data(), vectors.rows, vectors.dim});
                     });
  }
  std::vector<RecallPoint> points;
  for (const RecallMeter& meter : meters) points.push_back(meter.point());
  return points;
}

// Rows are the easiest queries that there are, so alone they would flatter.
std::vector<RecallPoint> Measure(Context& context, const SearchScope& scope,
                                 std::optional<Matrix> queries,
                                 const std::vector<SearchRequest>& requests, bool timed) {
  if (queries) return MeasureOn(context, scope, *queries, requests, timed);
  std::vector<RecallPoint> points = MeasureOn(context, scope, StandIn::kRows, requests, timed);
  const std::vector<RecallPoint> mixtures =
      MeasureOn(context, scope, StandIn::kMixtures, requests, timed);
  const auto figure = [&](const RecallPoint& point) {
    return requests.size() == 1 ? fmt::format(" ({:.4f})", point.recall) : "";
  };
  context.Warn(fmt::format(
      "with no queries given, this is the lower of the recalls for some of the table's own rows{} "
      "and for random mixtures of them{}; real queries may be harder, so give some",
      figure(points[0]), figure(mixtures[0])));
  for (size_t i = 0; i < points.size(); ++i) {
    if (mixtures[i].recall < points[i].recall) points[i] = mixtures[i];
  }
  return points;
}

}  // namespace

double MeasureRecall(Context& context, const SearchScope& scope, std::optional<Matrix> queries,
                     SearchRequest request) {
  return Measure(context, scope, queries, {std::move(request)}, /*timed=*/false)[0].recall;
}

std::vector<RecallPoint> RecallCurve(Context& context, const SearchScope& scope,
                                     std::optional<Matrix> queries, const SearchRequest& request) {
  Require(!request.recall && !request.nprobe && !request.exact,
          "a curve tries several widths; give none of recall, nprobe and exact");
  std::vector<SearchRequest> requests;
  for (const double target : {0.5, 0.8, 0.9, 0.95, 0.98, 0.99}) {
    requests.emplace_back(request).recall = target;
  }
  requests.push_back(AsExact(request));
  return Measure(context, scope, queries, requests, /*timed=*/true);
}

}  // namespace lakevec
