// The snapshot log of Paimon's file-system catalog: the files snapshot/snapshot-<id> under the
// table's folder, and the hints snapshot/EARLIEST and snapshot/LATEST.
#pragma once

#include <string_view>

#include "lakevec/catalog/snapshot_log.h"

namespace lakevec {

std::unique_ptr<SnapshotLog> OpenFileSnapshotLog(const std::shared_ptr<FileSystem>& files,
                                                 const std::string& table_root);

// The numbers of the files named <prefix><number> in `folder`, ascending.
std::vector<int64_t> ListNumberedFiles(FileSystem& files, const std::string& folder,
                                       std::string_view prefix);

}  // namespace lakevec
