// A column's coverage cut into SegmentSplits, and such a split opened as a coverage of its own
// rows. Searches and index builds are both divided among processes in this way.
#pragma once

#include <functional>
#include <span>

#include "lakevec/table/side/column_coverage.h"

namespace lakevec {

// One split for each segment, and then some for the rows that no segment covers. It leaves out the
// partitions that `filter`, which may be null, rules out.
std::vector<SegmentSplit> PlanSegmentSplits(const ColumnCoverage& coverage, const Filter* filter);

// A split from which a worker can build a segment over the coverage's `parts`, but not search them.
SegmentSplit MakeBuildSplit(const ColumnCoverage& coverage, std::span<const uint32_t> parts,
                            size_t number);

// `open_bucket` may return a bucket that it has opened before.
std::shared_ptr<const ColumnCoverage> OpenSegmentSplit(
    const std::shared_ptr<Store>& store, const std::shared_ptr<const Definition>& definition,
    const SideFolder& folder, const SegmentSplit& split,
    const std::function<std::shared_ptr<const Bucket>(const DataSplit&)>& open_bucket);

}  // namespace lakevec
