// Merge-on-read, for tables in which a key can have live versions in several sorted runs.
#pragma once

#include "lakevec/table/files/lsm_tree.h"

namespace lakevec {

// Makes the tree of a table without deletion vectors look like that of a table with them, so that
// scan, get and search need know only one form. Superseded rows are hidden. Rows that the merge
// engine must compute from several versions go into one more part, which is held in memory.
//
// `earlier` may be null. Otherwise it is the result for the same bucket at another snapshot, and
// neither tree had hidden rows to start with. Only the keys of the files in which the two differ
// are then merged again, so a small commit costs little however large the bucket is.
void MergeOnRead(Context& context, const std::shared_ptr<const Definition>& definition,
                 LsmTree& tree, const LsmTree* earlier);

}  // namespace lakevec
