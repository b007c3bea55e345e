// Nearest-neighbour search, and what is built on it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lakevec/search/nearest.h"
#include "lakevec/table/table.h"

namespace lakevec {

// Tells the second of two columns with one name from the first.
inline constexpr const char* kRightSuffix = "_right";

struct SearchResult {
  // For each query in turn, its hits, nearest first: min(k, matching rows with a vector) of them.
  std::shared_ptr<arrow::Table> hits;
  std::string warning;  // About rows that the search could not see.
};

SearchResult Search(Context& context, Table& table, Matrix queries, const SearchRequest& request);

// The share of an exact search's hits that `request` finds. Rows at equal distances count as the
// same. Without queries, some of the table's rows are used, each leaving itself out.
double MeasureRecall(Context& context, const Version& version, std::optional<Matrix> queries,
                     SearchRequest request);

// Each pair of rows within the request's max_distance, once, nearest first: the smaller primary
// key, the larger under names with kRightSuffix, and the distance.
std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const Version& version,
                                             const SearchRequest& request);

}  // namespace lakevec
