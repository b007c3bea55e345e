// Paimon's query options, and the table options that bear on a search.
#pragma once

#include "lakevec/base/option_info.h"
#include "lakevec/search/request.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

std::span<const OptionInfo> SearchOptionTable();

// The number of the column that is searched. Throws if the table has none.
size_t SearchedColumn(const Definition& definition);
size_t SearchedDimension(const Definition& definition);

// Returns the request with its options, and the table's refine factor, moved into its other
// members. Throws kInvalidArgument unless it makes sense for the table.
SearchRequest ResolveRequest(const Definition& definition, SearchRequest request);

// Whether the table says to leave out the files that no payload covers. That is Java's default,
// but here only an explicit setting may cost rows.
bool SkipsUnindexedFiles(const Definition& definition);

}  // namespace lakevec
