#include "lakevec/table/compact/picker.h"

#include <algorithm>

namespace lakevec {
namespace {

// Six equal levels make a pile.
constexpr size_t kNewerRowsPerRowOfPile = 5;

bool IsDue(const LevelSummary& level, size_t newer_rows, const PickerOptions& options) {
  if (options.only_piles) return level.live_rows * kNewerRowsPerRowOfPile <= newer_rows;
  const double ratio = 1 + static_cast<double>(options.size_ratio_percent) / 100;
  return static_cast<double>(level.live_rows) <= static_cast<double>(newer_rows) * ratio ||
         2 * level.live_rows < level.stored_rows;
}

bool MustRewrite(const LevelSummary& level, const BucketSummary& bucket, Effort effort) {
  const bool is_only_run = bucket.levels.size() + bucket.level0_files == 1;
  const bool is_clean = level.live_rows == level.stored_rows && !level.has_retractions;
  if (effort == Effort::kFull && !(is_only_run && is_clean)) return true;
  return effort >= Effort::kRepair && level.has_unindexable_files;
}

// The most levels that may stay, whatever their sizes.
size_t MaxKeptLevels(const BucketSummary& bucket, const PickerOptions& options) {
  const bool has_retractions = bucket.level0_has_retractions ||
                               std::ranges::any_of(bucket.levels, &LevelSummary::has_retractions);
  if (options.retractions_need_history && bucket.level0_files > 0 && has_retractions) return 0;
  const auto first_rewritten = std::ranges::find_if(bucket.levels, [&](const LevelSummary& level) {
    return MustRewrite(level, bucket, options.effort);
  });
  return first_rewritten - bucket.levels.begin();
}

}  // namespace

CompactionPick PickCompaction(const BucketSummary& bucket, const PickerOptions& options) {
  CompactionPick pick{bucket.levels.size(), bucket.level0_rows};
  size_t newer_rows = bucket.level0_rows;
  for (size_t kept = bucket.levels.size(), max_kept = MaxKeptLevels(bucket, options); kept-- > 0;) {
    const LevelSummary& level = bucket.levels[kept];
    const bool is_due = IsDue(level, newer_rows, options);
    const bool must_make_room = newer_rows > 0 && level.level == 1;
    newer_rows += level.live_rows;
    if (kept >= max_kept || must_make_room || (is_due && newer_rows <= options.most_rows))
      pick = {kept, newer_rows};
  }
  // The output takes the highest free level, which leaves the most room for later commits.
  pick.output_level =
      pick.kept_levels > 0
          ? bucket.levels[pick.kept_levels - 1].level - 1
          : std::max(options.top_level, bucket.levels.empty() ? 0 : bucket.levels.front().level);
  return pick;
}

}  // namespace lakevec
