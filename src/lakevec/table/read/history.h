// A table's list of snapshots, as rows for the user.
#pragma once

#include <memory>

#include "lakevec/table/version/version.h"

namespace lakevec {

// One row for each retained snapshot up to `version`, oldest first.
std::shared_ptr<arrow::Table> History(Context& context, const Version& version);

}  // namespace lakevec
