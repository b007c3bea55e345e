// The snapshot log of a table in a REST catalog. The server says which snapshot is the latest, and
// takes the commits. Earlier snapshots are read from the files that it writes, and are expired
// there, as Java's clients do. A file beyond the server's latest is no part of the table.
#pragma once

#include "lakevec/catalog/snapshot_log.h"

namespace lakevec {

class RestTable;

// `files` is the log of the table's folder.
std::unique_ptr<SnapshotLog> OpenRestSnapshotLog(std::shared_ptr<const RestTable> server,
                                                 std::unique_ptr<SnapshotLog> files);

}  // namespace lakevec
