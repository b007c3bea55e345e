// Nearest-neighbour search, and what is built on it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "lakevec/search/nearest.h"
#include "lakevec/table/write.h"

namespace lakevec {

// Tells the second of two columns with one name from the first.
inline constexpr const char* kRightSuffix = "_right";

struct SearchResult {
  // For each query in turn, its hits, nearest first: min(k, matching rows with a vector) of them.
  std::shared_ptr<arrow::Table> hits;
  std::string warning;  // About rows that the search could not see.
};

// Vectors, or the keys of rows whose vectors are meant. Such a row can be its own first hit.
using Queries = std::variant<Matrix, BatchSource>;

// Describes its work in `explanation`, if there is one.
SearchResult Search(Context& context, Table& table, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation = nullptr);

// The same over a version that is already at hand, such as that of some splits.
SearchResult Search(Context& context, const Version& version, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation = nullptr);

// The share of an exact search's hits that `request` finds. Rows at equal distances count as the
// same. Without queries, some of the table's rows are used, each leaving itself out.
double MeasureRecall(Context& context, const Version& version, std::optional<Matrix> queries,
                     SearchRequest request);

// Each pair of rows within the request's max_distance, once, nearest first: the smaller primary
// key, the larger under names with kRightSuffix, and the distance.
std::shared_ptr<arrow::Table> FindDuplicates(Context& context, const Version& version,
                                             const SearchRequest& request);

}  // namespace lakevec
