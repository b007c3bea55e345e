// The entry point of nearest-neighbour search. It plans (plan.h), searches each shard
// (bucket_search.h), reranks (reranker.h) and fetches the rows (hit_table.h).
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "lakevec/search/nearest.h"
#include "lakevec/table/write/write.h"

namespace lakevec {

// Appended to the second of two result columns that would have the same name.
inline constexpr const char* kRightSuffix = "_right";

// Vectors, or the keys of rows whose vectors are meant. Such a row can be its own first hit.
using Queries = std::variant<Matrix, BatchSource>;

// Throws kNotFound for a key that has no row or no vector.
std::vector<float> VectorsOfKeys(Context& context, const SearchScope& scope,
                                 const VectorField& field, const BatchSource& keys);

// Search, without fetching the hits.
Ranking FindNearest(Context& context, const SearchScope& scope, const Queries& queries,
                    const SearchRequest& request, Explanation* explanation);

// Returns search(the table's current version). If that version expires meanwhile, and the search
// `can_repeat`, it runs again on the latest.
std::shared_ptr<arrow::Table> OnCurrentVersion(
    Context& context, Table& table, bool can_repeat, Explanation* explanation,
    const std::function<std::shared_ptr<arrow::Table>(const VersionPtr&)>& search);

// Returns, for each query in turn, its hits, nearest first: min(k, matching rows with a vector) of
// them. It describes its work in `explanation`, if there is one.
std::shared_ptr<arrow::Table> Search(Context& context, const SearchScope& scope,
                                     const Queries& queries, const SearchRequest& request,
                                     Explanation* explanation = nullptr);

// The same over the table's current version. If that expires meanwhile, the search starts again.
std::shared_ptr<arrow::Table> Search(Context& context, Table& table, const Queries& queries,
                                     const SearchRequest& request,
                                     Explanation* explanation = nullptr);

}  // namespace lakevec
