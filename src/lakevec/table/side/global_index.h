// Paimon's global vector index, which tables with data evolution can have. Each payload covers a
// range of row ids, and knows a row by its id less the range's first. No option declares the index:
// the index manifest is the only record of it, and a payload's header the only one of its metric.
//
// lakevec reads it but does not build it. It describes it as it would a side index, so that there
// is one way to search both.
#pragma once

#include <optional>
#include <string>

#include "lakevec/format/side_manifest.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

// Returns a payload of the column's global index, of a type that lakevec implements if there is
// one. Null if the column has no global index.
const IndexFileMeta* FindGlobalPayload(const Version& version, size_t column);

// The metric in the entry of a payload of a type that lakevec lacks, as lumina records it.
std::optional<Metric> RecordedMetric(const IndexFileMeta& payload);

// Lists each payload with the stored rows that it serves. Rows whose vectors have been updated
// since it was built are left out, and so are scanned. Empty if there is no index that lakevec can
// use. `earlier` may be null, or the result for another version, which can save reading a header.
// Throws if no payload has a header that can be read.
std::optional<SideColumn> ListGlobalIndex(const Version& version, size_t column,
                                          const SideColumn* earlier);

}  // namespace lakevec
