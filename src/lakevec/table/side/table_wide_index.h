// Paimon's vector index has a payload for each level of each bucket, and a search must probe them
// all. So for a table of many buckets that lakevec owns, it also keeps a side index of the same
// column, whose segments span the buckets. Nobody asks for this *table-wide index*: it comes and
// goes with the table's shape, and Paimon's payloads serve while it is missing or out of date.
#pragma once

#include <memory>
#include <optional>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

// The table-wide index that the version may have, without segments. Empty if it can use none.
std::optional<SideColumn> DeclareTableWideIndex(const Version& version);
// Whether to build one for a version that may have one. This asks for more than keeping one does,
// since the stored rows rise and fall with each compaction.
bool IsWorthStarting(const Version& version);

// Whether `column` is the index that was `declared`, whatever its segments.
bool IsSameIndex(const SideColumn& column, const SideColumn& declared);

// Null unless the version should have a table-wide index, and has one that is whole and covers
// nearly all of its rows.
std::shared_ptr<const ColumnCoverage> FindTableWideIndex(Context& context,
                                                         const VersionPtr& version,
                                                         SideIndex& side);

// Whether none of its payloads is known to be damaged.
bool IsWhole(const ColumnCoverage& coverage);

size_t CountStoredRows(const Version& version);

// Whether searching `searched` of a table's `all` buckets through their own payloads would cost
// more than one search of the table-wide index, with the other buckets' rows hidden.
bool TableWideIsCheaper(size_t searched, size_t all);

}  // namespace lakevec
