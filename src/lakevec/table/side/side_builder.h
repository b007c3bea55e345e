// Brings one column's segments up to date with a version. It writes files, and commits nothing.
#pragma once

#include <span>
#include <vector>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/side/side_coverage.h"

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
std::vector<bool> ChooseSegmentsToKeep(std::span<const SegmentSize> segments, size_t new_rows);

// Returns the column with segments that cover every visible file of the coverage's version.
// `opened` keeps the new payloads, which calibration has loaded, warm for the first search.
SideColumn UpdateSegments(Context& context, const SideCoverage& coverage, const SideFolder& folder,
                          NewFiles& new_files, Pins& opened);

}  // namespace lakevec
