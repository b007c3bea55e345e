#include "lakevec/table/write/write.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/write/distinct_rows.h"
#include "lakevec/table/write/held_input.h"
#include "lakevec/table/write/matches.h"

namespace lakevec {
namespace {

// Under changelog-producer=input a stream is sent the delete itself, and needs the row's values to
// retract them. They are left out where a sequence group removes rows, since the key's next row
// would continue from them.
bool DeletesCarryWholeRows(const Definition& definition) {
  return definition.options.changelog_producer == ChangelogProducer::kInput &&
         (definition.engine.kind() == MergeKind::kDeduplicate ||
          definition.engine.clears_on_delete());
}

// Adds a delete for each of the stored `rows`. Where columns order a key's versions, a delete wins
// only if it carries the row's own values in them.
void AddDeletes(Context& context, const Definition& definition, std::span<const Part> parts,
                std::span<const RowRef> rows, WriteBuffer& buffer) {
  std::vector<size_t> columns = definition.engine.OrderingColumns();
  std::ranges::copy(definition.primary_key.indexes, std::back_inserter(columns));
  if (DeletesCarryWholeRows(definition)) columns = FirstColumns(definition.width());
  const auto add = [&](size_t begin, size_t end) {
    const Columns old =
        TakeRows(context, definition, parts, rows.subspan(begin, end - begin), columns);
    Columns batch(definition.width());
    for (size_t i = 0; i < columns.size(); ++i) batch[columns[i]] = old[i];
    FillBlanks(definition, batch);
    buffer.Add(std::move(batch), RowKind::kDelete);
  };
  RowSizes sizes(context, definition, parts, columns);
  for (const BatchRange& range :
       CutIntoBatches(0, rows.size(), rows.size(), context.memory().batch_bytes(),
                      [&](size_t i) { return sizes(rows[i]); })) {
    SplitOnOverflow(range.begin, range.end, add);
  }
}

// Adds a delete for each row that passes `where` and is not `spared`. Returns their number.
int64_t DeleteMatches(Context& context, const Version& base, const Where& where,
                      const DistinctRows& spared, WriteBuffer& buffer) {
  base.definition->engine.CheckDeleteByKey();
  int64_t count = 0;
  ForEachMatch(context, base, where, [&](const Part& part, std::vector<RowRef> rows) {
    std::erase_if(rows, [&](RowRef row) { return spared.Has(part, row.position); });
    AddDeletes(context, *base.definition, {&part, 1}, rows, buffer);
    count += std::ssize(rows);
  });
  return count;
}

// Deletes by key where a delete needs values of the stored row.
WriteResult DeleteStoredRows(Context& context, const WriteTarget& target, const BatchSource& keys) {
  const HeldInput input(context, target.table, keys);
  return Write(context, target, {.on_keys = &input.batches()},
               [&](const Version& base, WriteBuffer& buffer) {
                 DistinctRows deleted;
                 int64_t count = 0;
                 for (const Columns& batch : input.BatchesFor(base)) {
                   const FoundRows found = FindRows(context, base, batch);
                   const std::vector<RowRef> rows = deleted.Add(found);
                   AddDeletes(context, *base.definition, found.parts, rows, buffer);
                   count += std::ssize(rows);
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
  return Write(
      context, target, {.on_matches = &where},
      [&](const Version& base, WriteBuffer& buffer) {
        DistinctRows replaced;
        int64_t count = 0;
        for (Columns batch : input.BatchesFor(base)) {
          replaced.Add(FindRows(context, base, batch));
          FillBlanks(*base.definition, batch);
          count += static_cast<int64_t>(RowCount(batch));
          buffer.Add(std::move(batch));
        }
        return RowCounts(count, DeleteMatches(context, base, where, replaced, buffer));
      },
      /*is_upsert=*/true);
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
  if (!definition->engine.OrderingColumns().empty() || DeletesCarryWholeRows(*definition)) {
    return DeleteStoredRows(context, target, keys);
  }
  return WriteBlindly(context, target, keys, /*deletes=*/true);
}

}  // namespace lakevec
