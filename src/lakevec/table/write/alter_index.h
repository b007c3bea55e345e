// Adding, replacing and dropping the vector index. Each is all or nothing, and searches go on
// meanwhile: the payloads are built first, and only then is the schema stored and the snapshot
// committed that swaps them in.
#pragma once

#include <string>

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Stores the schema that `edit` makes of the latest one, and replaces every payload to suit it.
WriteResult Reindex(Context& context, WriteTurn& turn, const SchemaEdit& edit);

// The column may be left out if there is only one choice. With `replace`, an index that the table
// has gives way, and what the request leaves empty stays as it was.
WriteResult AddIndex(Context& context, Table& table, const IndexRequest& request, bool replace);

// Searches then scan, under the same metric. `column` may be empty.
WriteResult DropIndex(Context& context, Table& table, const std::string& column);

}  // namespace lakevec
