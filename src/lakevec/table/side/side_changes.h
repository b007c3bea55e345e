// Adding, refreshing and dropping a side index. Each is all or nothing, writes only in the index's
// folder, and may run beside searches, the table's writers, and the same call in other processes.
#pragma once

#include <functional>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

// Returns the table's latest version. It is called again after a lost race.
using LatestVersion = std::function<VersionPtr()>;

// `request` must name its column. With `replace`, a side index that the column has gives way, and
// what the request leaves empty stays as it was.
void AddSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                  const IndexRequest& request, bool replace);

struct TextIndexRequest {
  std::vector<std::string> columns;     // Each gets an index of its own, in a change of its own.
  std::optional<std::string> language;  // By default English, or that of the replaced index.
  bool replace = false;
};

void AddTextIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                  const TextIndexRequest& request);

struct RefreshResult {
  int64_t segments = 0;  // Those that were built.
  bool is_whole = true;  // False if some work was left for being too large.
};

// Indexes the files that no segment covers, and drops what is no longer needed. If the table lacks
// the table-wide index that it should have, this builds that too. It leaves as it is a column for
// which it would have to index more than `most_rows`.
RefreshResult RefreshSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                               size_t most_rows = SIZE_MAX);

// These three divide AddSideIndex among processes. Without `replace`, they bring a side index that
// the column has up to date, provided that the request asks for nothing else.
//
// PlanSideIndex gives a split for each segment to build, of at most `segment_rows` rows unless one
// file has more. BuildSideSegments writes that segment to `folder`, and returns the column with it.
// No search uses it until CommitSideIndex is given all the results, which must be within a day.
std::vector<SegmentSplit> PlanSideIndex(Context& context, const VersionPtr& version,
                                        SideIndex& side, const IndexRequest& request, bool replace,
                                        size_t segment_rows);
SideColumn BuildSideSegments(Context& context, const ColumnCoverage& split,
                             const SideFolder& folder);
void CommitSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                     const IndexRequest& request, bool replace, std::span<const SideColumn> built);

// Returns false if the column at `position` has no side index. With `keep_metric`, later searches
// of the column still use the index's metric.
bool DropSideIndex(const Version& version, SideIndex& side, size_t position, bool keep_metric);

// Does nothing if the table should have none.
void RebuildTableWideIndex(Context& context, const VersionPtr& version, SideIndex& side);

}  // namespace lakevec
