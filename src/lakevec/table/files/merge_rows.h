// Runs the table's merge engine on versions of keys that lie in data files. Compaction writes the
// result to new files, and merge-on-read keeps it in memory.
#pragma once

#include <span>

#include "lakevec/table/files/part.h"

namespace lakevec {

// Whether a key that ends up deleted leaves a retraction, to hide its versions in older levels.
enum class Retractions { kKeep, kDrop };

// Returns the merged stored rows of the keys `begin` to `end` of `groups`, whose rows are in
// `parts`.
Columns MergeStoredRows(Context& context, const Definition& definition, std::span<const Part> parts,
                        const KeyGroups& groups, size_t begin, size_t end, Retractions retractions);

}  // namespace lakevec
