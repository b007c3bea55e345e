#pragma once

#include "lakevec/search/search.h"

namespace lakevec {

// Each pair of rows within the request's max_distance, once, nearest first: the smaller primary
// key, the larger under names with kRightSuffix, and the distance.
std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const SearchScope& scope,
                                             const SearchRequest& request);

}  // namespace lakevec
