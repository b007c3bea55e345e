// Finds the lists whose centroids are poor guides to their rows.
//
// Probing by centroid assumes that rows scatter around it in many directions, so that a far
// centroid has no near rows. That fails for a small population that varies in only a few directions
// and so gets only a few centroids: two close rows may then have opposite ones. Its lists are
// *irregular*. So is a list that gathers the rows that fit nowhere, around the mean of all rows. A
// query whose hits come from irregular lists probes all of them: see ivf_search.cc.
#pragma once

#include <cstdint>
#include <vector>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/ann/core/index_rows.h"

namespace lakevec {

// Returns the numbers of the most irregular lists, ascending. `lists` has the ordinals in each. It
// samples the rows themselves, since codes that were trained on the bulk would hide a minority.
std::vector<uint32_t> FindIrregularLists(Context& context, const IndexRows& rows, Matrix centroids,
                                         const Grouping& lists);

}  // namespace lakevec
