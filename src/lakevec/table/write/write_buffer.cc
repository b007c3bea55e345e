#include "lakevec/table/write/write_buffer.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/table/files/row_sizes.h"

namespace lakevec {
namespace {

constexpr size_t kOverheadPerRow = 64;  // Estimated bytes of bookkeeping for a buffered row.

// Rows are numbered in 32 bits, and this many bytes hold at most half as many as that allows.
constexpr size_t kMostBufferBytes = kOverheadPerRow << 31;

// A bucket's spooled rows come back in parts of at most this fraction of the buffer, so that
// several threads have files to write.
constexpr size_t kSpooledPartsInBuffer = 4;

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

// Replaces the file of `entry` with files whose sequence numbers are higher by `shift`.
std::vector<ManifestEntry> ShiftSequences(Context& context, const Version& version,
                                          NewFiles& new_files, const ManifestEntry& entry,
                                          FileRole role, int64_t shift) {
  const Definition& definition = *version.definition;
  const std::vector<size_t> columns = FirstColumns(definition.stored.size());
  const Part part{version.store->OpenDataFile(version.definition, entry.bucket, entry.file)};
  const auto bucket = version.BucketOrEmpty(entry.bucket);
  RunWriter writer(context, *bucket, new_files, entry.file.size / entry.file.rows, role);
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
  new_files.Discard(part.file->path());
  return writer.entries();
}

bool LogsInput(const Definition& definition) {
  return definition.options.changelog_producer == ChangelogProducer::kInput;
}

}  // namespace

size_t WriteBuffer::Memtable::average_row_bytes() const {
  return bytes / locations.size() - kOverheadPerRow;
}

// With fewer buckets or larger files, spooling would gain too little to pay for its copy.
bool WriteBuffer::Memtable::WouldMakeManySmallFiles() const {
  constexpr size_t kManyBuckets = 4 * kSpooledPartsInBuffer;
  constexpr size_t kSmallFileBytes = 4 << 20;
  return routes.size() >= kManyBuckets && bytes < routes.size() * kSmallFileBytes;
}

WriteBuffer::WriteBuffer(Context& context, const Version& base, NewFiles& new_files)
    : context_(context),
      base_(base),
      definition_(*base.definition),
      new_files_(new_files),
      capacity_(std::min({static_cast<size_t>(definition_.options.write_buffer_bytes),
                          context.memory().ShareFor(share::kWriteBuffer), kMostBufferBytes})) {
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
void WriteBuffer::BlankClearedRows(Columns& stored, std::span<const RowRef> rows) const {
  const auto is_delete = [&](RowRef row) {
    return memtable_->kinds[row.position] == RowKind::kDelete;
  };
  if (!definition_.engine.clears_on_delete() || std::ranges::none_of(rows, is_delete)) return;
  std::vector<RowRef> kept(rows.size());
  for (uint32_t i = 0; i < rows.size(); ++i) {
    if (!is_delete(rows[i])) kept[i] = {0, i};
  }
  const std::vector<size_t> ordering = definition_.engine.OrderingColumns();
  for (size_t c = 0; c < definition_.width(); ++c) {
    if (!definition_.stored[c].type.nullable || std::ranges::count(ordering, c) > 0) continue;
    stored[c] = Gather(stored[c]->type(), {&stored[c], 1}, kept);
  }
}

void WriteBuffer::Add(Columns batch, std::optional<RowKind> kind) {
  context_.Check();
  const size_t rows = RowCount(batch);
  if (rows == 0) return;
  const std::vector<RowKind> kinds = KindsOf(batch, kind);
  size_t bytes = rows * kOverheadPerRow;
  for (const Column& column : batch) bytes += MemoryBytes(column);
  if (memtable_->bytes + bytes > capacity_) {
    MakeRoom();
    context_.BeginStage("reading");
    context_.Advance(rows_added_);
  }
  Buffer(std::move(batch), kinds, bytes);
  rows_added_ += rows;
  context_.Advance(rows);
}

// `bytes` includes the overhead of the rows.
void WriteBuffer::Buffer(Columns batch, std::span<const RowKind> kinds, size_t bytes) {
  const size_t rows = kinds.size();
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
}

// The spool is flushed before it can refuse a memtable, so that two are seldom in memory at once.
void WriteBuffer::MakeRoom() {
  if (!spool_ && memtable_->WouldMakeManySmallFiles()) spool_.emplace(kOverheadPerRow);
  if (!spool_ || !TrySpool() || !spool_->HasRoomFor(capacity_)) Flush();
}

// Moves all of the memtable's rows to the spool, or none.
bool WriteBuffer::TrySpool() {
  Memtable& memtable = *memtable_;
  BucketSpool& spool = spool_.value();
  if (!spool.HasRoomFor(memtable.bytes)) return false;
  memtable.sequences.resize(memtable.locations.size());
  const size_t most_bytes =
      std::min(context_.memory().batch_bytes(), capacity_ / kSpooledPartsInBuffer);
  const auto emit_bucket = [&](const BucketId& id, std::span<const uint32_t> rows,
                               const BucketSpool::Emit& emit) {
    const auto bytes_of = [&](size_t i) { return memtable.row_bytes[rows[i]] + kOverheadPerRow; };
    for (const BatchRange& range : CutIntoBatches(0, rows.size(), SIZE_MAX, most_bytes, bytes_of)) {
      const Reservation memory(context_.memory(), 2 * range.bytes, "spooling the input");
      SplitOnOverflow(range.begin, range.end, [&](size_t begin, size_t end) {
        std::vector<RowRef> some;
        for (const uint32_t row : rows.subspan(begin, end - begin)) some.push_back({0, row});
        emit(id, StoredRows(some));
      });
    }
  };
  const bool is_spooled = spool.TryAppend([&](const BucketSpool::Emit& emit) {
    for (const auto& [id, rows] : memtable.routes) emit_bucket(id, rows, emit);
  });
  if (is_spooled) memtable_ = std::make_unique<Memtable>();
  return is_spooled;
}

// Here and below, the position in a RowRef is the row's number in the buffer.
Columns WriteBuffer::StoredRows(std::span<const RowRef> rows) const {
  std::vector<RowRef> locations;
  std::vector<Datum> sequences;
  std::vector<Datum> kinds;
  for (const RowRef buffered : rows) {
    const uint32_t row = buffered.position;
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
  return stored;
}

Columns WriteBuffer::MergeRows(const KeyGroups& groups, size_t begin, size_t end) const {
  const uint32_t first = groups.starts[begin];
  const auto rows = std::span(groups.rows).subspan(first, groups.starts[end] - first);
  Columns stored = StoredRows(rows);
  BlankClearedRows(stored, rows);
  return definition_.engine.Merge(stored, groups, begin, end);
}

FlushedFiles WriteBuffer::FlushBucket(const Bucket& bucket, std::vector<uint32_t>& rows,
                                      int64_t first_sequence) {
  Memtable& memtable = *memtable_;
  const TableOptions& options = definition_.options;
  for (const uint32_t row : rows) memtable.sequences[row] = first_sequence++;
  std::erase_if(rows, [&](uint32_t row) {
    const RowKind kind = memtable.kinds[row];
    return (options.ignore_delete && IsRetraction(kind)) ||
           (options.ignore_update_before && kind == RowKind::kUpdateBefore);
  });
  memtable.keys.Sort(rows);
  FlushedFiles files{WriteData(bucket, rows)};
  if (LogsInput(definition_)) files.changelog = WriteChangelog(bucket, rows);
  return files;
}

bool WriteBuffer::PrecedesBySequenceFields(uint32_t a, uint32_t b,
                                           std::span<const size_t> columns) const {
  for (const size_t column : columns) {
    const auto value = [&](uint32_t row) {
      const RowRef location = memtable_->locations[row];
      return ColumnView(*memtable_->columns[column][location.source])[location.position];
    };
    const int order = definition_.engine.CompareSequence(value(a), value(b));
    if (order != 0) return order < 0;
  }
  return false;
}

// `rows` are sorted by key. As in Java, the rows of one key are written in the order in which they
// merge, which is that of sequence.field and then that of their arrival.
std::vector<ManifestEntry> WriteBuffer::WriteChangelog(const Bucket& bucket,
                                                       std::span<const uint32_t> rows) const {
  const Memtable& memtable = *memtable_;
  std::vector<RowRef> ordered;
  for (const uint32_t row : rows) ordered.push_back({0, row});
  if (const auto columns = definition_.schema.IndexesOf(definition_.options.sequence_fields);
      !columns.empty()) {
    std::ranges::stable_sort(ordered, [&](RowRef a, RowRef b) {
      const int order = memtable.keys[a.position].compare(memtable.keys[b.position]);
      return order != 0 ? order < 0 : PrecedesBySequenceFields(a.position, b.position, columns);
    });
  }
  RunWriter writer(context_, bucket, new_files_, memtable.average_row_bytes(),
                   FileRole::kChangelog);
  writer.Write(
      ordered.size(), [&](size_t i) { return memtable.row_bytes[ordered[i].position]; },
      [&](size_t begin, size_t end) {
        return StoredRows(std::span(ordered).subspan(begin, end - begin));
      });
  return writer.entries();
}

// `rows` are sorted by key.
std::vector<ManifestEntry> WriteBuffer::WriteData(const Bucket& bucket,
                                                  std::span<const uint32_t> rows) const {
  const Memtable& memtable = *memtable_;
  const MergeEngine& engine = definition_.engine;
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
    RunWriter writer(context_, bucket, new_files_, memtable.average_row_bytes());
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
  const uint64_t rows = memtable_->locations.size() + (spool_ ? spool_->rows() : 0);
  context_.BeginStage("writing", rows * (LogsInput(definition_) ? 2 : 1));
  if (spool_) FlushSpool(std::exchange(spool_, std::nullopt).value());
  FlushMemtable();
}

void WriteBuffer::FlushSpool(BucketSpool spool) {
  auto newer = std::exchange(memtable_, std::make_unique<Memtable>());
  const size_t part_bytes = capacity_ / kSpooledPartsInBuffer;
  std::move(spool).Drain(part_bytes, [&](std::vector<BucketSpool::Batch> batches) {
    for (auto& [stored, bytes] : batches) {
      std::vector<RowKind> kinds(RowCount(stored));
      const ColumnView view(*stored[definition_.kind_column()]);
      for (size_t row = 0; row < kinds.size(); ++row) {
        kinds[row] = static_cast<RowKind>(std::get<int64_t>(view[row]));
      }
      stored.resize(definition_.width());
      Buffer(std::move(stored), kinds, bytes);
    }
    if (memtable_->bytes + part_bytes > capacity_) FlushMemtable();
  });
  FlushMemtable();
  memtable_ = std::move(newer);
}

void WriteBuffer::FlushMemtable() {
  struct Task {
    std::shared_ptr<const Bucket> bucket;
    std::vector<uint32_t> rows;
    int64_t first_sequence;
    FlushedFiles files;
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
  context_.ParallelFor(tasks.size(), [&](size_t i) {
    tasks[i].files = FlushBucket(*tasks[i].bucket, tasks[i].rows, tasks[i].first_sequence);
  });
  for (const Task& task : tasks) {
    std::ranges::copy(task.files.data, std::back_inserter(files_.data));
    std::ranges::copy(task.files.changelog, std::back_inserter(files_.changelog));
  }
  memtable_ = std::make_unique<Memtable>();
}

FlushedFiles WriteBuffer::Finish() {
  if (spool_) TrySpool();
  Flush();
  return std::move(files_);
}

void Renumber(Context& context, const Version& version, NewFiles& new_files, FlushedFiles& files) {
  std::map<BucketId, int64_t> shortfalls;
  for (const auto* entries : {&files.data, &files.changelog}) {
    for (const ManifestEntry& entry : *entries) {
      int64_t& shortfall = shortfalls[entry.bucket];
      shortfall = std::max(shortfall, version.BucketOrEmpty(entry.bucket)->next_sequence() -
                                          entry.file.min_sequence);
    }
  }
  const auto renumber = [&](std::vector<ManifestEntry>& entries, FileRole role) {
    std::vector<ManifestEntry> renumbered;
    for (const ManifestEntry& entry : entries) {
      if (const int64_t shortfall = shortfalls[entry.bucket]; shortfall == 0) {
        renumbered.push_back(entry);
      } else {
        std::ranges::copy(
            ShiftSequences(context, version, new_files, entry, role, shortfall + kRenumberingGap),
            std::back_inserter(renumbered));
      }
    }
    entries = std::move(renumbered);
  };
  renumber(files.data, FileRole::kData);
  renumber(files.changelog, FileRole::kChangelog);
}

}  // namespace lakevec
