// Adding, replacing and dropping an index: Paimon's own, or a side index (side_changes.h).
// Each is all or nothing, and searches go on meanwhile. Paimon's payloads are built first, and only
// then is the schema stored and the snapshot committed that swaps them in.
#pragma once

#include <string>

#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/write/writer.h"

namespace lakevec {

// Stores the schema that `edit` makes of the latest one, and replaces every payload to suit it.
WriteResult Reindex(Context& context, WriteTurn& turn, const SchemaEdit& edit);

// The column may be left out if there is only one choice. With `replace`, an index that the column
// has gives way, and what the request leaves empty stays as it was. Unless `side` says which to
// build, it is Paimon's index where lakevec may commit one, and otherwise a side index.
WriteResult AddIndex(Context& context, Table& table, IndexRequest request, bool replace,
                     std::optional<bool> side = std::nullopt);

WriteResult AddTextIndex(Context& context, Table& table, const TextIndexRequest& request);

// Searches then scan, under the same metric. `column` may be empty, for the default vector column.
WriteResult DropIndex(Context& context, Table& table, const std::string& column);

// Returns `request` with its column's name, and with the metric of an index that serves the column.
// Throws if the column cannot have a side index.
IndexRequest ResolveSideRequest(Context& context, Table& table, IndexRequest request);

}  // namespace lakevec
