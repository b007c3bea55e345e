// A table's past, as rows for the user: its operations, its snapshots and its tags.
#pragma once

#include <memory>

#include "lakevec/table/version/version.h"

namespace lakevec {

// One row for each operation that made a retained snapshot up to `version`, in the order of their
// last snapshots.
std::shared_ptr<arrow::Table> ListOperations(Context& context, const Version& version);

// One row for each retained snapshot up to `version`, oldest first.
std::shared_ptr<arrow::Table> ListSnapshots(Context& context, const Version& version);

// One row for each tag, in the order of their snapshots.
std::shared_ptr<arrow::Table> ListTags(const Store& store);

}  // namespace lakevec
