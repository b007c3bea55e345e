// Finds near-duplicate rows, by searching the table with each of its own vectors.
#pragma once

#include "lakevec/search/search.h"

namespace lakevec {

// Returns each pair of rows within the request's max_distance once, nearest first. The columns are
// the smaller primary key, the larger one (named with kRightSuffix), and the distance.
std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const SearchScope& scope,
                                             const SearchRequest& request);

}  // namespace lakevec
