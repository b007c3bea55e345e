#include "lakevec/search/worker.h"

#include <algorithm>

#include "lakevec/search/hit_table.h"

namespace lakevec {
namespace {

std::shared_ptr<const Definition> Define(std::string_view schema_json) try {
  return std::make_shared<const Definition>(Schema::Decode(schema_json));
} catch (const Error& error) {  // It is an argument here, not one of a table's files.
  Fail(error.code() == Errc::kCorrupt ? Errc::kInvalidArgument : error.code(), "the schema: {}",
       error.what());
}

const SearchRequest& Divisible(const SearchRequest& request) {
  if (request.group_by) {
    Fail(Errc::kUnsupported, "group_by may search again, so one worker must have all splits");
  }
  return request;
}

// The second half of a search, over only the buckets that have candidates.
class Finisher {
 public:
  Finisher(Context& context, const Version& splits, Matrix queries, const SearchRequest& request,
           const WorkerCandidates& candidates, Explanation* explanation)
      : version_(Narrow(splits, candidates)),
        nearest_(context, version_, Unfiltered(request, candidates), explanation) {
    CheckQueries(*splits.definition, queries);
    Require(queries.rows == candidates.queries(), "there are {} queries, but candidates for {}",
            queries.rows, candidates.queries());
    hits_ = nearest_.Rerank(queries, candidates);
  }

  const SearchPlan& plan() const { return nearest_.plan(); }
  Hits& hits() { return hits_; }

 private:
  static Version Narrow(const Version& splits, const WorkerCandidates& candidates) {
    Require(candidates.snapshot_id == splits.snapshot_id(),
            "the candidates are from snapshot {}, but the splits from {}", candidates.snapshot_id,
            splits.snapshot_id());
    Version narrow{splits.store, splits.definition, splits.snapshot};
    for (const BucketId& id : candidates.buckets) {
      const auto found = splits.buckets.find(id);
      Require(found != splits.buckets.end(), "some candidates' split, of bucket {}, is missing",
              id.bucket);
      narrow.buckets.insert(*found);
    }
    return narrow;
  }

  static SearchRequest Unfiltered(SearchRequest request, const WorkerCandidates& candidates) {
    request.where.reset();
    const int64_t k = std::min<int64_t>(Divisible(request).k, kMaxSearchedRows);
    Require(std::cmp_less_equal(k, candidates.shortlist), "k is {}, but the workers kept only {}",
            request.k, candidates.shortlist);
    request.shortlist = std::max(request.k, static_cast<int64_t>(candidates.shortlist));
    return request;
  }

  Version version_;
  NearestRows nearest_;
  Hits hits_;
};

// `scores` are by position.
IndexedSplit ToIndexedSplit(const SearchPlan& plan, int64_t snapshot_id, uint32_t part,
                            const std::map<uint32_t, float>& scores) {
  const Bucket& bucket = *std::ranges::find_if(plan.splits, [&](const BucketSplit& split) {
                            return part < split.parts.end;
                          })->bucket;
  const auto entry = std::ranges::find_if(bucket.files(), [&](const ManifestEntry& candidate) {
    return bucket.store().DataPath(*bucket.definition(), bucket.id(), candidate.file) ==
           plan.parts[part].file->path();
  });
  if (entry == bucket.files().end()) {
    Fail(Errc::kUnsupported, "a hit was merged from several files, so it has no position");
  }
  IndexedSplit split{ToDataSplit(bucket, snapshot_id, {&*entry, 1}), {}, std::vector<float>()};
  split.data.bucket_path = ParentOf(entry->file.external_path.value());
  split.data.files[0].external_path.reset();
  for (const auto& [position, score] : scores) {
    if (split.ranges.empty() || split.ranges.back().last + 1 != position) {
      split.ranges.push_back({position});
    }
    split.ranges.back().last = position;
    split.scores->push_back(score);
  }
  return split;
}

}  // namespace

Worker::Worker(std::string_view location, std::string_view schema_json,
               std::shared_ptr<FileSystem> files)
    : store_(std::make_shared<Store>(std::move(files), location)),
      definition_(Define(schema_json)) {
  SearchedColumn(*definition_);
}

int64_t PlanShortlist(const Version& splits, const SearchRequest& request) {
  const auto filter = Filter::Bind(request.where, splits.definition->schema);
  const SearchRequest resolved = ResolveRequest(*splits.definition, request);
  return std::max<int64_t>(resolved.k, ChooseShortlist(splits, filter.get(), resolved, resolved.k));
}

std::vector<SplitSize> MeasureSplits(const Version& splits, const SearchRequest& request) {
  const Definition& definition = *splits.definition;
  const bool exact = ResolveRequest(definition, request).exact;
  const size_t row_bytes = SearchedDimension(definition) * sizeof(float);
  std::map<BucketId, SplitSize> sizes;
  const auto filter = Filter::Bind(request.where, definition.schema);
  for (const auto& bucket : BucketsToSearch(splits, filter.get())) {
    SplitSize& size = sizes[bucket->id()];
    for (const ManifestEntry& entry : bucket->files()) {
      size.rows += entry.file.rows;
      const bool covered = CanBeIndexed(entry.file) && bucket->FindSegment(entry.file.level);
      if (exact || !(covered || SkipsUnindexedFiles(definition))) {
        size.scanned_bytes += entry.file.rows * row_bytes;
      }
    }
    for (const IndexFileMeta& file : bucket->index_files()) {
      for (const DeletionRange& range :
           file.deletion_ranges.value_or(std::vector<DeletionRange>())) {
        size.deleted_rows += range.cardinality.value_or(0);
      }
    }
    for (const Segment& segment : bucket->segments()) {
      size.payload_bytes += exact ? 0 : segment.file->size;
    }
  }
  std::vector<SplitSize> in_order;
  for (const auto& [id, bucket] : splits.buckets) in_order.push_back(sizes[id]);
  return in_order;
}

WorkerCandidates FindCandidates(Context& context, const Version& splits, Matrix queries,
                                const SearchRequest& request, Explanation* explanation) {
  StepMeter planning(explanation, "plan");
  const NearestRows nearest(context, splits, Divisible(request), explanation);
  planning.Finish();
  context.BeginStage("searching", queries.rows, "queries", nearest.plan().first_rows.back());
  return nearest.FindCandidates(queries).Slice(0, queries.rows);
}

std::shared_ptr<arrow::Table> FetchHits(Context& context, const Version& splits, Matrix queries,
                                        const SearchRequest& request,
                                        const WorkerCandidates& candidates,
                                        Explanation* explanation) {
  const HitTable columns(*splits.definition, request);
  Finisher finisher(context, splits, queries, request, candidates, explanation);
  return columns.Finish(context, finisher.plan().parts, std::move(finisher.hits()), explanation);
}

std::vector<std::string> LocateHits(Context& context, const Version& splits, Matrix query,
                                    const SearchRequest& request,
                                    const WorkerCandidates& candidates) {
  Require(query.rows == 1, "indexed splits hold the hits of one query, not of {}", query.rows);
  Finisher finisher(context, splits, query, request, candidates, nullptr);
  const Hits& hits = finisher.hits();
  std::map<uint32_t, std::map<uint32_t, float>> scores;  // By part, and then by position.
  for (size_t i = 0; i < hits.size(); ++i) {
    scores[hits.rows[i].source][hits.rows[i].position] =
        DistanceToScore(splits.definition->metric(), hits.distances[i]);
  }
  std::vector<std::string> encoded;
  for (const auto& [part, own] : scores) {
    encoded.push_back(
        EncodeFramed(ToIndexedSplit(finisher.plan(), splits.snapshot_id(), part, own)));
  }
  return encoded;
}

}  // namespace lakevec
