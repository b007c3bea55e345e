// Fills the caches ahead of time, so that the first search of a version is as fast as later ones.
#pragma once

#include "lakevec/table/side/side_index.h"

namespace lakevec {

// Loads what searches of `version` read: deletion vectors and payloads first, and then the columns
// and vectors, for as long as the cache has room. The disk cache gets all remote files.
void Warm(Context& context, const VersionPtr& version, SideIndex& side);

}  // namespace lakevec
