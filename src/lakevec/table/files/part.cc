#include "lakevec/table/files/part.h"

#include <functional>
#include <set>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/columns/arrow_types.h"

namespace lakevec {
namespace {

// Rows addressed by chunk and offset in the chunk, instead of by file and position.
struct ChunkRows {
  std::vector<RowRef> chunks;  // A part, and the number of a chunk in it.
  std::vector<RowRef> rows;    // The source is an index into `chunks`.
};

ChunkRows LocateInChunks(Context& context, std::span<const Part> parts,
                         std::span<const RowRef> rows) {
  struct PartChunks {
    std::vector<uint32_t> starts;
    std::vector<uint32_t> result_indexes;  // Each chunk's index in ChunkRows::chunks, or kNull.
  };
  std::vector<PartChunks> by_part(parts.size());
  ChunkRows located;
  located.rows.reserve(rows.size());
  for (const RowRef row : rows) {
    PartChunks& part = by_part[row.source];
    if (part.starts.empty()) {
      part.starts = parts[row.source].file->ChunkStarts(context);
      part.result_indexes.resize(part.starts.size(), RowRef::kNull);
    }
    const uint32_t chunk =
        std::ranges::upper_bound(part.starts, row.position) - part.starts.begin() - 1;
    if (part.result_indexes[chunk] == RowRef::kNull) {
      part.result_indexes[chunk] = located.chunks.size();
      located.chunks.push_back({row.source, chunk});
    }
    located.rows.push_back({part.result_indexes[chunk], row.position - part.starts[chunk]});
  }
  return located;
}

}  // namespace

Part AllHidden(std::shared_ptr<const DataFile> file) {
  auto hidden = std::make_shared<Bitmap>(file->rows());
  hidden->SetRange(0, file->rows());
  return {std::move(file), std::move(hidden)};
}

std::shared_ptr<const Bitmap> SliceHidden(const std::shared_ptr<const Bitmap>& hidden,
                                          uint32_t first, uint32_t rows) {
  if (!hidden || hidden->size() == rows) return hidden;
  auto slice = std::make_shared<const Bitmap>(hidden->Slice(first, rows));
  return slice->count() > 0 ? slice : nullptr;
}

void LoadVectors(Context& context, std::span<const Part> parts, size_t column,
                 std::span<const RowRef> rows) {
  if (!AnyRemote(parts)) return;
  std::vector<std::vector<uint32_t>> positions(parts.size());
  std::vector<uint32_t> sources;
  for (const RowRef row : rows) {
    if (positions[row.source].empty()) sources.push_back(row.source);
    positions[row.source].push_back(row.position);
  }
  std::erase_if(sources, [&](uint32_t source) {
    const DataFile& file = *parts[source].file;
    std::ranges::sort(positions[source]);
    const auto pages = file.is_open() ? file.Vectors(context, column) : FileVectors();
    return pages && pages.Has(positions[source]);
  });
  ParallelIo(true, sources.size(), [&](size_t i) {
    const std::vector<uint32_t>& own = positions[sources[i]];
    if (const auto pages = parts[sources[i]].file->Vectors(context, column)) {
      const auto next = [&](uint32_t row) {
        const auto found = std::ranges::lower_bound(own, row);
        return found == own.end() ? RowRef::kNull : *found;
      };
      pages.Load(context, 0, next, context.memory().lookahead() / rows.size() * own.size());
    }
  });
}

uint32_t LoadVectorsFrom(Context& context, const Part& part, size_t column, uint32_t first) {
  const auto pages = part.live_rows() > 0 ? part.file->Vectors(context, column) : FileVectors();
  if (!pages) return part.file->rows();
  return pages.Load(
      context, first, [&](uint32_t row) { return part.NextLive(row); },
      context.memory().lookahead());
}

void ReleaseLargeFiles(Context& context, std::span<const Part> parts) {
  std::set<std::shared_ptr<const ByteSource>> sources;
  uint64_t bytes = 0;
  for (const Part& part : parts) {
    for (const DataFile* file : part.file->StoredFiles()) {
      if (!file->is_open()) continue;
      const auto [source, is_new] = sources.insert(file->Source(context));
      if (is_new) bytes += (*source)->size();
    }
  }
  if (bytes <= context.memory().ShareFor(share::kMappedFiles)) return;
  for (const auto& source : sources) source->ReleasePages({0, source->size()});
}

Columns TakeRows(Context& context, const Definition& definition, std::span<const Part> parts,
                 std::span<const RowRef> rows, std::span<const size_t> columns, Reuse reuse) {
  const ChunkRows located = LocateInChunks(context, parts, rows);
  const auto read = [&](size_t column, RowRef chunk) {
    return parts[chunk.source].file->ReadChunk(context, column, chunk.position, reuse);
  };
  // Remote chunks are requested concurrently. Local chunks are read one column at a time, to hold
  // less memory.
  std::vector<Columns> chunks(columns.size(), Columns(located.chunks.size()));
  std::vector<std::function<void()>> waits;
  for (size_t c = 0; c < columns.size() && AnyRemote(parts); ++c) {
    if (definition.stored[columns[c]].type.is_float_vector()) {
      waits.emplace_back([&, c] { LoadVectors(context, parts, columns[c], rows); });
      continue;
    }
    for (size_t i = 0; i < located.chunks.size(); ++i) {
      const RowRef chunk = located.chunks[i];
      if (parts[chunk.source].file->HasChunk(context, columns[c], chunk.position)) continue;
      waits.emplace_back([&, c, i, chunk] { chunks[c][i] = read(columns[c], chunk); });
    }
  }
  ParallelIo(true, waits.size(), [&](size_t i) { waits[i](); });

  Columns taken;
  for (size_t c = 0; c < columns.size(); ++c) {
    context.Check();
    const DataType& type = definition.stored[columns[c]].type;
    if (type.is_float_vector()) {
      VectorLocator locate(context, parts, columns[c], type.size);
      std::vector<RawVector> addresses(rows.size());
      std::ranges::transform(rows, addresses.begin(), std::ref(locate));
      ReadMeter::Count(rows.size(), rows.size() * type.size * sizeof(float));
      taken.push_back(GatherVectors(addresses, type.size));
      continue;
    }
    Columns own = std::move(chunks[c]);
    for (size_t i = 0; i < own.size(); ++i) {
      if (!own[i]) own[i] = read(columns[c], located.chunks[i]);
    }
    taken.push_back(Gather(ToArrowType(type), own, located.rows));
  }
  return taken;
}

}  // namespace lakevec
