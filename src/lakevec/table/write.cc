#include "lakevec/table/write.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/table/row_selection.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

void FillBlanks(const Definition& definition, Columns& batch) {
  const size_t rows = batch[definition.key.indexes.front()]->length();
  for (size_t c = 0; c < batch.size(); ++c) {
    if (!batch[c]) batch[c] = BlankColumn(definition.stored[c].type, rows);
  }
}

// Completes a batch with `columns` of stored rows, and then with blanks.
void CarryOver(Context& context, const Definition& definition, std::span<const Part> parts,
               std::span<const RowRef> rows, std::span<const size_t> columns, Columns& batch) {
  const Columns old = TakeRows(context, definition, parts, rows, columns);
  for (size_t i = 0; i < columns.size(); ++i) batch[columns[i]] = old[i];
  FillBlanks(definition, batch);
}

// Counts rows once each, however often they are found.
class DistinctRows {
 public:
  void Add(const FoundRows& found) {
    for (const RowRef row : found.rows) {
      const auto& file = found.parts[row.source].file;
      Bitmap& seen = seen_.try_emplace(file->path(), file->rows()).first->second;
      count_ += seen.Test(row.position) ? 0 : 1;
      seen.Set(row.position);
    }
  }
  bool Has(const Part& part, uint32_t position) const {
    const auto found = seen_.find(part.file->path());
    return found != seen_.end() && found->second.Test(position);
  }
  int64_t count() const { return count_; }

 private:
  std::map<std::string, Bitmap> seen_;  // By path.
  int64_t count_ = 0;
};

// Input that is held, because a write that reads the table starts again when it loses a race.
class HeldInput {
 public:
  HeldInput(Context& context, Table& table, const BatchSource& source)
      : definition_(table.Latest()->definition) {
    source(*definition_, [&](Columns batch) {
      for (const Column& column : batch) {
        if (column) {
          memory_.emplace_back(context.memory(), MemoryBytes(column), "holding the input");
        }
      }
      batches_.push_back(std::move(batch));
    });
  }

  const std::vector<Columns>& BatchesFor(const Version& base) const {
    if (base.definition->schema.fields != definition_->schema.fields) {
      Fail(Errc::kConflict, "the table's columns changed during the write; try again");
    }
    return batches_;
  }

 private:
  std::shared_ptr<const Definition> definition_;
  std::vector<Columns> batches_;
  std::deque<Reservation> memory_;
};

// A rival's change to a partition that the filter rules out changes nothing here.
Dependence OnMatches(const Where& where) {
  return {true, [&where](const Bucket& bucket) {
            return PartitionMayMatch(bucket, Filter(where, bucket.definition()->schema));
          }};
}

// Adds a delete for each row that passes `where` and is not `spared`. Returns their number.
int64_t DeleteMatches(Context& context, const Version& base, const Where& where,
                      const DistinctRows& spared, WriteBuffer& buffer) {
  constexpr size_t kBatchRows = 4096;
  const Definition& definition = *base.definition;
  definition.engine.CheckDeleteByKey();
  const Filter filter(where, definition.schema);
  std::vector<size_t> columns = definition.engine.OrderingColumns();
  columns.insert(columns.end(), definition.primary_key.indexes.begin(),
                 definition.primary_key.indexes.end());
  int64_t count = 0;
  for (const auto& [id, bucket] : base.buckets) {
    const auto tree = bucket->Select(context, &filter)->tree;
    for (const Part& part : tree->parts) {
      for (uint32_t next = part.NextLive(0); next < part.file->rows();) {
        std::vector<RowRef> rows;
        for (; next < part.file->rows() && rows.size() < kBatchRows;
             next = part.NextLive(next + 1)) {
          if (!spared.Has(part, next)) rows.push_back({0, next});
        }
        Columns batch(definition.width());
        CarryOver(context, definition, {&part, 1}, rows, columns, batch);
        buffer.Add(std::move(batch), RowKind::kDelete);
        count += std::ssize(rows);
      }
    }
  }
  return count;
}

// Writes the input's rows whose keys exist, completed from the table's rows. `carried` chooses,
// given a batch, the columns to take from those.
WriteResult Amend(Context& context, const Target& target, const BatchSource& source, RowKind kind,
                  const std::function<std::vector<size_t>(const Columns&)>& carried) {
  const HeldInput input(context, target.table, source);
  return Write(context, target, {.on_written_buckets = true},
               [&](const Version& base, WriteBuffer& buffer) {
                 DistinctRows changed;
                 for (Columns batch : input.BatchesFor(base)) {
                   const FoundRows found = FindRows(context, base, batch);
                   changed.Add(found);
                   const std::vector<size_t> columns = carried(batch);
                   for (Column& column : batch) {
                     if (column) column = Gather(column->type(), {&column, 1}, found.inputs);
                   }
                   CarryOver(context, *base.definition, found.parts, found.rows, columns, batch);
                   buffer.Add(std::move(batch), kind);
                 }
                 return changed.count();
               });
}

}  // namespace

WriteResult Upsert(Context& context, const Target& target, const BatchSource& rows) {
  return Write(context, target, Dependence(), [&](const Version& base, WriteBuffer& buffer) {
    int64_t count = 0;
    rows(*base.definition, [&](Columns batch) {
      FillBlanks(*base.definition, batch);
      count += static_cast<int64_t>(RowCount(batch));
      buffer.Add(std::move(batch));
    });
    return count;
  });
}

WriteResult ReplaceWhere(Context& context, const Target& target, const BatchSource& rows,
                         const Where& where) {
  const HeldInput input(context, target.table, rows);
  return Write(context, target, OnMatches(where), [&](const Version& base, WriteBuffer& buffer) {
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

WriteResult DeleteWhere(Context& context, const Target& target, const Where& where) {
  return Write(context, target, OnMatches(where), [&](const Version& base, WriteBuffer& buffer) {
    return DeleteMatches(context, base, where, {}, buffer);
  });
}

WriteResult Update(Context& context, const Target& target, const BatchSource& rows) {
  const auto definition = target.table.Current()->definition;
  if (definition->engine.kind() != MergeEngine::Kind::kDeduplicate) {
    Fail(Errc::kInvalidArgument,
         "update needs merge-engine=deduplicate, but the table has {}; use upsert",
         definition->engine.name());
  }
  return Amend(context, target, rows, RowKind::kUpdateAfter, [](const Columns& batch) {
    std::vector<size_t> absent;
    for (size_t c = 0; c < batch.size(); ++c) {
      if (!batch[c]) absent.push_back(c);
    }
    return absent;
  });
}

WriteResult Delete(Context& context, const Target& target, const BatchSource& keys) {
  const auto definition = target.table.Current()->definition;
  definition->engine.CheckDeleteByKey();
  if (auto ordering = definition->engine.OrderingColumns(); !ordering.empty()) {
    return Amend(context, target, keys, RowKind::kDelete,
                 [&](const Columns& /*batch*/) { return ordering; });
  }
  return Write(context, target, Dependence(), [&](const Version& base, WriteBuffer& buffer) {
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
