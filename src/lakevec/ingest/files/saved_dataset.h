// Finds the rows in a folder that Hugging Face's save_to_disk wrote. Beside them, such a folder has
// JSON descriptions, and may have Arrow files that cache the results of later transformations.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/io/file_system.h"

namespace lakevec {

// The paths of the files of rows, in order. Empty if `folder`, whose entries are `names`, is not a
// saved dataset. Throws if it has several splits, since their keys may collide.
std::optional<std::vector<std::string>> SavedDatasetFiles(FileSystem& files,
                                                          const std::string& folder,
                                                          std::span<const std::string> names);

}  // namespace lakevec
