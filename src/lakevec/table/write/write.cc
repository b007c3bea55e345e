#include "lakevec/table/write/write.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/table/read/scan.h"
#include "lakevec/table/write/distinct_rows.h"
#include "lakevec/table/write/held_input.h"
#include "lakevec/table/write/matches.h"

namespace lakevec {
namespace {

// Completes a batch with `columns` of stored rows, and then with blanks.
void CarryOver(Context& context, const Definition& definition, std::span<const Part> parts,
               std::span<const RowRef> rows, std::span<const size_t> columns, Columns& batch) {
  const Columns old = TakeRows(context, definition, parts, rows, columns);
  for (size_t i = 0; i < columns.size(); ++i) batch[columns[i]] = old[i];
  FillBlanks(definition, batch);
}

// Adds a delete for each row that passes `where` and is not `spared`. Returns their number.
int64_t DeleteMatches(Context& context, const Version& base, const Where& where,
                      const DistinctRows& spared, WriteBuffer& buffer) {
  const Definition& definition = *base.definition;
  definition.engine.CheckDeleteByKey();
  std::vector<size_t> columns = definition.engine.OrderingColumns();
  columns.insert(columns.end(), definition.primary_key.indexes.begin(),
                 definition.primary_key.indexes.end());
  int64_t count = 0;
  ForEachMatch(context, base, where, [&](const Part& part, std::vector<RowRef> rows) {
    std::erase_if(rows, [&](RowRef row) { return spared.Has(part, row.position); });
    Columns batch(definition.width());
    CarryOver(context, definition, {&part, 1}, rows, columns, batch);
    buffer.Add(std::move(batch), RowKind::kDelete);
    count += std::ssize(rows);
  });
  return count;
}

// Where columns order a key's versions, a delete wins only if it carries the row's own values.
WriteResult DeleteOrdered(Context& context, const WriteTarget& target, const BatchSource& keys) {
  const HeldInput input(context, target.table, keys);
  return Write(context, target, {.on_keys = &input.batches()},
               [&](const Version& base, WriteBuffer& buffer) {
                 const Definition& definition = *base.definition;
                 DistinctRows deleted;
                 int64_t count = 0;
                 for (Columns batch : input.BatchesFor(base)) {
                   const FoundRows found = FindRows(context, base, batch);
                   count += deleted.Add(found);
                   for (Column& column : batch) {
                     if (column) column = Gather(column->type(), {&column, 1}, found.inputs);
                   }
                   CarryOver(context, definition, found.parts, found.rows,
                             definition.engine.OrderingColumns(), batch);
                   buffer.Add(std::move(batch), RowKind::kDelete);
                 }
                 return count;
               });
}

}  // namespace

WriteResult Upsert(Context& context, const WriteTarget& target, const BatchSource& rows) {
  return WriteBlindly(context, target, rows, /*deletes=*/false);
}

WriteResult ReplaceWhere(Context& context, const WriteTarget& target, const BatchSource& rows,
                         const Where& where) {
  const HeldInput input(context, target.table, rows);
  return Write(context, target, {.on_matches = &where},
               [&](const Version& base, WriteBuffer& buffer) {
                 DistinctRows replaced;
                 int64_t count = 0;
                 for (Columns batch : input.BatchesFor(base)) {
                   replaced.Add(FindRows(context, base, batch));
                   FillBlanks(*base.definition, batch);
                   count += static_cast<int64_t>(RowCount(batch));
                   buffer.Add(std::move(batch));
                 }
                 DeleteMatches(context, base, where, replaced, buffer);
                 return count;
               });
}

WriteResult DeleteWhere(Context& context, const WriteTarget& target, const Where& where) {
  return Write(context, target, {.on_matches = &where},
               [&](const Version& base, WriteBuffer& buffer) {
                 return DeleteMatches(context, base, where, {}, buffer);
               });
}

WriteResult Delete(Context& context, const WriteTarget& target, const BatchSource& keys) {
  const auto definition = target.table.Latest()->definition;
  definition->engine.CheckDeleteByKey();
  if (!definition->engine.OrderingColumns().empty()) return DeleteOrdered(context, target, keys);
  return WriteBlindly(context, target, keys, /*deletes=*/true);
}

}  // namespace lakevec
