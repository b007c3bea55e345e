// Changing rows. Each call is atomic, and when it returns, scans and searches show it.
#pragma once

#include "lakevec/table/write/blind_write.h"

namespace lakevec {

// Columns that are not supplied are null. Counts the rows of the input.
WriteResult Upsert(Context& context, const WriteTarget& target, const BatchSource& rows);

// As Upsert, and the same commit deletes all other rows that pass `where`.
WriteResult ReplaceWhere(Context& context, const WriteTarget& target, const BatchSource& rows,
                         const Where& where);

// Counts the rows deleted.
WriteResult DeleteWhere(Context& context, const WriteTarget& target, const Where& where);

// Changes only the supplied columns, and only of keys that exist. Counts the rows changed, which
// leaves out those where sequence.field makes the change lose.
WriteResult Update(Context& context, const WriteTarget& target, const BatchSource& rows);

// SQL's UPDATE: gives columns of the rows that pass `where` values computed from each row as it
// was. The ? marks of `assignments` take the first of the params. Counts the rows as Update does.
WriteResult UpdateWhere(Context& context, const WriteTarget& target,
                        std::span<const Assignment> assignments, const Where& where);

// Uses only the primary-key columns of `keys`. Counts the rows that existed.
WriteResult Delete(Context& context, const WriteTarget& target, const BatchSource& keys);

}  // namespace lakevec
