// Copies one state of a table to a new folder. The source is only read, so it may be another
// engine's, and its writers and its expiry go on meanwhile. The copy does not open until it is
// whole (staged_folder.h).
//
// There are two ways. If nothing is to change, the snapshot's files are copied as they are
// (copy_files.h). Otherwise the rows are loaded into a new table (copy_rows.h).
#pragma once

#include "lakevec/table/commit/table.h"

namespace lakevec {

// What is to differ in the copy. Empty members keep what the source has.
struct CopyChanges {
  std::optional<int64_t> buckets;
  IndexRequest index;  // The column defaults to the one that searches use.
  Properties options;

  bool changes_index() const {
    return !index.column.empty() || !index.metric.empty() || !index.type.empty() ||
           !index.options.empty();
  }
  bool empty() const { return !buckets && !changes_index() && options.empty(); }
};

// Copies the state at `at`, or by default the one that `source` reads. If that is the latest and it
// expires during the copy, a newer one is copied instead. The result has the copy's snapshot and
// its number of rows.
WriteResult CopyTable(Context& context, Table& source, const PointInTime& at,
                      const CopyChanges& changes, const TableAddress& destination);

}  // namespace lakevec
