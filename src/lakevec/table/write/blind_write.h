// Writes whose rows depend on no stored row: upserts, and deletes by key.
//
// Each reads its input on its own thread, without a lock. If that ends while it is small, the write
// joins a *group* of the handle's other small writes, which share one commit (write_queue.h).
// Otherwise it takes the handle's lock, and streams the rest. If a group fails, each of its writes
// goes on alone, and so gets its own error.
#pragma once

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Calls `emit` with batches of the table's columns, in the engine's types and already checked. A
// column that the caller does not supply is a null pointer. It is run at most once.
using BatchSource =
    std::function<void(const Definition&, const std::function<void(Columns)>& emit)>;

// With `deletes`, the rows are keys, and the result counts those that existed.
WriteResult WriteBlindly(Context& context, const WriteTarget& target, const BatchSource& source,
                         bool deletes);

// Gives each column that `batch` lacks nulls, or zeros if it is NOT NULL.
void FillBlanks(const Definition& definition, Columns& batch);

}  // namespace lakevec
