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

// Returns a function that estimates the bytes that MergeStoredRows reads for a key of `groups`. It
// is for one thread, and the arguments must outlive it.
std::function<size_t(size_t)> KeyByteEstimator(Context& context, const Definition& definition,
                                               std::span<const Part> parts,
                                               const KeyGroups& groups);

}  // namespace lakevec
