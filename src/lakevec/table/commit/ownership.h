// Who may change a table. Paimon allows one compactor for each bucket but does not enforce that,
// and a second one brings deleted rows back. So the owner is written in the schema: write-only=true
// stops other engines from compacting, and lakevec.compactor=true says that lakevec does it for
// them. lakevec changes only tables that it owns. claim.h has the operations that move ownership.
#pragma once

#include "lakevec/table/version/version.h"

namespace lakevec {

// Sets the options that make lakevec the owner, or that say that it has handed the table back.
void MarkOwned(Properties& options);
void MarkReleased(Properties& options);

// Records the REST catalog through which `store` was reached, if there is one: see kCatalogOption.
void MarkCatalog(const Store& store, Properties& options);

// Throws kUnsupported if the schema records a REST catalog, but the table was opened by its path.
void RefuseToBypassCatalog(const Version& version);

// Whether the schema records no owner and lakevec made every retained snapshot. The next write
// marks such a table as owned, without a claim.
bool IsAdoptable(const Version& version);

// Why lakevec does not change a table that it does not own, and what to do.
std::string DescribeNotOwned(const Version& version);

// What happened and what to do, once another engine has compacted an owned table.
std::string DescribeRivalCompaction(const Snapshot& compaction);

}  // namespace lakevec
