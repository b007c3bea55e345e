// What a change to a table of a REST catalog asks of the server: see catalog/rest_table.h.
#pragma once

#include <span>

#include "lakevec/table/version/version.h"

namespace lakevec {

// What the server wants to know of a commit on `base` that adds and deletes the files of `delta`.
CommitDetails DescribeCommit(const Version& base, std::span<const ManifestEntry> delta);

// Has the server make the changes that lead to `next` from the schema before it. Returns false if a
// rival has altered the table first. The protocol has no conditional change, so a rival that comes
// between the test and the request is not detected, and the changes apply on top of its own.
bool TryAlterOnServer(const Store& store, const Schema& next);

}  // namespace lakevec
