#include "lakevec/search/nearest.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "lakevec/base/bytes.h"
#include "lakevec/search/bucket_search.h"
#include "lakevec/search/reranker.h"

namespace lakevec {
namespace {

// Queries are searched this many at a time, or fewer if their shortlists are long.
constexpr size_t kMaxRoundQueries = 32768;
constexpr size_t kMaxRoundCandidates = 8 << 20;

// An explicit width says nothing of the recall that is wanted, so the shortlist should cost none.
constexpr double kRecallOfGivenWidth = 0.99;

constexpr size_t kFirstDepthWithin = 10;
constexpr size_t kDeepening = 4;
constexpr size_t kBytesPerHit = 24;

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

class Searcher {
 public:
  Searcher(Context& context, const Definition& definition, const SearchPlan& plan,
           const SearchRequest& request, int64_t k, Explanation* explanation)
      : context_(context),
        definition_(definition),
        plan_(plan),
        request_(request),
        explanation_(explanation),
        metric_(definition.metric()),
        k_(std::min<size_t>(k, plan.live_rows)),
        depth_(std::min(ChooseDepth(), plan.live_rows)) {}

  Hits Run(Matrix queries) {
    Hits hits;
    if (k_ == 0) return hits;
    if (explanation_ != nullptr) explanation_->shortlist = depth_;
    const Reservation memory(context_.memory(), queries.rows * k_ * kBytesPerHit,
                             "holding the hits");
    hits.rows.reserve(queries.rows * k_);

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
    if (k_ == 0 || !reranks()) return k_;
    if (request_.refine) return k_ * std::min<size_t>(*request_.refine, plan_.live_rows);
    const double recall = request_.nprobe || request_.l_search
                              ? kRecallOfGivenWidth
                              : request_.recall.value_or(kDefaultRecall);
    size_t depth = k_;
    for (const BucketSplit& split : plan_.splits) {
      for (const IndexedParts& indexed : split.indexed) {
        depth = std::max(depth, indexed.segment->ChooseDepth(k_, recall));
      }
    }
    return depth;
  }

  void RunRound(Matrix queries, size_t first_query, Hits& hits) {
    std::vector<float> normalized;
    if (metric_ == Metric::kCosine) {
      normalized.assign(queries.data, queries.row(queries.rows));
      for (size_t q = 0; q < queries.rows; ++q) {
        Normalize(&normalized[q * queries.dim], queries.dim);
      }
      queries.data = normalized.data();
    }
    const Reservation memory(context_.memory(), queries.rows * depth_ * sizeof(Candidate),
                             "searching");
    Shortlists shortlists(queries.rows, depth_);
    for (const BucketSplit& split : plan_.splits) {
      SearchBucket(context_, plan_, split, {queries, k_, request_, explanation_}, shortlists);
    }

    std::vector<std::span<Candidate>> best(queries.rows);
    const bool rerank = reranks();
    StepMeter meter(rerank ? explanation_ : nullptr, "rerank");
    context_.ParallelRanges(queries.rows, CeilDiv(2048, depth_), [&](size_t begin, size_t end) {
      Reranker reranker(context_, definition_, plan_);
      for (size_t q = begin; q < end; ++q) {
        const std::span<Candidate> found = shortlists.Close(q);
        if (rerank) reranker.Rescore(queries.Slice(q, q + 1), found);
        std::ranges::sort(found, std::less());
        best[q] = found;
      }
    });
    SearchWork work;
    for (size_t q = 0; q < queries.rows; ++q) {
      work.rows_scanned += best[q].size();
      for (const Candidate hit : best[q].first(std::min(k_, best[q].size()))) {
        if (request_.max_distance && hit.distance() > static_cast<float>(*request_.max_distance)) {
          break;
        }

        // An approximate score can stray just outside the metric's range.
        const float distance =
            metric_ == Metric::kInnerProduct ? hit.distance() : std::max(hit.distance(), 0.0F);
        hits.Add(plan_.Locate(hit.row()), distance, static_cast<int64_t>(first_query + q));
      }
    }
    meter.Finish(work);
  }

  Context& context_;
  const Definition& definition_;
  const SearchPlan& plan_;
  const SearchRequest& request_;
  Explanation* explanation_;
  Metric metric_;
  size_t k_;
  size_t depth_;
};

}  // namespace

void Hits::SortByQuery() {
  if (std::ranges::is_sorted(queries)) return;
  std::vector<size_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return queries[i]; });
  Hits sorted;
  for (const size_t i : order) sorted.Add(rows[i], distances[i], queries[i]);
  *this = std::move(sorted);
}

NearestRows::NearestRows(Context& context, const Version& version, const SearchRequest& request,
                         Explanation* explanation)
    : context_(context),
      definition_(*version.definition),
      request_(ResolveRequest(definition_, request)),
      explanation_(explanation),
      plan_(context, version, Filter::Bind(request.where, definition_.schema).get(),
            request_.exact) {}

Hits NearestRows::FindRows(Matrix queries, int64_t k) const {
  return Searcher(context_, definition_, plan_, request_, k, explanation_).Run(queries);
}

Hits NearestRows::Find(Matrix queries) const {
  CheckQueries(definition_.stored[SearchedColumn(definition_)], queries);
  if (!request_.group_by) return FindRows(queries, request_.k);
  const size_t groups = std::min<size_t>(request_.k, plan_.live_rows);
  return Deepen(queries, kDeepening * groups, groups,
                [&](const Hits& hits) { return BestOfEachGroup(hits); });
}

Hits NearestRows::FindAllWithin(Matrix queries) const {
  return Deepen(queries, kFirstDepthWithin, plan_.live_rows,
                [](const Hits& hits) { return std::vector<bool>(hits.size(), true); });
}

// As in SQL, nulls form one group.
std::vector<bool> NearestRows::BestOfEachGroup(const Hits& hits) const {
  const size_t column = definition_.schema.IndexOf(request_.group_by.value());
  const Columns groups = TakeRows(context_, definition_, plan_.parts, hits.rows, {&column, 1});
  const ColumnView values(*groups[0]);
  const auto less = [](const Datum& a, const Datum& b) { return Compare(a, b) < 0; };
  std::set<Datum, decltype(less)> seen;
  std::vector<bool> best(hits.size());
  for (size_t i = 0; i < hits.size(); ++i) {
    if (i > 0 && hits.queries[i] != hits.queries[i - 1]) seen.clear();
    best[i] = seen.insert(values[i]).second;
  }
  return best;
}

Hits NearestRows::Deepen(Matrix queries, size_t depth, size_t wanted, const Chooser& choose) const {
  Hits settled;
  std::vector<size_t> pending(wanted == 0 ? 0 : queries.rows);
  std::iota(pending.begin(), pending.end(), 0);
  for (; !pending.empty(); depth *= kDeepening) {
    const std::vector<size_t> asking = std::exchange(pending, {});
    const size_t round = CeilDiv(kMaxRoundCandidates / 8, depth);
    for (size_t first = 0; first < asking.size(); first += round) {
      const auto some = std::span(asking).subspan(first, std::min(round, asking.size() - first));
      std::vector<float> values;
      for (const size_t q : some) values.insert(values.end(), queries.row(q), queries.row(q + 1));
      const Hits hits =
          FindRows({values.data(), some.size(), queries.dim}, static_cast<int64_t>(depth));
      const std::vector<bool> counts = choose(hits);
      for (size_t begin = 0, end = 0; begin < hits.size(); begin = end) {
        std::vector<size_t> kept;
        for (; end < hits.size() && hits.queries[end] == hits.queries[begin]; ++end) {
          if (counts[end] && kept.size() < wanted) kept.push_back(end);
        }
        const size_t query = some[hits.queries[begin]];
        if (kept.size() < wanted && end - begin == depth) {
          pending.push_back(query);
          continue;
        }
        for (const size_t i : kept) {
          settled.Add(hits.rows[i], hits.distances[i], static_cast<int64_t>(query));
        }
      }
      const Reservation memory(context_.memory(), settled.size() * kBytesPerHit,
                               "holding the hits");
    }
  }
  settled.SortByQuery();
  return settled;
}

}  // namespace lakevec
