// Decides which of a column's segments stay, and which rows to index in new ones.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lakevec/table/side/source_coverage.h"

namespace lakevec {

// A build holds about 20 bytes for each row, and a larger segment would be little faster to search.
inline constexpr size_t kMaxSideSegmentRows = 16 << 20;

struct SegmentSize {
  size_t stored_rows = 0;
  size_t present_rows = 0;  // Those in files that the table still has.
  bool is_damaged = false;
};

// Which segments stay as they are. The present files of the others are indexed again, together
// with the `new_rows` that no segment covers. Those others are the damaged ones, those that are
// mostly gone, and those so small that merging them costs little more than the new rows do.
std::vector<bool> ChooseSegmentsToKeep(std::span<const SegmentSize> segments, size_t new_rows,
                                       size_t max_rows = kMaxSideSegmentRows);

// What it takes to cover every visible row of a version.
struct SegmentPlan {
  std::vector<bool> keeps;                // For each of the coverage's segments.
  std::vector<IndexSources> groups;       // The sources of each segment that must be built.
  std::optional<size_t> largest_retired;  // A segment whose model may serve the new ones.

  size_t rows() const;  // Those of all groups.
  // `column` with the segments that it keeps and with the `built` ones, largest first.
  SideColumn Apply(SideColumn column, std::vector<SideSegment> built) const;
};

// A group has more than `max_rows` only if it is a single part.
SegmentPlan PlanSegments(const SourceCoverage& coverage, const SideFolder& folder, size_t max_rows);

}  // namespace lakevec
