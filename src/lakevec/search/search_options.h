// Paimon's query options, and the table options that bear on a search.
#pragma once

#include "lakevec/base/option_info.h"
#include "lakevec/search/request.h"
#include "lakevec/table/schema/vector_field.h"

namespace lakevec {

std::span<const OptionInfo> SearchOptionTable();

// Throws kInvalidArgument unless the members that any kind of search reads make sense: k, the
// groups, `mmr` and `candidates`.
void CheckChoiceOfHits(const Definition& definition, const SearchRequest& request);

// Returns the request with its options, and the table's refine factor, moved into its other
// members. Throws kInvalidArgument unless it makes sense for the table.
SearchRequest ResolveRequest(const Definition& definition, const VectorField& field,
                             SearchRequest request);

// Whether the table says to leave out the files that no payload covers. That is Java's default,
// but here only an explicit setting may cost rows.
bool SkipsUnindexedFiles(const Definition& definition);

// The recall by which a resolved request's settings are chosen.
double RecallToAimFor(const SearchRequest& request);

// The same request for an exact search, whose plan hides every row that fails the filter.
SearchRequest AsExact(SearchRequest request);

}  // namespace lakevec
