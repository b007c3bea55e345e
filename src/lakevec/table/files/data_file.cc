#include "lakevec/table/files/data_file.h"

#include <arrow/array/array_primitive.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/columns/evolve.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/columnar_file.h"

namespace lakevec {
namespace {

// Opening a file prefetches its tail: kLeastTailBytes, plus one byte for every
// kFileBytesPerTailByte of the file. That covers the footer and the page indexes with room to
// spare.
constexpr uint64_t kLeastTailBytes = 64 << 10;
constexpr uint64_t kFileBytesPerTailByte = 1024;

// An estimate of what any open file takes: its parsed schema, and the copy of a tiny file.
constexpr size_t kBytesOfOpenFile = 12 << 10;

// How many chunks of a remote file ForEachChunk reads concurrently.
constexpr size_t kChunksAtOnce = 16;

// Runs `body`, adding `path` to any error and reporting Arrow's exceptions as kCorrupt.
template <typename Body>
auto WithDataFileErrors(const std::string& path, Body body) {
  return WithErrorContext(path, [&] { return CatchForeign(path, Errc::kCorrupt, body); });
}

bool HasInstants(const DataType& type) {
  return type.kind == TypeKind::kZonedTimestamp ||
         std::ranges::any_of(type.children, HasInstants, &Field::type);
}

}  // namespace

struct DataFile::OpenState {
  std::shared_ptr<const ByteSource> source;
  Blob tail;  // Keeps a remote file's footer and page indexes in memory.
  std::unique_ptr<ColumnarFile> file;
  std::vector<uint32_t> starts = {0};
  size_t columns = 0;

  size_t MemoryBytes() const {
    return kBytesOfOpenFile + tail.bytes.size() +
           (starts.size() - 1) * columns * kFooterBytesPerChunk;
  }
};

DataFile::DataFile(std::string path, Opener open, const DataFileMeta& meta,
                   std::shared_ptr<const Definition> definition, const Schema& written_as,
                   bool remote)
    : path_(std::move(path)),
      open_(std::move(open)),
      remote_(remote),
      rows_(meta.rows),
      definition_(std::move(definition)),
      chunks_(definition_->stored.size()) {
  std::unordered_map<int32_t, Field> old_fields;  // By id.
  for (Field& field : StoredFields(written_as)) old_fields.try_emplace(field.id, std::move(field));
  for (const Field& field : definition_->stored) {
    const auto old = old_fields.find(field.id);
    if (field.type.is_searchable()) vectors_.try_emplace(written_as_.size());
    if (old == old_fields.end()) {
      written_as_.push_back(nullptr);
    } else {
      written_as_.push_back(old->second == field ? &field
                                                 : &changed_fields_.emplace_back(old->second));
    }
  }
  if (definition_->is_append()) return;
  WithErrorContext(path_, [&] {
    min_key_ = SortKey(DecodeRow(definition_->key.types, meta.min_key));
    max_key_ = SortKey(DecodeRow(definition_->key.types, meta.max_key));
  });
}

DataFile::DataFile(std::string path, uint32_t rows, std::shared_ptr<const Definition> definition,
                   bool remote, int64_t first_row_id)
    : path_(std::move(path)),
      open_([]() -> std::shared_ptr<const ByteSource> {
        Fail(Errc::kInvalidArgument, "it is not among the files that are searched");
      }),
      remote_(remote),
      rows_(rows),
      first_row_id_(first_row_id),
      definition_(std::move(definition)),
      written_as_(definition_->stored.size()),
      chunks_(definition_->stored.size()) {}

void DataFile::CheckRows(Context& context) const {
  for (const DataFile* file : StoredFiles()) file->Opened(context);
}

bool DataFile::is_open() const {
  return std::ranges::all_of(StoredFiles(),
                             [](const DataFile* file) { return file->opened_.is_loaded(); });
}

std::shared_ptr<const DataFile::OpenState> DataFile::Opened(Context& context) const {
  return opened_.Get(context.memory(), [&] {
    return WithDataFileErrors(path_, [&] {
      auto open = std::make_shared<OpenState>(OpenState{open_()});
      const uint64_t size = open->source->size();
      const uint64_t tail = std::min(size, kLeastTailBytes + size / kFileBytesPerTailByte);
      open->tail = ReadAhead(open->source, {size - tail, tail});
      open->file = OpenColumnarFile(open->source);
      uint64_t total = 0;
      for (const int64_t rows : open->file->GroupSizes()) {
        open->starts.push_back(total += static_cast<uint32_t>(rows));
      }
      if (total != rows_) {
        Fail(Errc::kCorrupt, "it has {} rows, but the manifest says {}", total, rows_);
      }
      open->columns = written_as_.size();
      return open;
    });
  });
}

std::shared_ptr<const ByteSource> DataFile::Source(Context& context) const {
  return Opened(context)->source;
}

size_t DataFile::FooterBytes(Context& context) const {
  size_t bytes = 0;
  for (const DataFile* file : StoredFiles()) bytes += file->Opened(context)->MemoryBytes();
  return bytes;
}

std::vector<uint32_t> DataFile::GroupStarts(Context& context) const {
  return Opened(context)->starts;
}

FileColumn DataFile::Chunks(Context& context, size_t column) const {
  const auto load = [&] {
    const auto open = Opened(context);
    const Field* stored = written_as_[column];
    if (stored == nullptr) return ColumnChunks::Nulls(definition_->stored[column].type, rows_);
    return std::make_shared<ColumnChunks>(
        WithDataFileErrors(path_, [&] { return open->file->Chunks(stored->name); }),
        [this, column](Context& reader, const ChunkExtent& chunk) {
          return Decode(reader, column, chunk);
        });
  };
  return {chunks_[column].Get(context.memory(), load), 0, rows_};
}

std::vector<uint32_t> DataFile::ChunkStarts(Context& context,
                                            std::span<const size_t> columns) const {
  std::vector<uint32_t> starts = GroupStarts(context);
  for (const size_t column : columns) {
    const FileColumn chunks = Chunks(context, column);
    for (size_t chunk = 0; chunk < chunks.chunks(); ++chunk) starts.push_back(chunks.Begin(chunk));
  }
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  return starts;
}

Column DataFile::Decode(Context& context, size_t column, const ChunkExtent& chunk) const {
  const auto open = Opened(context);
  const Field& wanted = definition_->stored[column];
  const Field& stored = *written_as_[column];
  const int64_t rows = chunk.rows;
  return WithDataFileErrors(path_, [&] {
    // The legacy form is shifted by the writer's time zone, which the file does not record.
    if (path_.ends_with(".orc") && HasInstants(stored.type) &&
        definition_->options.legacy_orc_instants) {
      Fail(Errc::kUnsupported, "column '{}': orc.timestamp-ltz.legacy.type=true is not supported",
           wanted.name);
    }
    const Column raw = open->file->Read(stored.name, chunk);
    return WithErrorContext(fmt::format("column '{}'", wanted.name), [&] {
      if (raw->length() != rows) Fail(Errc::kCorrupt, "{} rows, expected {}", raw->length(), rows);
      return Evolve(raw, stored.type, wanted.type);
    });
  });
}

FileVectors DataFile::Vectors(Context& context, size_t column) const {
  const Field* stored = written_as_[column];
  if (stored == nullptr) return {};
  const VectorSlot& slot = vectors_.at(column);
  auto pages = slot.pages.Get(context.memory(), [&] {
    return WithDataFileErrors(path_, [&]() -> std::shared_ptr<VectorPages> {
      const DataType& wanted = definition_->stored[column].type;
      const auto dim = [](const DataType& type) { return type.is_float_vector() ? type.size : 0; };
      if (!stored->type.is_searchable() || dim(stored->type) != dim(wanted)) {
        Fail(Errc::kUnsupported, "column '{}': reading {} as {} is not supported", stored->name,
             stored->type.ToString(), wanted.ToString());
      }
      auto opened = Opened(context)->file->OpenVectors(stored->name, dim(wanted));
      opened->KeepHistoryIn(slot.history);
      return opened;
    });
  });
  return {std::move(pages), 0, rows_};
}

void DataFile::ForEachChunk(Context& context, std::span<const size_t> columns,
                            const std::function<void(const Columns&)>& visit) const {
  const std::vector<uint32_t> starts = ChunkStarts(context, columns);
  const size_t chunks = starts.size() - 1;
  const size_t step = remote_ ? kChunksAtOnce : 1;
  for (size_t first = 0; first < chunks; first += step) {
    context.Check();
    std::vector<Columns> batches(std::min(step, chunks - first), Columns(written_as_.size()));
    ParallelIo(remote_, batches.size() * columns.size(), [&](size_t i) {
      const size_t column = columns[i % columns.size()];
      const size_t chunk = first + i / columns.size();
      batches[chunk - first][column] =
          Chunks(context, column).Read(context, starts[chunk], starts[chunk + 1], Reuse::kNo);
    });
    std::ranges::for_each(batches, visit);
  }
}

std::shared_ptr<const Keys> DataFile::ReadKeys(Context& context) const {
  return keys_.Get(context.memory(), [&] {
    auto keys = std::make_shared<Keys>();
    ForEachChunk(context, definition_->key.indexes, [&](const Columns& batch) {
      WithErrorContext(path_, [&] { keys->Append(batch, definition_->key.indexes); });
    });
    return keys;
  });
}

std::shared_ptr<const ValueHashes> DataFile::HashValues(Context& context, size_t column) const {
  return hashes_[column]->Get(context.memory(), [&] {
    auto hashes = std::make_shared<ValueHashes>();
    std::unordered_set<uint64_t> distinct;
    ForEachChunk(context, {&column, 1}, [&](const Columns& batch) {
      const ColumnView values(*batch[column]);
      for (int64_t row = 0; row < batch[column]->length(); ++row) {
        hashes->by_row.push_back(HashDatum(values[row]));
        if (distinct.size() <= ValueHashes::kMostCounted) distinct.insert(hashes->by_row.back());
      }
    });
    hashes->by_row.shrink_to_fit();  // MemoryBytes counts size, not capacity.
    if (distinct.size() > ValueHashes::kMostCounted) return hashes;
    hashes->distinct.assign(distinct.begin(), distinct.end());
    std::ranges::sort(hashes->distinct);
    hashes->rows_by_distinct.emplace(hashes->by_row.size(), distinct.size(), [&](size_t row) {
      return std::ranges::lower_bound(hashes->distinct, hashes->by_row[row]) -
             hashes->distinct.begin();
    });
    return hashes;
  });
}

std::shared_ptr<const RowStamps> DataFile::ReadStamps(Context& context) const {
  return stamps_.Get(context.memory(), [&] {
    auto stamps = std::make_shared<RowStamps>();
    const std::array columns = {definition_->sequence_column(), definition_->kind_column()};
    ForEachChunk(context, columns, [&](const Columns& batch) {
      const auto& sequences = static_cast<const arrow::Int64Array&>(*batch[columns[0]]);
      const auto& kinds = static_cast<const arrow::Int8Array&>(*batch[columns[1]]);
      for (int64_t i = 0; i < kinds.length(); ++i) {
        const int8_t kind = kinds.Value(i);
        if (kind < 0 || kind > 3) Fail(Errc::kCorrupt, "{}: _VALUE_KIND is {}", path_, kind);
        stamps->kinds.push_back(static_cast<RowKind>(kind));
        stamps->sequences.push_back(sequences.Value(i));
      }
    });
    stamps->sequences.shrink_to_fit();  // MemoryBytes counts size, not capacity.
    return stamps;
  });
}

}  // namespace lakevec
