// What the writes that take a filter share.
#pragma once

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Calls visit(part, rows) with the rows that pass `where`, a few thousand at a time. Their source
// is 0, which stands for `part`.
void ForEachMatch(Context& context, const Version& version, const Where& where,
                  const std::function<void(const Part&, std::vector<RowRef>)>& visit);

}  // namespace lakevec
