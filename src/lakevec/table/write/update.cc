// The two updates. In Update, each input row is a patch to one stored row. A key may be patched
// several times, by batches with different columns, so all its patches are applied in order and one
// row is written.
#include <arrow/array/array_base.h>

#include <algorithm>
#include <map>

#include "lakevec/base/bytes.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/write/held_input.h"
#include "lakevec/table/write/matches.h"
#include "lakevec/table/write/write.h"

namespace lakevec {
namespace {

constexpr size_t kRowsUpdatedAtOnce = 4096;

// An update holds a batch's chunks, its stored rows and its new rows at once.
Reservation ReserveBatch(Context& context, const BatchRange& range) {
  return {context.memory(), 3 * std::min(range.bytes, context.memory().batch_bytes()),
          "updating rows"};
}

class Patcher {
 public:
  Patcher(Context& context, const Version& base, const HeldInput& input)
      : context_(context),
        base_(base),
        definition_(*base.definition),
        input_(input),
        batches_(input.BatchesFor(base)),
        stored_source_(batches_.size()),
        ordering_(definition_.engine.OrderingColumns()) {
    for (const Columns& batch : batches_) {
      const size_t rows = batch[definition_.key.indexes.front()]->length();
      size_t bytes = 0;
      for (const Column& column : batch) bytes += column ? MemoryBytes(column) : 0;
      input_rows_ += rows;
      input_row_bytes_.push_back(bytes / std::max<size_t>(rows, 1));
    }
  }

  // Returns the number of rows changed.
  int64_t WriteTo(WriteBuffer& buffer) {
    const size_t list_bytes = input_rows_ * (sizeof(Patch) + sizeof(size_t));
    const size_t passes = CeilDiv(list_bytes, context_.memory().ShareFor(share::kPatchList) + 1);
    int64_t changed = 0;
    for (size_t pass = 0; pass < passes; ++pass) {
      const Reservation memory(context_.memory(), list_bytes / passes,
                               "finding the rows to update");
      FindPatches(pass, passes);
      changed += WritePatched(buffer);
    }
    return changed;
  }

 private:
  struct Patch {
    RowRef stored;
    RowRef input;  // A row with the same key.

    auto operator<=>(const Patch&) const = default;
  };

  // Finds the patches of one pass. The passes take turns at blocks of stored rows, so that each
  // reads its own chunks, and all patches of a row fall in one pass.
  void FindPatches(size_t pass, size_t passes) {
    constexpr uint32_t kBlockRows = 32768;
    patches_.clear();
    starts_.clear();
    for (uint32_t b = 0; b < batches_.size(); ++b) {
      const FoundRows some = FindRows(context_, base_, batches_[b]);
      std::vector<uint32_t> numbers;
      for (const Part& part : some.parts) {
        const auto [known, added] = part_numbers_.try_emplace(part.file->path(), parts_.size());
        if (added) parts_.push_back(part);
        numbers.push_back(known->second);
      }
      for (size_t i = 0; i < some.rows.size(); ++i) {
        const RowRef stored{numbers[some.rows[i].source], some.rows[i].position};
        if ((stored.source + stored.position / kBlockRows) % passes != pass) continue;
        patches_.push_back({stored, {b, some.inputs[i].position}});
      }
    }
    std::ranges::sort(patches_);
    for (size_t p = 0; p < patches_.size(); ++p) {
      if (p == 0 || patches_[p].stored != patches_[p - 1].stored) starts_.push_back(p);
    }
    starts_.push_back(patches_.size());
  }

  int64_t WritePatched(WriteBuffer& buffer) const {
    RowSizes stored_bytes(context_, definition_, parts_);
    const auto bytes_of = [&](size_t row) {
      const Patch& last = patches_[starts_[row + 1] - 1];
      return stored_bytes(last.stored) + input_row_bytes_[last.input.source];
    };
    const size_t rows = starts_.size() - 1;
    int64_t changed = 0;
    for (const BatchRange& range :
         CutIntoBatches(0, rows, kRowsUpdatedAtOnce, context_.memory().batch_bytes(), bytes_of)) {
      const Reservation memory = ReserveBatch(context_, range);
      SplitOnOverflow(range.begin, range.end, [&](size_t begin, size_t end) {
        Columns batch = PatchedRows(begin, end);
        changed += static_cast<int64_t>(RowCount(batch));
        buffer.Add(std::move(batch), RowKind::kUpdateAfter);
      });
      // A small update must not cost searches their mapped pages.
      if (rows <= kRowsUpdatedAtOnce) continue;
      input_.ReleasePages();
      ReleaseLargeFiles(context_, parts_);
    }
    return changed;
  }

  // What the pass's rows from `begin` to `end` become, without those whose patches all lost.
  Columns PatchedRows(size_t begin, size_t end) const {
    std::vector<RowRef> rows;
    for (size_t i = begin; i < end; ++i) rows.push_back(patches_[starts_[i]].stored);
    Columns stored(definition_.width());
    const auto load = [&](std::span<const size_t> columns) {
      const Columns taken = TakeRows(context_, definition_, parts_, rows, columns);
      for (size_t i = 0; i < columns.size(); ++i) stored[columns[i]] = taken[i];
    };
    load(ordering_);

    std::vector<std::vector<RowRef>> cells(stored.size());  // [column][changed row]
    std::vector<RowRef> row(stored.size());  // Where each value of the patched row comes from.
    for (size_t i = begin; i < end; ++i) {
      std::ranges::fill(row, RowRef{stored_source_, static_cast<uint32_t>(i - begin)});
      bool changed = false;
      for (size_t p = starts_[i]; p < starts_[i + 1]; ++p) {
        const RowRef patch = patches_[p].input;
        if (Loses(patch, row, stored)) continue;
        changed = true;
        for (size_t c = 0; c < row.size(); ++c) {
          if (batches_[patch.source][c]) row[c] = patch;
        }
      }
      for (size_t c = 0; changed && c < row.size(); ++c) cells[c].push_back(row[c]);
    }

    std::vector<size_t> kept;  // The columns in which some row keeps its stored value.
    for (size_t c = 0; c < cells.size(); ++c) {
      const bool keeps = std::ranges::count(cells[c], stored_source_, &RowRef::source) > 0;
      if (keeps && !stored[c]) kept.push_back(c);
    }
    load(kept);
    Columns patched;
    for (size_t c = 0; c < cells.size(); ++c)
      patched.push_back(GatherCells(c, stored[c], cells[c]));
    return patched;
  }

  // Whether sequence.field puts the patched row before the row as it stands.
  bool Loses(RowRef patch, std::span<const RowRef> row, const Columns& stored) const {
    for (const size_t c : ordering_) {
      const Column& supplied = batches_[patch.source][c];
      if (!supplied) continue;
      const Column& current =
          row[c].source == stored_source_ ? stored[c] : batches_[row[c].source][c];
      const int order = definition_.engine.CompareSequence(ColumnView(*supplied)[patch.position],
                                                           ColumnView(*current)[row[c].position]);
      if (order != 0) return order < 0;
    }
    return false;
  }

  Column GatherCells(size_t column, const Column& stored, std::span<const RowRef> cells) const {
    const Column none = BlankColumn(definition_.stored[column].type, 0);
    Columns sources;
    for (const Columns& batch : batches_) sources.push_back(batch[column] ? batch[column] : none);
    sources.push_back(stored ? stored : none);
    return Gather(none->type(), sources, cells);
  }

  Context& context_;
  const Version& base_;
  const Definition& definition_;
  const HeldInput& input_;
  const std::vector<Columns>& batches_;
  const uint32_t stored_source_;  // The source of a cell that no batch has supplied.
  const std::vector<size_t> ordering_;
  size_t input_rows_ = 0;
  std::vector<size_t> input_row_bytes_;  // The average of each batch.
  std::vector<Part> parts_;
  std::map<std::string, uint32_t> part_numbers_;  // By path.
  // Those of the current pass. The patches of one stored row lie together, oldest first.
  std::vector<Patch> patches_;
  std::vector<size_t> starts_;  // Where each row's patches begin in `patches_`, and then the total.
};

void RequireWholeRows(const Definition& definition) {
  Require(definition.engine.kind() == MergeKind::kDeduplicate,
          "update needs merge-engine=deduplicate, but the table has {}; use upsert",
          definition.engine.name());
}

void CheckAssignedColumn(const Definition& definition, size_t column, const Column& values) {
  const Field& field = definition.stored[column];
  Require(std::ranges::count(definition.primary_key.indexes, column) == 0,
          "column '{}' is part of the primary key, which cannot be set", field.name);
  Require(field.type.nullable || !values || values->null_count() == 0,
          "column '{}' is NOT NULL, but would be set to null", field.name);
}

// Returns `stored` with its new values, without the rows that sequence.field would put before the
// rows as they stand.
Columns Assign(const Definition& definition, const BoundUpdate& update, const Columns& stored) {
  Evaluator evaluator([&](size_t column) { return stored[column]; });
  const Evaluator::Rows all = Evaluator::FirstRows(RowCount(stored));
  Columns updated = stored;
  for (const auto& assigned : update.values) {
    const size_t column = assigned.first;
    updated[column] = WithErrorContext(fmt::format("set '{}'", definition.stored[column].name),
                                       [&] { return evaluator.Values(*assigned.second, all); });
    CheckAssignedColumn(definition, column, updated[column]);
  }
  const std::vector<size_t> ordering = definition.engine.OrderingColumns();
  RowView before(stored, ordering);
  RowView after(updated, ordering);
  std::vector<RowRef> winners;
  for (const uint32_t row : all) {
    int order = 0;
    for (size_t i = 0; i < ordering.size() && order == 0; ++i)
      order = definition.engine.CompareSequence(after[row][i], before[row][i]);
    if (order >= 0) winners.push_back({0, row});
  }
  return winners.size() == all.size() ? updated : GatherRows(updated, winners);
}

}  // namespace

WriteResult UpdateWhere(Context& context, const WriteTarget& target,
                        std::span<const Assignment> assignments, const Where& where) {
  const auto current = target.table.Latest()->definition;
  RequireWholeRows(*current);
  const Where filter = BoundUpdate(assignments, where, current->schema).rest;
  return Write(
      context, target, {.on_matches = &filter}, [&](const Version& base, WriteBuffer& buffer) {
        const Definition& definition = *base.definition;
        const BoundUpdate update(assignments, where, definition.schema);
        for (const auto& assigned : update.values)
          CheckAssignedColumn(definition, assigned.first, nullptr);
        const std::vector<size_t> columns = FirstColumns(definition.width());
        int64_t changed = 0;
        ForEachMatch(context, base, filter, [&](const Part& part, const std::vector<RowRef>& rows) {
          const auto write = [&](size_t begin, size_t end) {
            const auto some = std::span(rows).subspan(begin, end - begin);
            Columns batch = Assign(definition, update,
                                   TakeRows(context, definition, {&part, 1}, some, columns));
            changed += static_cast<int64_t>(RowCount(batch));
            buffer.Add(std::move(batch), RowKind::kUpdateAfter);
          };
          RowSizes sizes(context, definition, {&part, 1}, columns);
          for (const BatchRange& range :
               CutIntoBatches(0, rows.size(), kRowsUpdatedAtOnce, context.memory().batch_bytes(),
                              [&](size_t i) { return sizes(rows[i]); })) {
            const Reservation memory = ReserveBatch(context, range);
            SplitOnOverflow(range.begin, range.end, write);
          }
        });
        return changed;
      });
}

WriteResult Update(Context& context, const WriteTarget& target, const BatchSource& rows) {
  RequireWholeRows(*target.table.Current()->definition);
  const HeldInput input(context, target.table, rows);
  return Write(context, target, {.on_keys = &input.batches()},
               [&](const Version& base, WriteBuffer& buffer) {
                 return Patcher(context, base, input).WriteTo(buffer);
               });
}

}  // namespace lakevec
