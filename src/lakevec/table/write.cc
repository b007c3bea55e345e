#include "lakevec/table/write.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

void FillBlanks(const Definition& definition, Columns& batch) {
  const size_t rows = batch[definition.key.indexes.front()]->length();
  for (size_t c = 0; c < batch.size(); ++c) {
    if (!batch[c]) batch[c] = BlankColumn(definition.stored[c].type, rows);
  }
}

// Counts rows once each, however often they are found.
class DistinctRows {
 public:
  void Add(const FoundRows& found) {
    for (const RowRef row : found.rows) {
      const auto& file = found.parts[row.source].file;
      Bitmap& seen = seen_.try_emplace(file, file->rows()).first->second;
      count_ += seen.Test(row.position) ? 0 : 1;
      seen.Set(row.position);
    }
  }
  int64_t count() const { return count_; }

 private:
  std::map<std::shared_ptr<const DataFile>, Bitmap> seen_;
  int64_t count_ = 0;
};

// Writes the input's rows whose keys exist, completed from the table's rows. `carried` chooses,
// given a batch, the columns to take from those.
WriteResult Amend(Context& context, Table& table, const BatchSource& source, RowKind kind,
                  const std::function<std::vector<size_t>(const Columns&)>& carried) {
  // The input is held, because losing a race means reading the table again.
  const auto definition = table.Current()->definition;
  std::vector<Columns> input;
  std::deque<Reservation> memory;
  source(*definition, [&](Columns batch) {
    for (const Column& column : batch) {
      if (column) memory.emplace_back(context.memory(), MemoryBytes(column), "holding the input");
    }
    input.push_back(std::move(batch));
  });

  return Write(
      context, table, Dependence::kReadsTable, [&](const Version& base, WriteBuffer& buffer) {
        if (base.definition->schema.fields != definition->schema.fields) {
          Fail(Errc::kConflict, "the table's columns changed during the write; try again");
        }
        DistinctRows changed;
        for (Columns batch : input) {
          const FoundRows found = FindRows(context, base, batch);
          changed.Add(found);
          const std::vector<size_t> columns = carried(batch);
          for (Column& column : batch) {
            if (column) column = Gather(column->type(), {&column, 1}, found.inputs);
          }
          const Columns old = TakeRows(context, *base.definition, found.parts, found.rows, columns);
          for (size_t i = 0; i < columns.size(); ++i) batch[columns[i]] = old[i];
          FillBlanks(*definition, batch);
          buffer.Add(std::move(batch), kind);
        }
        return changed.count();
      });
}

}  // namespace

WriteResult Upsert(Context& context, Table& table, const BatchSource& rows) {
  return Write(context, table, Dependence::kBlind, [&](const Version& base, WriteBuffer& buffer) {
    int64_t count = 0;
    rows(*base.definition, [&](Columns batch) {
      FillBlanks(*base.definition, batch);
      count += static_cast<int64_t>(RowCount(batch));
      buffer.Add(std::move(batch));
    });
    return count;
  });
}

WriteResult Update(Context& context, Table& table, const BatchSource& rows) {
  const auto definition = table.Current()->definition;
  if (definition->engine.kind() != MergeEngine::Kind::kDeduplicate) {
    Fail(Errc::kInvalidArgument,
         "update needs merge-engine=deduplicate, but the table has {}; use upsert",
         definition->engine.name());
  }
  return Amend(context, table, rows, RowKind::kUpdateAfter, [](const Columns& batch) {
    std::vector<size_t> absent;
    for (size_t c = 0; c < batch.size(); ++c) {
      if (!batch[c]) absent.push_back(c);
    }
    return absent;
  });
}

WriteResult Delete(Context& context, Table& table, const BatchSource& keys) {
  const auto definition = table.Current()->definition;
  definition->engine.CheckDeleteByKey();
  if (auto ordering = definition->engine.OrderingColumns(); !ordering.empty()) {
    return Amend(context, table, keys, RowKind::kDelete,
                 [&](const Columns& /*batch*/) { return ordering; });
  }
  return Write(context, table, Dependence::kBlind, [&](const Version& base, WriteBuffer& buffer) {
    DistinctRows deleted;
    keys(*base.definition, [&](Columns batch) {
      deleted.Add(FindRows(context, base, batch));
      FillBlanks(*base.definition, batch);
      buffer.Add(std::move(batch), RowKind::kDelete);
    });
    return deleted.count();
  });
}

}  // namespace lakevec
