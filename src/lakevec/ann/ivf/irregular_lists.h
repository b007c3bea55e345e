// Finds the lists whose centroids are poor guides to their rows.
//
// Probing by centroid assumes that rows scatter around it in many directions, so that a far
// centroid has no near rows. That fails for a small population that varies in only a few directions
// and so gets only a few centroids: two close rows may then have opposite ones. Its lists are
// *irregular*. So is a list that gathers the rows that fit nowhere, around the mean of all rows. A
// query whose hits come from irregular lists probes all of them: see ivf_search.cc.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/ivf/ivf_model.h"

namespace lakevec {

// A list's *alignment* is the root mean square of the dot product between two of its rows' offsets
// from the centroid. It grows as those offsets keep to fewer directions. This samples the list's
// `rows` rows, which are as IvfModel::Encode wrote them, and returns zero if they are too few.
float MeasureAlignment(const IvfModel& model, size_t list, const char* encoded, size_t rows);

// Returns the numbers of the most irregular lists, ascending. `alignments` is by list.
std::vector<uint32_t> ChooseIrregularLists(const IvfModel& model,
                                           std::span<const float> alignments);

}  // namespace lakevec
