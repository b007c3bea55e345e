#include "lakevec/search/divided.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lakevec/search/hit_table.h"
#include "lakevec/simd/kernels.h"
#include "lakevec/table/version/bucket_split.h"

namespace lakevec {
namespace {

const SearchRequest& Divisible(const SearchRequest& request) {
  if (request.group_by || request.mmr) {
    Fail(Errc::kUnsupported, "{} compares rows across splits, so one worker must have all splits",
         request.group_by ? "group_by" : "mmr");
  }
  return request;
}

// The second half of a search, over only the buckets that have candidates.
class RerankedHits {
 public:
  RerankedHits(Context& context, const SearchScope& splits, Matrix queries,
               const SearchRequest& request, const WorkerCandidates& candidates,
               Explanation* explanation)
      : scope_(Narrow(splits, candidates)),
        nearest_(context, scope_, Unfiltered(request, candidates), explanation) {
    CheckQueries(plan().field, queries);
    Require(queries.rows == candidates.queries(), "there are {} queries, but candidates for {}",
            queries.rows, candidates.queries());
    hits_ = nearest_.Rerank(queries, candidates);
  }

  const SearchPlan& plan() const { return nearest_.plan(); }
  Hits& hits() { return hits_; }

 private:
  static SearchScope Narrow(const SearchScope& splits, const WorkerCandidates& candidates) {
    Require(candidates.snapshot_id == splits.snapshot_id,
            "the candidates are from snapshot {}, but the splits from {}", candidates.snapshot_id,
            splits.snapshot_id);
    SearchScope narrow{splits.definition, splits.snapshot_id, {}, {}, splits.field};
    for (const BucketId& id : candidates.buckets) {
      const auto found = std::ranges::lower_bound(splits.shards, id, {}, &Shard::id);
      Require(found != splits.shards.end() && found->id() == id,
              "some candidates' split, {} {}, is missing",
              splits.field ? "of another plan or with the number" : "of bucket", id.bucket);
      narrow.shards.push_back(*found);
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

  SearchScope scope_;
  NearestRows nearest_;
  Hits hits_;
};

// Describes the hits in one part as Java's IndexedSplit. `scores` is keyed by position in the file.
IndexedSplit ToIndexedSplit(const SearchPlan& plan, int64_t snapshot_id, uint32_t part,
                            const std::map<uint32_t, float>& scores) {
  const auto holds_part = [&](const ShardPlan& shard) { return part < shard.parts.end; };
  const BucketLayout& bucket = *std::ranges::find_if(plan.shards, holds_part)->shard->bucket;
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

SplitSize MeasureRows(const Bucket& bucket, const VectorField& field, bool exact) {
  SplitSize size;
  for (const ManifestEntry& entry : bucket.files()) {
    size.rows += entry.file.rows;
    const bool covered =
        CanBeIndexed(entry.file) && bucket.coverage().FindSegment(entry.file.level) != nullptr;
    if (exact || !(covered || SkipsUnindexedFiles(*bucket.definition()))) {
      size.scanned_bytes += entry.file.rows * field.row_bytes();
    }
  }
  return size;
}

SplitSize MeasureRows(const ColumnCoverage& coverage, bool exact) {
  SplitSize size;
  for (const SideSource& source : coverage.sources()) size.rows += source.rows;
  if (exact || coverage.segments().empty())
    size.scanned_bytes = size.rows * coverage.field().row_bytes();
  return size;
}

// Estimates what a segment's index takes in the cache once all of it is loaded. The size of its
// file says little of that, since lists of every IVF type are held as the same codes. It reads no
// file, and so assumes the default number of lists.
uint64_t EstimateIndexMemory(const Segment& segment, size_t dim) {
  const auto rows = static_cast<uint64_t>(segment.file->rows);
  const std::optional<IndexType> type = FindIndexType(segment.file->type);
  if (type == IndexType::kDiskAnn) return rows * (dim / 4 + 8);
  const auto lists =
      rows < kMinRowsForModel ? 1 : static_cast<uint64_t>(kListsPerRoot * std::sqrt(rows));
  // A row has its bytes, step, bias and ordinal. Its signs have a step and a bias of their own.
  const bool has_signs = segment.calibration.codes == ScanCodes::kSigns;
  const uint64_t scanned_bytes = (has_signs ? SignDims(dim) / 8 : dim) + 8;
  const uint64_t row_bytes = scanned_bytes + (has_signs ? dim + 8 : 0) + 4;
  // A list has a centroid and a center as floats, and in ivf-sq two bounds. Both of the former are
  // also held as 8-bit codes. Its last block of rows is half empty, on average.
  const uint64_t float_vectors = type == IndexType::kIvfSq ? 4 : 2;
  const uint64_t list_bytes =
      dim * (float_vectors * sizeof(float) + 2) + kBlockRows / 2 * scanned_bytes;
  return rows * row_bytes + lists * list_bytes;
}

uint64_t CountDeletedRows(const Bucket& bucket) {
  uint64_t rows = 0;
  for (const IndexFileMeta& file : bucket.index_files()) {
    if (!file.deletion_ranges) continue;
    for (const DeletionRange& range : *file.deletion_ranges) rows += range.cardinality.value_or(0);
  }
  return rows;
}

}  // namespace

int64_t PlanShortlist(const SearchScope& splits, const SearchRequest& request) {
  const auto filter = Filter::Bind(request.where, splits.definition->schema);
  const SearchRequest resolved =
      ResolveRequest(*splits.definition, splits.FieldFor(request), request);
  const auto shards = ShardsToSearch(splits, filter.get(), resolved);
  return std::max<int64_t>(resolved.k, ChooseShortlist(shards, resolved, resolved.k));
}

std::vector<SplitSize> MeasureSplits(const SearchScope& splits, const SearchRequest& request) {
  const Definition& definition = *splits.definition;
  const VectorField field = splits.FieldFor(request);
  const SearchRequest resolved = ResolveRequest(definition, field, request);
  const bool exact = resolved.exact;
  const auto filter = Filter::Bind(request.where, definition.schema);
  std::vector<SplitSize> sizes(splits.shards.size());
  for (const Shard* shard : ShardsToSearch(splits, filter.get(), {})) {
    SplitSize& size = sizes[shard - splits.shards.data()];
    size = shard->bucket ? MeasureRows(*shard->bucket, field, exact)
                         : MeasureRows(*shard->coverage, exact);
    size.memory_bytes = size.scanned_bytes;
    for (const Segment& segment : shard->segments) {
      if (exact) break;
      size.payload_bytes += segment.file->size;
      size.memory_bytes += EstimateIndexMemory(segment, field.dim);
    }
    for (const Bucket* bucket : shard->Buckets()) size.deleted_rows += CountDeletedRows(*bucket);
  }
  return sizes;
}

WorkerCandidates FindCandidates(Context& context, const SearchScope& splits, Matrix queries,
                                const SearchRequest& request, Explanation* explanation) {
  StepMeter planning(explanation, "plan");
  const NearestRows nearest(context, splits, Divisible(request), explanation);
  planning.Finish();
  nearest.plan().WarnOfRowsLeftOut(context);
  context.BeginStage("searching", queries.rows, "queries", nearest.plan().first_rows.back());
  return nearest.FindCandidates(queries).Slice(0, queries.rows);
}

std::shared_ptr<arrow::Table> FetchHits(Context& context, const SearchScope& splits, Matrix queries,
                                        const SearchRequest& request,
                                        const WorkerCandidates& candidates,
                                        Explanation* explanation) {
  const HitTable columns(splits, request);
  RerankedHits reranked(context, splits, queries, request, candidates, explanation);
  return columns.Finish(context, reranked.plan().parts, std::move(reranked.hits()), explanation);
}

std::vector<std::string> LocateHits(Context& context, const SearchScope& splits, Matrix query,
                                    const SearchRequest& request,
                                    const WorkerCandidates& candidates) {
  Require(query.rows == 1, "indexed splits hold the hits of one query, not of {}", query.rows);
  if (splits.field)
    Fail(Errc::kUnsupported, "only the hits of PKVSPLITs can be located; fetch these");
  RerankedHits reranked(context, splits, query, request, candidates, nullptr);
  const Hits& hits = reranked.hits();
  std::map<uint32_t, std::map<uint32_t, float>> scores;  // By part, and then by position.
  for (size_t i = 0; i < hits.size(); ++i) {
    scores[hits.rows[i].source][hits.rows[i].position] =
        DistanceToScore(reranked.plan().field.metric, hits.distances[i]);
  }
  std::vector<std::string> encoded;
  for (const auto& [part, own] : scores) {
    encoded.push_back(EncodeFramed(ToIndexedSplit(reranked.plan(), splits.snapshot_id, part, own)));
  }
  return encoded;
}

}  // namespace lakevec
