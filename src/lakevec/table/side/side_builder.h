// Brings one column's segments up to date with a version. It writes files, and commits nothing.
#pragma once

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/side/column_coverage.h"
#include "lakevec/table/side/segment_plan.h"
#include "lakevec/table/side/text_coverage.h"

namespace lakevec {

// What UpdateSegments would do.
SegmentPlan PlanUpdate(Context& context, const SourceCoverage& coverage, const SideFolder& folder);

// Returns the column with segments that cover every visible file of the coverage's version.
// `opened` gets each new payload, and so keeps what the build has loaded warm for the first search.
SideColumn UpdateSegments(Context& context, const ColumnCoverage& coverage,
                          const SideFolder& folder, NewFiles& new_files, Pins& opened);
SideColumn UpdateSegments(Context& context, const TextCoverage& coverage, const SideFolder& folder,
                          NewFiles& new_files, Pins& opened);

}  // namespace lakevec
