#include "lakevec/search/plan.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/parallel_io.h"
#include "lakevec/search/search_options.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {

// An explicit width says nothing of the recall that is wanted, so the shortlist should cost none.
constexpr double kRecallOfGivenWidth = 0.99;

// A level with less than this share of its bucket supplies few hits, and gets fewer spare places.
constexpr double kWeightyShare = 0.1;

std::vector<std::shared_ptr<const Bucket>> BucketsToSearch(const Version& version,
                                                           const Filter* filter) {
  std::vector<std::shared_ptr<const Bucket>> buckets;
  for (const auto& [id, bucket] : version.buckets) {
    if (bucket->visible_files().empty()) continue;
    if (filter == nullptr || PartitionMayMatch(*bucket, *filter)) buckets.push_back(bucket);
  }
  return buckets;
}

size_t ChooseShortlist(const Version& version, const Filter* filter, const SearchRequest& request,
                       size_t k) {
  k = std::min(k, kMaxSearchedRows);
  if (request.shortlist) return std::clamp<size_t>(*request.shortlist, k, kMaxSearchedRows);
  if (request.exact || request.refine == 0) return k;
  const double recall = request.nprobe || request.l_search
                            ? kRecallOfGivenWidth
                            : request.recall.value_or(kDefaultRecall);
  size_t depth = k;
  for (const auto& bucket : BucketsToSearch(version, filter)) {
    double rows = 1;
    for (const Segment& segment : bucket->segments())
      rows += static_cast<double>(segment.sources.meta.rows());
    for (const Segment& segment : bucket->segments()) {
      if (!segment.payload) continue;
      if (request.refine)
        return std::min(k * std::min<size_t>(*request.refine, kMaxSearchedRows), kMaxSearchedRows);
      const double share = static_cast<double>(segment.sources.meta.rows()) / rows;
      const auto spare = static_cast<double>(segment.ChooseRerankCount(k, recall) - k);
      depth = std::max(
          depth, k + static_cast<size_t>(std::ceil(spare * std::min(1.0, share / kWeightyShare))));
    }
  }
  return std::min(depth, kMaxSearchedRows);
}

namespace {

// A search reads few data files, but learns late which. Opening this many blindly saves a round
// trip.
constexpr size_t kFilesOpenedAhead = 16;

// On remote storage, the deletion vectors, the payloads' heads and the footers come together.
std::vector<std::shared_ptr<const Selection>> SelectAll(
    Context& context, std::span<const std::shared_ptr<const Bucket>> buckets, const Filter* filter,
    bool exact) {
  std::vector<std::shared_ptr<const Selection>> selections(buckets.size());
  std::vector<std::function<void()>> waits;
  size_t files = 0;
  for (size_t b = 0; b < buckets.size(); ++b) {
    const Bucket& bucket = *buckets[b];
    const auto select = [&, b] { selections[b] = buckets[b]->Select(context, filter); };
    if (!bucket.store().remote() || bucket.has_read_deletions()) {
      context.Check();
      select();
      continue;
    }
    waits.emplace_back(select);
    for (const Segment& segment : bucket.segments()) {
      if (!exact && segment.payload) waits.emplace_back([&] { segment.HasFormerMetric(context); });
    }
    for (const ManifestEntry& entry : bucket.visible_files()) {
      if (++files > kFilesOpenedAhead) break;
      waits.emplace_back([&] {
        bucket.store()
            .OpenDataFile(bucket.definition(), bucket.id(), entry.file)
            ->CheckRows(context);
      });
    }
  }
  ParallelIo(true, waits.size(), [&](size_t i) { waits[i](); });
  return selections;
}

}  // namespace

SearchPlan::SearchPlan(Context& context, const Version& version, const Filter* filter, bool exact) {
  const bool fast = !exact && SkipsUnindexedFiles(*version.definition);
  const auto buckets = BucketsToSearch(version, filter);
  const auto selections = SelectAll(context, buckets, filter, exact);
  for (size_t b = 0; b < buckets.size(); ++b) {
    const auto& bucket = buckets[b];
    const auto& selection = selections[b];
    const LsmTree* tree = selection->tree.get();
    BucketSplit& split = splits.emplace_back(BucketSplit{bucket, selection});
    const auto next = [&] { return static_cast<uint32_t>(parts.size()); };
    const uint32_t first_part = next();
    // While an index is being replaced, the rows that the old one covered must not go missing.
    bool skips_uncovered = fast && std::ranges::none_of(bucket->index_files(), [&](auto& file) {
                             return bucket->IsVectorPayload(file) && !bucket->IsPayload(file);
                           });
    std::vector<bool> covered(tree->parts.size());
    for (size_t s = 0; s < bucket->segments().size(); ++s) {
      const Segment& segment = bucket->segments()[s];
      if (!exact && segment.HasFormerMetric(context)) {
        skips_uncovered = false;
        continue;
      }
      const uint32_t begin = next();
      for (const uint32_t source : segment.sources.parts) {
        covered[source] = true;
        AddPart(tree->parts[source]);
      }
      if (!exact && segment.payload) {
        split.indexed.push_back({&segment, &selection->excluded[s], {begin, next()}});
      }
    }
    // An exact search numbers the rows as any other does, so that it breaks ties alike.
    split.unindexed.begin = exact ? first_part : next();
    for (size_t i = 0; i < covered.size(); ++i) {
      if (covered[i]) continue;
      if (skips_uncovered) {
        rows_left_out += tree->parts[i].live_rows();
      } else {
        AddPart(tree->parts[i]);
      }
    }
    split.unindexed.end = next();
    split.parts = {first_part, next()};
  }
}

void SearchPlan::AddPart(const Part& part) {
  if (part.file->rows() >= kMaxSearchedRows - first_rows.back()) {
    Fail(Errc::kUnsupported, "one search can cover at most 2^32 - 2 stored rows");
  }
  parts.push_back(part);
  first_rows.push_back(first_rows.back() + part.file->rows());
  live_rows += part.live_rows();
}

size_t SearchPlan::LiveRows(PartRange range) const {
  size_t live = 0;
  for (uint32_t part = range.begin; part < range.end; ++part) live += parts[part].live_rows();
  return live;
}

RowRef SearchPlan::Locate(uint32_t row) const {
  const uint32_t part = std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
  return {part, row - first_rows[part]};
}

}  // namespace lakevec
