#include "lakevec/table/files/part.h"

#include <arrow/array/array_base.h>

#include <functional>
#include <set>

#include "lakevec/base/memory_charge.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/columns/arrow_types.h"

namespace lakevec {
namespace {

// Rows, with only the files that they lie in.
struct FileRowRefs {
  std::vector<const DataFile*> files;
  std::vector<RowRef> rows;  // The source is an index into `files`.
};

FileRowRefs NumberFiles(std::span<const Part> parts, std::span<const RowRef> rows) {
  FileRowRefs numbered{{}, {rows.begin(), rows.end()}};
  numbered.files.reserve(std::min(parts.size(), rows.size()));
  std::vector<uint32_t> numbers(parts.size(), RowRef::kNull);
  for (RowRef& row : numbered.rows) {
    if (numbers[row.source] == RowRef::kNull) {
      numbers[row.source] = numbered.files.size();
      numbered.files.push_back(parts[row.source].file.get());
    }
    row.source = numbers[row.source];
  }
  return numbered;
}

// Takes one column's values of some rows from the chunks that hold them.
class ColumnTaker {
 public:
  ColumnTaker(Context& context, const FileRowRefs& wanted, size_t column, Reuse reuse)
      : context_(context), reuse_(reuse), rows_(wanted.rows) {
    files_.reserve(wanted.files.size());
    size_t all_chunks = 0;
    for (const DataFile* file : wanted.files) {
      files_.push_back({file->Chunks(context, column), all_chunks});
      all_chunks += files_.back().column.chunks();
    }
    Locate(all_chunks);
  }

  // Adds a task for each chunk that is not cached. They may run concurrently, before Take.
  void AddReads(std::vector<std::function<void()>>& reads) {
    for (size_t i = 0; i < chunks_.size(); ++i) {
      if (files_[chunks_[i].source].column.IsCached(chunks_[i].position)) continue;
      reads.emplace_back([this, i] { Read(i); });
    }
  }

  Column Take(const DataType& type) && {
    for (size_t i = 0; i < chunks_.size(); ++i) {
      if (!values_[i]) Read(i);
    }
    for (size_t i = 0; rows_by_chunk_ && i < chunks_.size(); ++i) {
      uint32_t position = 0;
      for (const uint32_t row : (*rows_by_chunk_)[i]) rows_[row].position = position++;
    }
    return Gather(ToArrowType(type), std::exchange(values_, {}), rows_);
  }

 private:
  struct File {
    FileColumn column;
    size_t first_chunk;  // When the chunks of all files are numbered in one sequence.
    // The chunk that held the file's previous row: its rows, and its index in `chunks_`.
    uint32_t begin = 0;
    uint32_t end = 0;
    uint32_t index = 0;
  };

  void Locate(size_t all_chunks) {
    std::vector<uint32_t> indexes(all_chunks, RowRef::kNull);
    chunks_.reserve(std::min(all_chunks, rows_.size()));
    size_t chunk_bytes = 0;
    size_t chunk_rows = 0;
    for (RowRef& row : rows_) {
      File& file = files_[row.source];
      if (row.position < file.begin || row.position >= file.end) {
        const auto chunk = static_cast<uint32_t>(file.column.ChunkOf(row.position));
        uint32_t& index = indexes[file.first_chunk + chunk];
        if (index == RowRef::kNull) {
          index = chunks_.size();
          chunks_.push_back({row.source, chunk});
          chunk_bytes += file.column.Extent(chunk).bytes;
          chunk_rows += file.column.Extent(chunk).rows;
        }
        file.begin = file.column.Begin(chunk);
        file.end = file.column.End(chunk);
        file.index = index;
      }
      row = {file.index, row.position - file.begin};
    }
    values_.resize(chunks_.size());
    if (chunk_bytes > context_.memory().lookahead() && chunk_rows > 2 * rows_.size()) {
      rows_by_chunk_.emplace(rows_.size(), chunks_.size(),
                             [&](size_t row) { return rows_[row].source; });
    }
  }

  void Read(size_t i) {
    const FileColumn& column = files_[chunks_[i].source].column;
    const size_t chunk = chunks_[i].position;
    values_[i] = column.Read(context_, column.Begin(chunk), column.End(chunk), reuse_);
    if (!rows_by_chunk_) return;
    context_.Check();
    std::vector<RowRef> own;
    for (const uint32_t row : (*rows_by_chunk_)[i]) own.push_back({0, rows_[row].position});
    values_[i] = Gather(values_[i]->type(), {&values_[i], 1}, own);
  }

  Context& context_;
  Reuse reuse_;
  std::vector<File> files_;
  std::vector<RowRef> chunks_;  // The chunks needed: an index into `files_`, and a chunk's number.
  std::vector<RowRef> rows_;    // An index into `chunks_`, and a position in that chunk.
  Columns values_;              // By index into `chunks_`. Null until it is read.
  // Set if the chunks are too large to hold together. Each is then cut down to its wanted rows as
  // soon as it is read.
  std::optional<Grouping> rows_by_chunk_;
};

// Whether reading `columns` of `files` a column at a time would parse their footers again and
// again.
bool FootersOverflow(Context& context, std::span<const DataFile* const> files, size_t columns) {
  constexpr size_t kFewColumns = 16;
  if (columns <= kFewColumns || files.size() <= 1) return false;
  // Charges shrink the cache, and so the footers that it can hold.
  const size_t usual = context.memory().ShareFor(share::kOpenFooters);
  const size_t most = usual - std::min(MemoryCharge::total(), usual - usual / 4);
  size_t bytes = 0;
  return std::ranges::any_of(
      files, [&](const DataFile* file) { return (bytes += file->FooterBytes(context)) > most; });
}

Columns TakeFileByFile(Context& context, const Definition& definition, std::span<const Part> parts,
                       std::span<const RowRef> rows, std::span<const size_t> columns, Reuse reuse) {
  const Grouping by_part(rows.size(), parts.size(), [&](size_t row) { return rows[row].source; });
  std::vector<Columns> pieces(columns.size());  // [column][file]
  std::vector<RowRef> places(rows.size());
  for (size_t part = 0; part < parts.size(); ++part) {
    std::vector<RowRef> own;
    for (const uint32_t row : by_part[part]) {
      places[row] = {static_cast<uint32_t>(pieces[0].size()), static_cast<uint32_t>(own.size())};
      own.push_back({0, rows[row].position});
    }
    if (own.empty()) continue;
    const Columns piece =
        TakeRows(context, definition, parts.subspan(part, 1), own, columns, reuse);
    for (size_t c = 0; c < columns.size(); ++c) pieces[c].push_back(piece[c]);
  }
  Columns taken;
  for (Columns& sources : pieces) {
    taken.push_back(Gather(sources[0]->type(), sources, places));
    sources.clear();
  }
  return taken;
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
  const FileRowRefs wanted = NumberFiles(parts, rows);
  if (FootersOverflow(context, wanted.files, columns.size())) {
    return TakeFileByFile(context, definition, parts, rows, columns, reuse);
  }
  // Remote chunks are requested concurrently. Local chunks are read one column at a time, to hold
  // less memory.
  std::vector<std::optional<ColumnTaker>> remote(AnyRemote(parts) ? columns.size() : 0);
  std::vector<std::function<void()>> waits;
  for (size_t c = 0; c < remote.size(); ++c) {
    if (definition.stored[columns[c]].type.is_float_vector()) {
      waits.emplace_back([&, c] { LoadVectors(context, parts, columns[c], rows); });
    } else {
      remote[c].emplace(context, wanted, columns[c], reuse).AddReads(waits);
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
    } else if (remote.empty()) {
      taken.push_back(ColumnTaker(context, wanted, columns[c], reuse).Take(type));
    } else {
      taken.push_back(std::move(remote[c]).value().Take(type));
    }
  }
  return taken;
}

}  // namespace lakevec
