// Decides what one compaction of a bucket merges. It is a pure function of a few counts, and
// compaction.h does the work.
//
// Levels merge by size: one is due unless it is larger than all newer rows together by more than
// compaction.size-ratio percent, and it then merges with all of those. So a compaction always
// merges the newest runs, and leaves the oldest as they are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lakevec {

enum class Effort {
  kPublish,  // Lifts level 0, which is what a write needs.
  kMerge,    // Makes the merges that are due, in every bucket.
  kRepair,   // Also makes the index cover every file.
  kReindex,  // Also replaces every payload, for a new definition of the index.
  kFull,     // As kRepair, and also merges everything into one level.
};

// One level above 0.
struct LevelSummary {
  int32_t level = 0;
  size_t stored_rows = 0;
  size_t live_rows = 0;  // Leaves out the rows that are deleted, or that level 0 supersedes.
  bool has_retractions = false;
  bool has_unindexable_files = false;  // Set only if the table has an index: see CanBeIndexed.
};

struct BucketSummary {
  std::vector<LevelSummary> levels;  // Oldest first.
  size_t level0_files = 0;
  size_t level0_rows = 0;  // The rows that level 0 adds to the output.
  bool level0_has_retractions = false;
};

struct PickerOptions {
  Effort effort = Effort::kPublish;
  int32_t size_ratio_percent = 1;
  int32_t top_level = 5;
  // Set if the merge engine accumulates values and readers merge levels. A retraction then gives
  // the right result only if it is merged with every older version of its key.
  bool retractions_need_history = false;
  // A merge that is due is left for later if it would write more rows than this.
  size_t most_rows = SIZE_MAX;
  // Merges only a *pile*: a level whose newer levels have several times its rows. Each merge then
  // multiplies a level's size, so a row is seldom rewritten, but more levels are left to search.
  bool only_piles = false;
};

struct CompactionPick {
  size_t kept_levels = 0;  // This many of the oldest levels stay. The rest merge with level 0.
  size_t output_rows = 0;  // An estimate.
  int32_t output_level = 0;

  bool operator==(const CompactionPick&) const = default;
};

CompactionPick PickCompaction(const BucketSummary& bucket, const PickerOptions& options);

}  // namespace lakevec
