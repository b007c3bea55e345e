// Nearest-neighbour search, and what is built on it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "lakevec/search/nearest.h"
#include "lakevec/table/write/write.h"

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

}  // namespace lakevec
