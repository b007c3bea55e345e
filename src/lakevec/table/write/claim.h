// Taking a table over from other engines, and handing it back. See ownership.h.
#pragma once

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Makes lakevec the table's one compactor. It compacts fully, and turns deletion vectors on if they
// were off. On an owned table that another engine has compacted, it undoes that and lets lakevec
// write again. A warning says what lakevec cannot check.
WriteResult Claim(Context& context, Table& table);

// Publishes what is pending, and lets other engines compact again. They can then write only if they
// have a module for the vector index, so one that lakevec declared is dropped, unless `keep_index`.
WriteResult Release(Context& context, Table& table, bool keep_index);

}  // namespace lakevec
