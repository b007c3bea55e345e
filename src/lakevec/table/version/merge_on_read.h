// Merge-on-read, for tables in which a key can have live versions in several sorted runs.
#pragma once

#include "lakevec/table/files/lsm_tree.h"

namespace lakevec {

// Makes the tree of a table without deletion vectors look like that of a table with them, so that
// scan, get and search need know only one form. Superseded rows are hidden. Rows that the merge
// engine must compute from several versions go into one more part, which is held in memory.
void MergeOnRead(Context& context, const std::shared_ptr<const Definition>& definition,
                 LsmTree& tree);

}  // namespace lakevec
