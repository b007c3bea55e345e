#include "lakevec/search/plan.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/parallel_io.h"
#include "lakevec/search/screen.h"
#include "lakevec/search/search_options.h"
#include "lakevec/table/side/table_wide_index.h"

namespace lakevec {
namespace {

// A level with less than this share of its bucket supplies few hits, so it gets proportionally
// fewer spare places in the shortlist.
constexpr double kWeightyShare = 0.1;
// A search reads few data files, but learns late which. Opening this many blindly saves a round
// trip.
constexpr size_t kFilesOpenedAhead = 16;

// A filter is deferred only if it passes this share of at least this many rows.
constexpr double kLeastShareToDefer = 0.25;
constexpr size_t kLeastRowsToDefer = 16'384;

// Whether a search should fetch the shard's deletion vectors, payloads and footers all at once.
bool IsColdAndRemote(const Shard& shard) {
  const auto was_read = [](const Bucket* bucket) { return bucket->reader().has_read_deletions(); };
  return shard.is_remote() && (shard.bucket || shard.coverage->column().is_table_wide) &&
         std::ranges::none_of(shard.Buckets(), was_read);
}

// Opens the payloads of a table-wide index, and returns whether they are all there.
bool TryOpenAll(Context& context, const ColumnCoverage& coverage) {
  for (const Segment& segment : coverage.segments()) {
    if (segment.payload && !TryPayload(segment, [&] { segment.payload->Open(context); })) {
      context.Warn(
          fmt::format("the table-wide index's file {} is damaged or missing, so each bucket was "
                      "searched apart; add the index again, replacing it",
                      segment.file->name));
      return false;
    }
  }
  return true;
}

// The choice depends on nothing but the shard's rows and the filter, so every worker and every
// batch makes the same one. A filter that may fail is never deferred, since which rows become
// candidates depends on the timing of threads.
ShardPlan SelectShard(Context& context, const Shard& shard, const Filter* filter, bool may_defer) {
  const auto is_safe = [](const Predicate& leaf) {
    return !leaf.subject->may_fail && !(leaf.other && leaf.other->may_fail);
  };
  const Predicate* computed = filter != nullptr ? filter->computed_part() : nullptr;
  if (may_defer && computed != nullptr && computed->AllLeaves(is_safe)) {
    auto broad = shard.Select(context, filter->indexed_part());
    if (broad->tree()->live_rows() >= kLeastRowsToDefer) {
      const double share = SamplePassingShare(context, broad->tree()->parts, *computed);
      if (share >= kLeastShareToDefer)
        return {&shard, std::move(broad), shard.is_remote(), filter, share};
    }
  }
  return {&shard, shard.Select(context, filter), shard.is_remote()};
}

// Applies the filter to each shard. On cold remote storage, the deletion vectors, the payloads'
// heads and the data files' footers are all fetched at once.
std::vector<ShardPlan> SelectAll(Context& context, std::span<const Shard* const> shards,
                                 const Filter* filter, const SearchRequest& request) {
  const bool may_defer = request.may_defer_filter && !request.group_by;
  std::vector<ShardPlan> selections(shards.size());
  std::vector<std::function<void()>> reads;
  size_t files = 0;
  for (size_t s = 0; s < shards.size(); ++s) {
    const Shard& shard = *shards[s];
    const auto select = [&, s] {
      selections[s] = SelectShard(context, *shards[s], filter, may_defer);
    };
    if (!IsColdAndRemote(shard)) {
      context.Check();
      select();
      continue;
    }
    reads.emplace_back(select);
    for (const Segment& segment : shard.segments) {
      if (request.exact || !segment.payload) continue;
      reads.emplace_back([&] { TryPayload(segment, [&] { segment.HasFormerMetric(context); }); });
    }
    for (const Part& part : shard.visible_parts()) {
      if (++files > kFilesOpenedAhead) break;
      reads.emplace_back([&] { part.file->CheckRows(context); });
    }
  }
  if (!reads.empty()) ParallelIo(true, reads.size(), [&](size_t i) { reads[i](); });
  return selections;
}

bool HasPayloadOfFormerIndex(const BucketLayout& layout) {
  return std::ranges::any_of(layout.index_files(), [&](const IndexFileMeta& file) {
    return IsVectorPayload(*layout.definition(), file) && !IsPayload(*layout.definition(), file);
  });
}

}  // namespace

std::vector<const Shard*> ShardsToSearch(const SearchScope& scope, const Filter* filter,
                                         const SearchRequest& request) {
  std::vector<const Shard*> shards;
  shards.reserve(scope.shards.size());
  for (const Shard& shard : scope.shards) {
    if (shard.MayMatch(filter)) shards.push_back(&shard);
  }
  // A caller's nprobe is for each of Paimon's payloads, as it is in other engines.
  if (scope.table_wide && !request.exact && !request.nprobe &&
      IsWhole(*scope.table_wide->coverage) &&
      TableWideIsCheaper(shards.size(), scope.shards.size())) {
    return {&*scope.table_wide};
  }
  return shards;
}

size_t ChooseShortlist(std::span<const Shard* const> shards, const SearchRequest& request,
                       size_t k) {
  k = std::min(k, kMaxSearchedRows);
  if (request.shortlist) return std::clamp<size_t>(*request.shortlist, k, kMaxSearchedRows);
  if (request.exact || request.refine == 0) return k;
  const double recall = RecallToAimFor(request);
  size_t shortlist = k;
  for (const Shard* shard : shards) {
    const std::span<const Segment> segments = shard->segments;
    double rows = 1;
    for (const Segment& segment : segments)
      rows += static_cast<double>(segment.sources.meta.rows());
    for (const Segment& segment : segments) {
      if (!segment.payload) continue;
      if (request.refine) {
        return std::min(k * std::min<size_t>(*request.refine, kMaxSearchedRows), kMaxSearchedRows);
      }
      const double share = static_cast<double>(segment.sources.meta.rows()) / rows;
      const double spare = static_cast<double>(segment.ChooseRerankCount(k, recall) - k) *
                           std::min(1.0, share / kWeightyShare);
      shortlist = std::max(shortlist, k + static_cast<size_t>(std::ceil(spare)));
    }
  }
  return std::min(shortlist, kMaxSearchedRows);
}

SearchPlan::SearchPlan(Context& context, const SearchScope& scope, VectorField searched,
                       const Filter* filter, const SearchRequest& request)
    : field(std::move(searched)), chosen(ShardsToSearch(scope, filter, request)) {
  const bool exact = request.exact;
  const bool skips_unindexed = !exact && SkipsUnindexedFiles(*scope.definition);
  auto selections = SelectAll(context, chosen, filter, request);
  if (scope.table_wide && std::ranges::count(chosen, &*scope.table_wide) > 0 &&
      !TryOpenAll(context, *scope.table_wide->coverage)) {
    chosen = ShardsToSearch(scope, filter, request);
    selections = SelectAll(context, chosen, filter, request);
  }
  size_t most_parts = 0;
  for (const ShardPlan& shard : selections) most_parts += shard.selection->tree()->parts.size();
  shards.reserve(chosen.size());
  parts.reserve(most_parts);
  first_rows.reserve(most_parts + 1);
  for (size_t s = 0; s < chosen.size(); ++s) {
    const Shard& shard = *chosen[s];
    // While an index is being replaced, the rows that the old one covered must not go missing.
    AddShard(context, std::move(selections[s]), exact,
             skips_unindexed && shard.bucket && !HasPayloadOfFormerIndex(*shard.bucket));
  }
}

SearchPlan::SearchPlan(const SearchPlan& wider, std::span<const Part> narrowed)
    : field(wider.field), chosen(wider.chosen), wider_(&wider) {
  for (ShardPlan shard : wider.shards) {
    auto tree = std::make_shared<LsmTree>(*shard.selection->tree());
    for (size_t i = 0; i < shard.tree_parts.size(); ++i)
      tree->parts[shard.tree_parts[i]] = narrowed[shard.parts.begin + i];
    shard.selection = std::make_shared<Selection>(std::move(tree));
    for (const uint32_t part : std::exchange(shard.tree_parts, {})) AddPart(shard, part);
    shards.push_back(std::move(shard));
  }
}

// The parts of each segment come first, in the order of its ordinals. An exact search numbers them
// in the same way, so that it breaks ties as any other search of the shard does.
void SearchPlan::AddShard(Context& context, ShardPlan shard, bool exact, bool skips_unindexed) {
  const LsmTree& tree = *shard.selection->tree();
  const auto next = [&] { return static_cast<uint32_t>(parts.size()); };
  const uint32_t first_part = next();
  shard.tree_parts.reserve(tree.parts.size());
  std::vector<bool> covered(tree.parts.size());
  for (const Segment& segment : shard.shard->segments) {
    if (!exact && !segment.is_optional && segment.HasFormerMetric(context)) {
      skips_unindexed = false;
      continue;
    }
    const uint32_t begin = next();
    for (const uint32_t source : segment.sources.parts) {
      covered[source] = true;
      AddPart(shard, source);
    }
    if (!exact && segment.payload) shard.indexed.push_back({&segment, {begin, next()}});
  }
  shard.unindexed.begin = exact ? first_part : next();
  for (size_t i = 0; i < covered.size(); ++i) {
    if (covered[i]) continue;
    if (skips_unindexed) {
      rows_left_out += tree.parts[i].live_rows();
    } else {
      AddPart(shard, i);
    }
  }
  shard.unindexed.end = next();
  shard.parts = {first_part, next()};
  shards.push_back(std::move(shard));
}

void SearchPlan::AddPart(ShardPlan& shard, uint32_t tree_part) {
  const Part& part = shard.selection->tree()->parts[tree_part];
  if (part.file->rows() >= kMaxSearchedRows - first_rows.back()) {
    Fail(Errc::kUnsupported, "one search can cover at most 2^32 - 2 stored rows");
  }
  shard.tree_parts.push_back(tree_part);
  parts.push_back(part);
  first_rows.push_back(first_rows.back() + part.file->rows());
  live_rows += part.live_rows();
}

size_t SearchPlan::LiveRows(PartRange range) const {
  size_t live = 0;
  for (uint32_t part = range.begin; part < range.end; ++part) live += parts[part].live_rows();
  return live;
}

void SearchPlan::NoteOtherLength(uint32_t row) const {
  if (wider_ != nullptr) return wider_->NoteOtherLength(row);
  const std::lock_guard lock(mutex_);
  if (!other_lengths_) other_lengths_.emplace(first_rows.back());
  other_lengths_->Set(row);
}

bool SearchPlan::WarnOfRowsLeftOut(Context& context) const {
  if (other_lengths_) context.Warn(DescribeOtherLengths(field, other_lengths_->count()));
  if (rows_left_out == 0) return other_lengths_.has_value();
  context.Warn(fmt::format(
      "search-mode=fast left out {} rows that are not indexed; compact the table to index them",
      rows_left_out));
  return true;
}

RowRef SearchPlan::Locate(uint32_t row) const {
  const uint32_t part = std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
  return {part, row - first_rows[part]};
}

}  // namespace lakevec
