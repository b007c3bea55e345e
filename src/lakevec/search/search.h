// Nearest-neighbour search: plan, search each bucket, merge, rerank, fetch rows.
#pragma once

#include <memory>
#include <string>

#include "lakevec/search/request.h"
#include "lakevec/table/table.h"

namespace lakevec {

struct SearchResult {
  // For each query in turn, its hits, nearest first: min(k, matching rows with a vector) of them.
  std::shared_ptr<arrow::Table> hits;
  std::string warning;  // About rows that the search could not see.
};

SearchResult Search(Context& context, Table& table, Matrix queries, const SearchRequest& request);

// The number of the column that is searched. Throws if the table has none.
size_t SearchedColumn(const Definition& definition);

}  // namespace lakevec
