#include "lakevec/table/data_file.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>

#include <algorithm>

#include "lakevec/base/read_meter.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/arrow_types.h"
#include "lakevec/table/columnar_file.h"
#include "lakevec/table/evolve.h"

namespace lakevec {
namespace {

struct Chunk {
  Column column;

  size_t MemoryBytes() const { return lakevec::MemoryBytes(column); }
};

// Any failure in `body` is about the file at `path`.
template <typename Body>
auto Reading(const std::string& path, Body body) {
  return Naming(path, [&] { return CatchForeign(path, Errc::kCorrupt, body); });
}

bool HasInstants(const DataType& type) {
  return type.kind == TypeKind::kZonedTimestamp ||
         std::ranges::any_of(type.children, HasInstants, &Field::type);
}

// Rows of files, as rows of those files' chunks.
struct ChunkRows {
  std::vector<RowRef> chunks;  // A part, and the number of a chunk in it.
  std::vector<RowRef> rows;    // The source is an index into `chunks`.
};

ChunkRows LocateInChunks(Context& context, std::span<const Part> parts,
                         std::span<const RowRef> rows) {
  struct Layout {
    std::vector<uint32_t> starts;
    std::vector<uint32_t> places;  // Of each chunk in the result.
  };
  std::vector<Layout> layouts(parts.size());
  ChunkRows located;
  located.rows.reserve(rows.size());
  for (const RowRef row : rows) {
    Layout& layout = layouts[row.source];
    if (layout.starts.empty()) {
      layout.starts = parts[row.source].file->ChunkStarts(context);
      layout.places.resize(layout.starts.size(), RowRef::kNull);
    }
    const uint32_t chunk =
        std::ranges::upper_bound(layout.starts, row.position) - layout.starts.begin() - 1;
    if (layout.places[chunk] == RowRef::kNull) {
      layout.places[chunk] = located.chunks.size();
      located.chunks.push_back({row.source, chunk});
    }
    located.rows.push_back({layout.places[chunk], row.position - layout.starts[chunk]});
  }
  return located;
}

}  // namespace

struct DataFile::Open {
  std::unique_ptr<ColumnarFile> file;
  std::vector<uint32_t> starts = {0};
  std::vector<Cached<Chunk>> chunks;  // [chunk][column]

  // The footer's share is a guess.
  size_t MemoryBytes() const { return chunks.size() * (sizeof(Cached<Chunk>) + 512); }
};

DataFile::DataFile(std::string path, Opener open, const DataFileMeta& meta,
                   std::shared_ptr<const Definition> definition, const Schema& written_as)
    : path_(std::move(path)),
      open_(std::move(open)),
      rows_(meta.rows),
      definition_(std::move(definition)),
      vectors_(definition_->width()) {
  const std::vector<Field> old_fields = StoredFields(written_as);
  for (const Field& field : definition_->stored) {
    const auto old = std::ranges::find(old_fields, field.id, &Field::id);
    written_as_.push_back(old == old_fields.end() ? std::nullopt : std::optional(*old));
  }
  Naming(path_, [&] {
    min_key_ = SortKey(DecodeRow(definition_->key.types, meta.min_key));
    max_key_ = SortKey(DecodeRow(definition_->key.types, meta.max_key));
  });
}

std::shared_ptr<const DataFile::Open> DataFile::Opened(Context& context) const {
  return opened_.Get(context.memory(), [&] {
    return Reading(path_, [&] {
      auto open = std::make_shared<Open>(Open{OpenColumnarFile(open_())});
      uint64_t total = 0;
      for (const int64_t size : open->file->ChunkSizes()) {
        open->starts.push_back(total += static_cast<uint32_t>(size));
      }
      if (total != rows_) {
        Fail(Errc::kCorrupt, "it has {} rows, but the manifest says {}", total, rows_);
      }
      open->chunks = std::vector<Cached<Chunk>>((open->starts.size() - 1) * written_as_.size());
      return open;
    });
  });
}

std::vector<uint32_t> DataFile::ChunkStarts(Context& context) const {
  return Opened(context)->starts;
}

Column DataFile::Decode(const Open& open, size_t column, size_t chunk) const {
  const Field& wanted = definition_->stored[column];
  const std::optional<Field>& stored = written_as_[column];
  const int64_t rows = open.starts[chunk + 1] - open.starts[chunk];
  if (!stored) return Unwrap(arrow::MakeArrayOfNull(ToArrowType(wanted.type), rows));
  return Reading(path_, [&] {
    // The legacy form is shifted by the writer's time zone, which the file does not record.
    if (path_.ends_with(".orc") && HasInstants(stored->type) &&
        definition_->options.Flag("orc.timestamp-ltz.legacy.type", true)) {
      Fail(Errc::kUnsupported, "column '{}': orc.timestamp-ltz.legacy.type=true is not supported",
           wanted.name);
    }
    const Column raw = open.file->Read(stored->name, chunk);
    return Naming(fmt::format("column '{}'", wanted.name), [&] {
      if (raw->length() != rows) Fail(Errc::kCorrupt, "{} rows, expected {}", raw->length(), rows);
      return Evolve(raw, stored->type, wanted.type);
    });
  });
}

Column DataFile::ReadChunk(Context& context, size_t column, size_t chunk, Reuse reuse) const {
  const auto open = Opened(context);
  if (reuse == Reuse::kNo) return Decode(*open, column, chunk);
  const auto load = [&] { return std::make_shared<Chunk>(Chunk{Decode(*open, column, chunk)}); };
  return open->chunks[chunk * written_as_.size() + column].Get(context.memory(), load)->column;
}

std::shared_ptr<const VectorPages> DataFile::Vectors(Context& context, size_t column) const {
  const std::optional<Field>& stored = written_as_[column];
  if (!stored) return nullptr;
  return vectors_[column].Get(context.memory(), [&] {
    return Reading(path_, [&]() -> std::shared_ptr<VectorPages> {
      const DataType& wanted = definition_->stored[column].type;
      if (!stored->type.is_float_vector() || stored->type.size != wanted.size) {
        Fail(Errc::kUnsupported, "column '{}': reading {} as {} is not supported", stored->name,
             stored->type.ToString(), wanted.ToString());
      }
      return Opened(context)->file->OpenVectors(stored->name, wanted.size);
    });
  });
}

std::shared_ptr<const Keys> DataFile::ReadKeys(Context& context) const {
  return keys_.Get(context.memory(), [&] {
    const auto open = Opened(context);
    auto keys = std::make_shared<Keys>();
    Columns batch(written_as_.size());
    for (size_t chunk = 0; chunk + 1 < open->starts.size(); ++chunk) {
      for (const size_t column : definition_->key.indexes) {
        batch[column] = Decode(*open, column, chunk);
      }
      Naming(path_, [&] { keys->Append(batch, definition_->key.indexes); });
    }
    return keys;
  });
}

std::shared_ptr<const RowStamps> DataFile::ReadStamps(Context& context) const {
  return stamps_.Get(context.memory(), [&] {
    const auto open = Opened(context);
    auto stamps = std::make_shared<RowStamps>();
    for (size_t chunk = 0; chunk + 1 < open->starts.size(); ++chunk) {
      const Column sequences = Decode(*open, definition_->sequence_column(), chunk);
      const Column kinds = Decode(*open, definition_->kind_column(), chunk);
      for (int64_t i = 0; i < kinds->length(); ++i) {
        const int8_t kind = static_cast<const arrow::Int8Array&>(*kinds).Value(i);
        if (kind < 0 || kind > 3) Fail(Errc::kCorrupt, "{}: _VALUE_KIND is {}", path_, kind);
        stamps->kinds.push_back(static_cast<RowKind>(kind));
        stamps->sequences.push_back(static_cast<const arrow::Int64Array&>(*sequences).Value(i));
      }
    }
    return stamps;
  });
}

Columns TakeRows(Context& context, const Definition& definition, std::span<const Part> parts,
                 std::span<const RowRef> rows, std::span<const size_t> columns, Reuse reuse) {
  const ChunkRows located = LocateInChunks(context, parts, rows);
  Columns taken;
  for (const size_t column : columns) {
    context.Check();
    const DataType& type = definition.stored[column].type;
    if (type.is_float_vector()) {
      VectorLocator locate(context, parts, column);
      std::vector<RawVector> addresses(rows.size());
      std::ranges::transform(rows, addresses.begin(), std::ref(locate));
      ReadMeter::Count(rows.size(), rows.size() * type.size * sizeof(float));
      taken.push_back(GatherVectors(addresses, type.size));
      continue;
    }
    Columns chunks;
    for (const RowRef chunk : located.chunks) {
      chunks.push_back(parts[chunk.source].file->ReadChunk(context, column, chunk.position, reuse));
    }
    taken.push_back(Gather(ToArrowType(type), chunks, located.rows));
  }
  return taken;
}

}  // namespace lakevec
