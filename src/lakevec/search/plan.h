// The plan of one search: which rows there are to search, and which of them an index covers.
// Planning applies the filter, before any distance is computed, so from here on a row that fails it
// is hidden like a deleted one.
//
// The exception is a filter that no index can answer, and that a sample shows to pass many of a
// shard's rows. Its computed part is *deferred*: only the search's candidates are tested
// (screen.h).
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "lakevec/search/request.h"
#include "lakevec/search/scope.h"
#include "lakevec/table/schema/vector_field.h"

namespace lakevec {

inline constexpr size_t kMaxSearchedRows = std::numeric_limits<uint32_t>::max();

// Consecutive parts of a plan.
struct PartRange {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// A segment, and where its source files lie in the plan.
struct IndexedParts {
  const Segment* segment;
  PartRange parts;
};

struct ShardPlan {
  const Shard* shard;
  std::shared_ptr<const Selection> selection;
  bool is_remote = false;
  const Filter* deferred = nullptr;
  double passing_share = 1;           // An estimate of the live rows that pass `deferred`.
  std::vector<uint32_t> tree_parts;   // For each of `parts`, its number in the selection's tree.
  std::vector<IndexedParts> indexed;  // The oldest and largest first: it sets the tightest bounds.
  PartRange parts;                    // All of the shard's. No request changes their order.
  PartRange unindexed;                // The parts that must be scanned exactly.
};

// The shards that can hold a visible row that passes `filter`, which may be null. Reads no file.
// `request` must be resolved.
std::vector<const Shard*> ShardsToSearch(const SearchScope& scope, const Filter* filter,
                                         const SearchRequest& request);

// The length of each query's shortlist, the candidates that are reranked to give `k` hits. It is
// one number for all shards, so that how they are divided among workers cannot matter. `shards`
// are from ShardsToSearch, and `request` must be resolved. Reads no file.
size_t ChooseShortlist(std::span<const Shard* const> shards, const SearchRequest& request,
                       size_t k);

// The rows of all parts are numbered end to end, so a payload's ordinal is a row number less a
// constant, and a candidate fits one integer. The numbers also break ties between equal distances.
struct SearchPlan {
  // `filter` may be null. `request` must be resolved. `scope` and `filter` must outlive the plan.
  SearchPlan(Context& context, const SearchScope& scope, VectorField searched, const Filter* filter,
             const SearchRequest& request);

  // The same as `wider`, but with `narrowed` for its parts, which may hide more of their rows.
  SearchPlan(const SearchPlan& wider, std::span<const Part> narrowed);

  RowRef Locate(uint32_t row) const;
  size_t StoredRows(PartRange range) const {
    return first_rows[range.end] - first_rows[range.begin];
  }
  size_t LiveRows(PartRange range) const;
  // Records that a scan skipped a row of an ARRAY column for its length. Thread-safe.
  void NoteOtherLength(uint32_t row) const;
  // Returns whether there was anything to warn of.
  bool WarnOfRowsLeftOut(Context& context) const;

  VectorField field;
  std::vector<const Shard*> chosen;  // By ShardsToSearch.
  std::vector<ShardPlan> shards;     // One for each of `chosen`.
  std::vector<Part> parts;
  std::vector<uint32_t> first_rows = {0};  // The first row number of each part, and then the total.
  size_t live_rows = 0;
  size_t rows_left_out = 0;  // By vector-index.search-mode=fast, which skips what is not indexed.

 private:
  void AddShard(Context& context, ShardPlan shard, bool exact, bool skips_unindexed);
  void AddPart(ShardPlan& shard, uint32_t tree_part);

  const SearchPlan* wider_ = nullptr;  // It keeps the notes, if it is set.
  mutable std::mutex mutex_;           // Guards `other_lengths_`.
  mutable std::optional<Bitmap> other_lengths_;
};

}  // namespace lakevec
