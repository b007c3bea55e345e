#include "lakevec/table/write/write_buffer.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/table/files/row_sizes.h"

namespace lakevec {
namespace {

constexpr size_t kOverheadPerRow = 64;  // Estimated bytes of bookkeeping for a buffered row.

// Other writers count on from the highest committed number. Jumping this far ahead means that a
// slow write is renumbered once, and not again after each of their commits.
constexpr int64_t kRenumberingGap = int64_t{1} << 28;

void CheckBucketCount(const Version& base, const BucketId& id) {
  const auto sibling = base.buckets.lower_bound({id.partition, 0});
  if (sibling == base.buckets.end() || sibling->first.partition != id.partition) return;
  for (const ManifestEntry& entry : sibling->second->files()) {
    if (entry.total_buckets == base.definition->buckets) continue;
    Fail(Errc::kUnsupported,
         "the table has bucket={}, but its data was written with {}; rescale it with Java Paimon "
         "first",
         base.definition->buckets, entry.total_buckets);
  }
}

}  // namespace

WriteBuffer::WriteBuffer(Context& context, const Version& base, NewFiles& new_files)
    : context_(context),
      base_(base),
      definition_(*base.definition),
      new_files_(new_files),
      capacity_(std::min<size_t>(definition_.options.write_buffer_bytes,
                                 context.memory().ShareFor(share::kWriteBuffer))) {
  context.BeginStage("reading");
}

std::vector<RowKind> WriteBuffer::KindsOf(const Columns& batch, std::optional<RowKind> kind) const {
  constexpr std::array<std::string_view, 4> kSpellings = {"+i", "-u", "+u", "-d"};
  std::vector<RowKind> kinds(RowCount(batch), kind.value_or(RowKind::kInsert));
  const std::optional<std::string>& name = definition_.options.rowkind_field;
  if (kind || !name) return kinds;
  const size_t column = definition_.schema.IndexOf(*name);
  const ColumnView view(*batch[column]);
  for (size_t row = 0; row < kinds.size(); ++row) {
    const std::string text = FormatDatum(definition_.stored[column].type, view[row]);
    const auto* found = std::ranges::find(kSpellings, Lower(text));
    if (found == kSpellings.end()) {
      Fail(Errc::kInvalidArgument, "row {}, column '{}': expected +I, -U, +U or -D but found {}",
           rows_added_ + row, *name, text);
    }
    kinds[row] = static_cast<RowKind>(found - kSpellings.begin());
  }
  return kinds;
}

// Sets the nullable columns of deletes to null, except those that order versions. After a delete
// that clears a row, Java's merge continues from the delete's values, so storing none makes the
// result independent of how rows were divided into commits.
void WriteBuffer::BlankClearedRows(Columns& batch, std::span<const RowKind> kinds) const {
  if (!definition_.engine.clears_on_delete() || std::ranges::count(kinds, RowKind::kDelete) == 0) {
    return;
  }
  std::vector<RowRef> rows(kinds.size());
  for (uint32_t row = 0; row < rows.size(); ++row) {
    if (kinds[row] != RowKind::kDelete) rows[row] = {0, row};
  }
  const std::vector<size_t> ordering = definition_.engine.OrderingColumns();
  for (size_t c = 0; c < batch.size(); ++c) {
    if (!definition_.stored[c].type.nullable || std::ranges::count(ordering, c) > 0) continue;
    batch[c] = Gather(batch[c]->type(), {&batch[c], 1}, rows);
  }
}

void WriteBuffer::Add(Columns batch, std::optional<RowKind> kind) {
  context_.Check();
  const size_t rows = RowCount(batch);
  if (rows == 0) return;
  const std::vector<RowKind> kinds = KindsOf(batch, kind);
  BlankClearedRows(batch, kinds);
  size_t bytes = rows * kOverheadPerRow;
  for (const Column& column : batch) bytes += MemoryBytes(column);
  if (memtable_->bytes + bytes > capacity_ ||
      memtable_->locations.size() + rows > std::numeric_limits<int32_t>::max()) {
    Flush();
    context_.BeginStage("reading");
    context_.Advance(rows_added_);
  }

  Memtable& memtable = *memtable_;
  memtable.memory.emplace_back(context_.memory(), bytes, "buffering the input");
  memtable.bytes += bytes;
  memtable.keys.Append(batch, definition_.key.indexes);
  RouteRows(definition_, definition_.buckets, batch, memtable.locations.size(), memtable.routes);
  memtable.columns.resize(batch.size());
  const auto source = static_cast<uint32_t>(memtable.columns.front().size());
  for (uint32_t row = 0; row < rows; ++row) memtable.locations.push_back({source, row});
  memtable.row_bytes.resize(memtable.locations.size(), bytes / rows - kOverheadPerRow);
  memtable.kinds.insert(memtable.kinds.end(), kinds.begin(), kinds.end());
  for (size_t c = 0; c < batch.size(); ++c) memtable.columns[c].push_back(std::move(batch[c]));
  rows_added_ += rows;
  context_.Advance(rows);
}

// In `groups`, a row's position is its number in the buffer.
Columns WriteBuffer::MergeRows(const KeyGroups& groups, size_t begin, size_t end) const {
  std::vector<RowRef> locations;
  std::vector<Datum> sequences;
  std::vector<Datum> kinds;
  for (uint32_t i = groups.starts[begin]; i < groups.starts[end]; ++i) {
    const uint32_t row = groups.rows[i].position;
    locations.push_back(memtable_->locations[row]);
    sequences.emplace_back(memtable_->sequences[row]);
    kinds.emplace_back(static_cast<int64_t>(memtable_->kinds[row]));
  }
  Columns stored;
  for (const Columns& sources : memtable_->columns) {
    stored.push_back(Gather(sources[0]->type(), sources, locations));
  }
  stored.push_back(BuildColumn(definition_.stored[definition_.sequence_column()].type, sequences));
  stored.push_back(BuildColumn(definition_.stored[definition_.kind_column()].type, kinds));
  return definition_.engine.Merge(stored, groups, begin, end);
}

std::vector<ManifestEntry> WriteBuffer::FlushBucket(const Bucket& bucket,
                                                    std::vector<uint32_t>& rows,
                                                    int64_t first_sequence) {
  Memtable& memtable = *memtable_;
  const MergeEngine& engine = definition_.engine;
  for (const uint32_t row : rows) memtable.sequences[row] = first_sequence++;
  if (definition_.options.ignore_update_before) {
    std::erase_if(rows,
                  [&](uint32_t row) { return memtable.kinds[row] == RowKind::kUpdateBefore; });
  }
  memtable.keys.Sort(rows);

  // A delete that clears the stored row is written separately. If it were merged with the key's
  // later rows, it would no longer clear anything.
  const bool split_at_delete = engine.clears_on_delete() && engine.OrderingColumns().empty();
  KeyGroups retracted;
  KeyGroups live;
  std::vector<RowVersion> versions;
  for (size_t next = 0; next < rows.size();) {
    versions.clear();
    std::optional<RowVersion> clearing;
    for (const std::string_view key = memtable.keys[rows[next]];
         next < rows.size() && memtable.keys[rows[next]] == key; ++next) {
      const RowKind kind = memtable.kinds[rows[next]];
      if (IsRetraction(kind)) engine.CheckRetraction(kind);
      versions.push_back({{0, rows[next]}, 0, kind});
      if (split_at_delete && kind == RowKind::kDelete) {
        clearing = versions.back();
        versions.clear();
      }
    }
    engine.Prune(versions);
    if (clearing) retracted.Add({&*clearing, 1});
    if (versions.empty()) continue;
    (IsRetraction(versions.back().kind) && !clearing ? retracted : live).Add(versions);
  }

  std::vector<ManifestEntry> entries;
  for (const KeyGroups* groups : {&retracted, &live}) {
    RunWriter writer(context_, bucket, new_files_,
                     memtable.bytes / memtable.locations.size() - kOverheadPerRow);
    const auto bytes_of = [&](size_t key) {
      size_t bytes = 0;
      for (uint32_t i = groups->starts[key]; i < groups->starts[key + 1]; ++i) {
        bytes += memtable.row_bytes[groups->rows[i].position];
      }
      return bytes;
    };
    writer.Write(groups->size(), bytes_of,
                 [&](size_t begin, size_t end) { return MergeRows(*groups, begin, end); });
    entries.insert(entries.end(), writer.entries().begin(), writer.entries().end());
  }
  return entries;
}

void WriteBuffer::Flush() {
  struct Task {
    std::shared_ptr<const Bucket> bucket;
    std::vector<uint32_t> rows;
    int64_t first_sequence;
    std::vector<ManifestEntry> entries;
  };
  std::vector<Task> tasks;
  for (auto& [id, rows] : memtable_->routes) {
    CheckBucketCount(base_, id);
    const auto bucket = base_.BucketOrEmpty(id);
    int64_t& next = next_sequences_.try_emplace(id, bucket->next_sequence()).first->second;
    const int64_t first = std::exchange(next, next + std::ssize(rows));
    tasks.push_back({bucket, std::move(rows), first});
  }
  memtable_->sequences.resize(memtable_->locations.size());
  context_.BeginStage("writing", memtable_->locations.size());
  context_.ParallelFor(tasks.size(), [&](size_t i) {
    tasks[i].entries = FlushBucket(*tasks[i].bucket, tasks[i].rows, tasks[i].first_sequence);
  });
  for (const Task& task : tasks) {
    entries_.insert(entries_.end(), task.entries.begin(), task.entries.end());
  }
  memtable_ = std::make_unique<Memtable>();
}

std::vector<ManifestEntry> WriteBuffer::Finish() {
  Flush();
  return std::move(entries_);
}

void Renumber(Context& context, const Version& version, NewFiles& new_files,
              std::vector<ManifestEntry>& entries) {
  const Definition& definition = *version.definition;
  std::map<BucketId, int64_t> shortfalls;
  for (const ManifestEntry& entry : entries) {
    int64_t& shortfall = shortfalls[entry.bucket];
    shortfall = std::max(
        shortfall, version.BucketOrEmpty(entry.bucket)->next_sequence() - entry.file.min_sequence);
  }

  const std::vector<size_t> columns = FirstColumns(definition.stored.size());
  std::vector<ManifestEntry> renumbered;
  for (const ManifestEntry& entry : entries) {
    if (shortfalls[entry.bucket] == 0) {
      renumbered.push_back(entry);
      continue;
    }
    const int64_t shift = shortfalls[entry.bucket] + kRenumberingGap;
    const Part part{version.store->OpenDataFile(version.definition, entry.bucket, entry.file)};
    const auto bucket = version.BucketOrEmpty(entry.bucket);
    RunWriter writer(context, *bucket, new_files, entry.file.size / entry.file.rows);
    RowSizes sizes(context, definition, {&part, 1});
    const auto bytes_of = [&](size_t row) { return sizes({0, static_cast<uint32_t>(row)}); };
    writer.Write(entry.file.rows, bytes_of, [&](size_t begin, size_t end) {
      const auto stamps = part.file->ReadStamps(context);
      std::vector<RowRef> rows;
      std::vector<Datum> sequences;
      for (uint32_t row = begin; row < end; ++row) {
        rows.push_back({0, row});
        sequences.emplace_back(stamps->sequences[row] + shift);
      }
      Columns batch = TakeRows(context, definition, {&part, 1}, rows, columns);
      const size_t column = definition.sequence_column();
      batch[column] = BuildColumn(definition.stored[column].type, sequences);
      return batch;
    });
    renumbered.insert(renumbered.end(), writer.entries().begin(), writer.entries().end());
    new_files.Discard(part.file->path());
  }
  entries = std::move(renumbered);
}

}  // namespace lakevec
