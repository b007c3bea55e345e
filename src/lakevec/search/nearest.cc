#include "lakevec/search/nearest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <set>
#include <unordered_set>

#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/search/bucket_search.h"
#include "lakevec/search/group_picker.h"
#include "lakevec/search/mmr.h"
#include "lakevec/search/part_scan.h"
#include "lakevec/search/reranker.h"

namespace lakevec {
namespace {

// Queries are searched this many at a time, or fewer if their shortlists are long.
constexpr size_t kMaxBatchQueries = 32768;
constexpr size_t kMaxBatchCandidates = 2 << 20;

constexpr size_t kQueriesPerNormalizingTask = 256;

// The most pairs of a query and a remote bucket whose IVF lists are prefetched together.
constexpr size_t kMaxPrefetchedSearches = 32;

// FindAllWithin starts with this k, and multiplies it by kGrowthOfK while all hits are within.
constexpr size_t kFirstKWithin = 10;
constexpr size_t kGrowthOfK = 4;

// A smaller group is filled by an exact scan of its rows, without a plan of its own.
constexpr size_t kLeastRowsToProbeGroup = 4096;

}  // namespace

void CheckQueries(const VectorField& field, Matrix queries) {
  if (queries.rows > 0 && queries.dim != field.dim) {
    Fail(Errc::kInvalidArgument,
         "the query has {} dimensions, but column '{}' has {}; embed it with the model that filled "
         "the column",
         queries.dim, field.name, field.dim);
  }
  for (size_t q = 0; q < queries.rows; ++q) {
    if (const size_t j = FindUnusableElement(queries.row(q), queries.dim); j < queries.dim) {
      Fail(Errc::kInvalidArgument,
           "query {}: element {} is {}; it must be finite and at most {} in size", q, j,
           queries.row(q)[j], kMaxMagnitude);
    }
  }
}

// The stages of one search.
class NearestRows::Searcher {
 public:
  Searcher(const NearestRows& owner, int64_t k)
      : Searcher(owner.context_, owner, owner.plan_, k, owner.groups()) {}

  // `plan` is the owner's, or one narrowed from that. `groups` may be null.
  Searcher(Context& context, const NearestRows& owner, const SearchPlan& plan, int64_t k,
           const RowHashes* groups)
      : context_(context),
        plan_(plan),
        request_(owner.request_),
        explanation_(owner.explanation_),
        metric_(plan_.field.metric),
        k_(std::min<size_t>(k, plan_.live_rows)),
        shortlist_(ChooseShortlist(owner.plan_.chosen, request_, k)),
        capacity_(std::min(shortlist_, plan_.live_rows)) {
    if (groups != nullptr && k_ > 0) groups_ = MakeGroups(owner, *groups);
  }

  Hits Find(Matrix queries, const ExcludedRows& excluded) {
    const Reservation memory = ReserveHits(queries);
    Hits hits;
    ForEachBatch(queries, [&](Matrix some, size_t first, Shortlists& shortlists) {
      SearchBuckets(some, excluded.Slice(first, some.rows), shortlists);
      ChooseHits(some, first, shortlists, hits);
    });
    return hits;
  }

  Hits FindAmong(std::span<const uint32_t> rows, Matrix queries, const ExcludedRows& excluded) {
    Hits hits;
    ForEachBatch(queries, [&](Matrix some, size_t first, Shortlists& unscreened) {
      Shortlists screened(
          some.rows, capacity_, unscreened.groups(),
          MakeScreen(context_, plan_, {}, some.rows, excluded.Slice(first, some.rows)));
      ScanRows(context_, plan_, rows, some, screened);
      ChooseHits(some, first, screened, hits);
    });
    return hits;
  }

  // The candidates to keep for each query, before capping at the plan's live rows.
  size_t shortlist() const { return shortlist_; }

  Reservation ReserveHits(Matrix queries) const {
    return {context_.memory(), queries.rows * k_ * kBytesPerHit, "holding the hits"};
  }

  // Calls run(some, first_query, shortlists) with prepared queries and empty shortlists.
  void ForEachBatch(Matrix queries, const std::function<void(Matrix, size_t, Shortlists&)>& run) {
    if (k_ == 0) return;
    if (explanation_ != nullptr) explanation_->shortlist = capacity_;
    const size_t rows = std::min(capacity_ * (groups_ ? groups_->rows_each : 1), plan_.live_rows);
    const size_t batch = std::clamp<size_t>(kMaxBatchCandidates / rows, 1, kMaxBatchQueries);
    for (size_t first = 0; first < queries.rows; first += batch) {
      Matrix some = queries.Slice(first, std::min(queries.rows, first + batch));
      std::unique_ptr<float[]> normalized;
      if (metric_ == Metric::kCosine) {
        normalized = Normalized(some);
        some.data = normalized.get();
      }
      const Reservation memory(context_.memory(), some.rows * Shortlists::BytesPerQuery(rows),
                               "searching");
      Shortlists shortlists(some.rows, capacity_, groups_ ? &*groups_ : nullptr);
      run(some, first, shortlists);
    }
  }

  void SearchBuckets(Matrix queries, const ExcludedRows& excluded, Shortlists& shortlists) {
    const std::vector<ShardPlan>& shards = plan_.shards;
    is_reranked_.assign(shards.size() == 1 ? queries.rows : 0, 0);
    const BucketQuery query{queries, k_, request_, explanation_, is_reranked_, excluded};
    const size_t most = std::max<size_t>(1, kMaxPrefetchedSearches / queries.rows);
    for (size_t i = 0; i < shards.size(); ++i) {
      if (shards[i].is_remote && i % most == 0) {
        StepMeter meter(explanation_, "prefetch");
        ParallelIo(true, std::min(most, shards.size() - i), [&](size_t next) {
          PrefetchBucket(context_, plan_, shards[i + next], query, shortlists);
        });
        meter.Finish();
      }
      SearchBucket(context_, plan_, shards[i], query, shortlists);
    }
  }

  void ChooseHits(Matrix queries, size_t first_query, Shortlists& shortlists, Hits& hits) const {
    std::vector<std::vector<Candidate>> best(queries.rows);
    const bool rerank =
        !request_.exact && request_.refine != 0 &&
        std::ranges::any_of(plan_.shards, [](const ShardPlan& s) { return !s.indexed.empty(); });
    StepMeter meter(rerank ? explanation_ : nullptr, "rerank");
    const size_t grain = Reranker::QueriesPerTask(queries.dim, capacity_);
    std::atomic<uint64_t> reranked = 0;
    context_.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
      const auto needs_rerank = [&](size_t q) {
        return rerank && (is_reranked_.empty() || is_reranked_[q] == 0);
      };
      for (size_t q = begin; q < end; ++q) {
        if (needs_rerank(q)) best[q] = shortlists.Take(q);
      }
      const auto own = std::span(best).subspan(begin, end - begin);
      if (rerank) reranked += Reranker(context_, plan_).Rescore(queries.Slice(begin, end), own);
      for (size_t q = begin; q < end; ++q) {
        if (!needs_rerank(q)) best[q] = shortlists.Take(q);
      }
    });
    // Under max_distance the hits may be far fewer than k, and the result would keep the spare
    // room.
    if (first_query == 0 && !request_.max_distance) hits.Reserve(queries.rows * k_);
    for (size_t q = 0; q < queries.rows; ++q) {
      if (groups_) KeepBestOfEachGroup(best[q]);
      for (const Candidate hit : std::span(best[q]).first(std::min(k_, best[q].size()))) {
        if (request_.max_distance && hit.distance() > static_cast<float>(*request_.max_distance)) {
          break;
        }

        // An approximate score can stray just outside the metric's range.
        const float distance =
            metric_ == Metric::kInnerProduct ? hit.distance() : std::max(hit.distance(), 0.0F);
        hits.Add(plan_.Locate(hit.row()), distance, static_cast<int64_t>(first_query + q));
      }
    }
    meter.Finish({.rows_scanned = reranked});
  }

 private:
  std::unique_ptr<float[]> Normalized(Matrix queries) const {
    auto values = std::make_unique_for_overwrite<float[]>(queries.rows * queries.dim);
    context_.ParallelRanges(
        queries.rows, kQueriesPerNormalizingTask, [&](size_t begin, size_t end) {
          std::copy(queries.row(begin), queries.row(end), &values[begin * queries.dim]);
          for (size_t q = begin; q < end; ++q) Normalize(&values[q * queries.dim], queries.dim);
        });
    return values;
  }

  static RowGroups MakeGroups(const NearestRows& owner, const RowHashes& groups) {
    const auto group_of = [&](uint32_t row) { return groups[owner.plan_.Locate(row)]; };
    const SearchRequest& request = owner.request_;
    if (request.exact) return {group_of, 1};
    // Finding a group's best row is like a search for one hit. The stopping rule needs some rows
    // to judge, even if there are few groups.
    const size_t for_one_hit = ChooseShortlist(owner.plan_.chosen, request, 1);
    return {group_of, std::max(for_one_hit, kMinHitsJudged)};
  }

  void KeepBestOfEachGroup(std::vector<Candidate>& sorted) const {
    std::unordered_set<uint64_t> seen;
    std::vector<Candidate> best;
    for (const Candidate candidate : sorted) {
      if (seen.insert(groups_->group_of(candidate.row())).second) best.push_back(candidate);
    }
    sorted = std::move(best);
  }

  Context& context_;
  const SearchPlan& plan_;
  const SearchRequest& request_;
  Explanation* explanation_;
  Metric metric_;
  size_t k_;
  size_t shortlist_;
  size_t capacity_;
  std::optional<RowGroups> groups_;
  std::vector<uint8_t> is_reranked_;  // For the present batch: see BucketQuery.
};

NearestRows::NearestRows(Context& context, const SearchScope& scope, const SearchRequest& request,
                         Explanation* explanation)
    : context_(context),
      scope_(scope),
      field_(scope.FieldFor(request)),
      request_(ResolveRequest(*scope.definition, field_, request)),
      filter_(Filter::Bind(request.where, scope.definition->schema)),
      explanation_(explanation),
      plan_(context, scope, field_, filter_.get(), request_) {
  if (request_.group_by)
    groups_.emplace(context, plan_.parts,
                    std::array{scope.definition->schema.IndexOf(*request_.group_by)});
}

ExcludedRows NearestRows::Exclude(Context& context, Matrix queries,
                                  const Exclusions* exclusions) const {
  if (exclusions == nullptr) return {};
  exclusions->CheckQueries(queries.rows);
  if (!keys_) keys_.emplace(context, plan_.parts, scope_.definition->primary_key.indexes);
  return {&*keys_, *exclusions};
}

// With fewer groups than a shortlist holds, it would never fill, and every row would be a
// candidate. So each group is searched for its one best row, as under a filter. `groups` are their
// hashes.
Hits NearestRows::FindInEachGroup(std::span<const uint64_t> groups, Matrix queries,
                                  const ExcludedRows& excluded) const {
  const Reservation memory(context_.memory(), queries.rows * groups.size() * kBytesPerHit,
                           "holding the hits");
  std::vector<std::vector<std::pair<float, RowRef>>> best(queries.rows);
  for (const uint64_t group : groups) {
    const SearchPlan plan(plan_, groups_.value().PartsWithOnly(group));
    const Hits own = Searcher(context_, *this, plan, 1, nullptr).Find(queries, excluded);
    for (size_t i = 0; i < own.size(); ++i)
      best[own.queries[i]].emplace_back(own.distances[i], own.rows[i]);
  }
  Hits hits;
  for (size_t q = 0; q < queries.rows; ++q) {
    std::ranges::sort(best[q]);
    best[q].resize(std::min<size_t>(best[q].size(), CandidateCount()));
    for (const auto& [distance, row] : best[q]) hits.Add(row, distance, static_cast<int64_t>(q));
  }
  return hits;
}

WorkerCandidates NearestRows::FindCandidates(Matrix queries) const {
  CheckQueries(field_, queries);
  Searcher searcher(*this, request_.k);
  WorkerCandidates found{scope_.snapshot_id, searcher.shortlist()};
  std::vector<uint32_t> first_rows;
  for (const ShardPlan& shard : plan_.shards) {
    found.buckets.push_back(shard.shard->id());
    first_rows.push_back(plan_.first_rows[shard.parts.begin]);
  }
  const size_t most = queries.rows * std::min(found.shortlist, plan_.live_rows);
  const Reservation memory(context_.memory(), most * kBytesPerHit, "holding the candidates");
  found.entries.reserve(most);
  searcher.ForEachBatch(queries, [&](Matrix some, size_t /*first*/, Shortlists& shortlists) {
    searcher.SearchBuckets(some, {}, shortlists);
    for (size_t q = 0; q < some.rows; ++q) {
      for (const Candidate candidate : shortlists.Take(q)) {
        const uint32_t bucket =
            std::ranges::upper_bound(first_rows, candidate.row()) - first_rows.begin() - 1;
        found.entries.push_back(
            {candidate.distance(), bucket, candidate.row() - first_rows[bucket]});
      }
      found.EndQuery();
    }
  });
  while (found.queries() < queries.rows) found.EndQuery();
  return found;
}

Hits NearestRows::Rerank(Matrix queries, const WorkerCandidates& candidates) const {
  std::vector<PartRange> bucket_parts;
  for (const BucketId& id : candidates.buckets) {
    const auto shard = std::ranges::lower_bound(
        plan_.shards, id, {}, [](const ShardPlan& s) -> auto& { return s.shard->id(); });
    bucket_parts.push_back(shard != plan_.shards.end() && shard->shard->id() == id ? shard->parts
                                                                                   : PartRange());
  }
  Searcher searcher(*this, request_.k);
  const Reservation memory = searcher.ReserveHits(queries);
  Hits hits;
  searcher.ForEachBatch(queries, [&](Matrix some, size_t first, Shortlists& shortlists) {
    for (size_t q = 0; q < some.rows; ++q) {
      for (const WorkerCandidates::BucketCandidate entry : candidates[first + q]) {
        const PartRange parts = bucket_parts[entry.bucket];
        Require(entry.row < plan_.StoredRows(parts),
                "a candidate is row {} of bucket {}, whose split has {}; give the splits that the "
                "workers had",
                entry.row, candidates.buckets[entry.bucket].bucket, plan_.StoredRows(parts));
        shortlists.Offer(q, {entry.distance, plan_.first_rows[parts.begin] + entry.row});
      }
    }
    searcher.ChooseHits(some, first, shortlists, hits);
  });
  return hits;
}

// `best` has one hit of each of a query's groups. Each group is searched once, for all the queries
// that have it.
Hits NearestRows::FillGroups(Context& context, const Hits& best, std::span<const uint32_t> among,
                             Matrix queries, const ExcludedRows& excluded) const {
  const RowHashes& groups = groups_.value();
  std::map<uint64_t, std::vector<uint32_t>> queries_by_group;
  std::vector<std::vector<std::pair<float, RowRef>>> found(queries.rows);
  for (size_t i = 0; i < best.size(); ++i) {
    queries_by_group[groups[best.rows[i]]].push_back(best.queries[i]);
    found[best.queries[i]].emplace_back(best.distances[i], best.rows[i]);
  }
  std::vector<uint64_t> hashes;
  for (const auto& [hash, own] : queries_by_group) hashes.push_back(hash);
  const std::vector<std::vector<RowRef>> members = groups.RowsWith(hashes);

  std::deque<Reservation> memory;
  for (size_t g = 0; g < hashes.size(); ++g) {
    const std::vector<uint32_t>& asking = queries_by_group[hashes[g]];
    std::vector<uint32_t> rows;
    for (const auto [part, position] : members[g]) {
      const uint32_t row = plan_.first_rows[part] + position;
      if (among.empty() || std::ranges::binary_search(among, row)) rows.push_back(row);
    }
    if (rows.size() == 1) continue;
    std::vector<float> values;
    for (const size_t q : asking) values.insert(values.end(), queries.row(q), queries.row(q + 1));
    const Matrix some{values.data(), asking.size(), queries.dim};
    const int64_t k = std::min(request_.group_size, std::ssize(rows));
    memory.emplace_back(context.memory(), asking.size() * k * kBytesPerHit, "holding the hits");
    Hits own;
    if (among.empty() && rows.size() >= kLeastRowsToProbeGroup) {
      const SearchPlan plan(plan_, groups.PartsWithOnly(hashes[g]));
      own = Searcher(context, *this, plan, k, nullptr).Find(some, excluded.Select(asking));
    } else {
      own = Searcher(context, *this, plan_, k, nullptr)
                .FindAmong(rows, some, excluded.Select(asking));
    }
    for (size_t i = 0; i < own.size(); ++i)
      found[asking[own.queries[i]]].emplace_back(own.distances[i], own.rows[i]);
  }

  Hits hits;
  for (size_t q = 0; q < queries.rows; ++q) {
    std::ranges::sort(found[q]);
    GroupPicker<std::pair<float, RowRef>> picker(request_.k, request_.group_size);
    std::set<RowRef> seen;  // A group's best row is usually found twice.
    for (const auto& hit : found[q]) {
      if (seen.insert(hit.second).second) picker.Offer(groups[hit.second], hit);
    }
    for (const auto& [distance, row] : picker.hits())
      hits.Add(row, distance, static_cast<int64_t>(q));
  }
  return hits;
}

int64_t NearestRows::CandidateCount() const {
  return request_.mmr ? CandidatesToVary(request_, request_.k) : request_.k;
}

Hits NearestRows::FindCandidateHits(Matrix queries, const ExcludedRows& excluded) const {
  Searcher searcher(*this, CandidateCount());
  if (groups_ && queries.rows > 0) {
    const size_t enough =
        std::clamp(searcher.shortlist(), kMinHitsJudged, ValueHashes::kMostCounted);
    const std::vector<uint64_t> groups = groups_->FindDistinct(enough);
    if (groups.size() < enough) return FindInEachGroup(groups, queries, excluded);
  }
  return searcher.Find(queries, excluded);
}

Hits NearestRows::ApplyMmrOrGroupSize(Context& context, Hits first, std::span<const uint32_t> among,
                                      Matrix queries, const ExcludedRows& excluded) const {
  if (request_.mmr)
    return first.Select(
        ChooseVaried(context, plan_.parts, field_, first, request_.k, *request_.mmr));
  if (request_.group_size > 1 && first.size() > 0)
    return FillGroups(context, first, among, queries, excluded);
  return first;
}

Hits NearestRows::Find(Matrix queries, const Exclusions* exclusions) const {
  CheckQueries(field_, queries);
  const ExcludedRows excluded = Exclude(context_, queries, exclusions);
  return ApplyMmrOrGroupSize(context_, FindCandidateHits(queries, excluded), {}, queries, excluded);
}

Hits NearestRows::FindAmong(Context& context, std::span<const uint32_t> rows, Matrix queries,
                            const Exclusions* exclusions) const {
  CheckQueries(field_, queries);
  const ExcludedRows excluded = Exclude(context, queries, exclusions);
  Searcher searcher(context, *this, plan_, std::min(CandidateCount(), std::ssize(rows)), groups());
  return ApplyMmrOrGroupSize(context, searcher.FindAmong(rows, queries, excluded), rows, queries,
                             excluded);
}

void NearestRows::FindAllWithin(Matrix queries,
                                const std::function<void(const Hits&)>& visit) const {
  const size_t hits_at_once =
      std::min(kMaxBatchCandidates / 2, context_.memory().batch_bytes() / kBytesPerHit + 1);
  std::vector<size_t> pending(queries.rows);
  std::iota(pending.begin(), pending.end(), 0);
  for (size_t k = kFirstKWithin; !pending.empty(); k *= kGrowthOfK) {
    const std::vector<size_t> asking = std::exchange(pending, {});
    const size_t batch = CeilDiv(hits_at_once, k);
    for (size_t first = 0; first < asking.size(); first += batch) {
      const auto some = std::span(asking).subspan(first, std::min(batch, asking.size() - first));
      std::vector<float> values;
      for (const size_t q : some) values.insert(values.end(), queries.row(q), queries.row(q + 1));
      const Hits hits = Searcher(*this, static_cast<int64_t>(k))
                            .Find({values.data(), some.size(), queries.dim}, {});
      Hits settled;
      for (size_t begin = 0, end = 0; begin < hits.size(); begin = end) {
        while (end < hits.size() && hits.queries[end] == hits.queries[begin]) ++end;
        const size_t query = some[hits.queries[begin]];
        if (end - begin == k && k < plan_.live_rows) {
          pending.push_back(query);
          continue;
        }
        for (size_t i = begin; i < end; ++i) {
          settled.Add(hits.rows[i], hits.distances[i], static_cast<int64_t>(query));
        }
      }
      visit(settled);
    }
  }
}

}  // namespace lakevec
