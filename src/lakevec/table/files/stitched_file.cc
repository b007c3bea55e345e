#include "lakevec/table/files/stitched_file.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include <algorithm>
#include <map>
#include <set>

#include "lakevec/columns/arrow_types.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {

// The rows are cut at every chunk boundary of every source file, so that each chunk lies within one
// chunk of each source.
struct StitchedFile::Chunks {
  std::vector<uint32_t> starts;
  std::map<const DataFile*, std::vector<uint32_t>> source_starts;

  // The number of the source's chunk that holds `chunk`.
  size_t Containing(const ColumnSource& source, size_t chunk) const {
    const std::vector<uint32_t>& own = source_starts.at(source.file.get());
    return std::ranges::upper_bound(own, source.first + starts[chunk]) - own.begin() - 1;
  }

  size_t MemoryBytes() const { return 2 * starts.size() * sizeof(uint32_t); }
};

StitchedFile::StitchedFile(const DataFile& named, uint32_t first, uint32_t rows,
                           int64_t first_row_id, std::vector<ColumnSource> columns)
    : DataFile(first == 0 ? named.path() : fmt::format("{} from row {}", named.path(), first), rows,
               named.definition(), named.remote(), first_row_id),
      columns_(std::move(columns)) {}

std::vector<const DataFile*> StitchedFile::StoredFiles() const {
  std::vector<const DataFile*> files;
  for (const ColumnSource& source : columns_) {
    if (!source.file) continue;
    for (const DataFile* file : source.file->StoredFiles()) {
      if (std::ranges::count(files, file) == 0) files.push_back(file);
    }
  }
  return files;
}

std::shared_ptr<const StitchedFile::Chunks> StitchedFile::LoadChunks(Context& context) const {
  return chunks_.Get(context.memory(), [&] {
    auto chunks = std::make_shared<Chunks>();
    std::set<uint32_t> starts = {0, rows()};
    for (const auto& [file, first] : columns_) {
      if (!file || chunks->source_starts.contains(file.get())) continue;
      for (const uint32_t start : chunks->source_starts[file.get()] = file->ChunkStarts(context)) {
        if (start > first && start - first < rows()) starts.insert(start - first);
      }
    }
    chunks->starts.assign(starts.begin(), starts.end());
    return chunks;
  });
}

std::vector<uint32_t> StitchedFile::ChunkStarts(Context& context) const {
  return LoadChunks(context)->starts;
}

bool StitchedFile::HasChunk(Context& context, size_t column, size_t chunk) const {
  const ColumnSource& source = columns_[column];
  return !source.file ||
         source.file->HasChunk(context, column, LoadChunks(context)->Containing(source, chunk));
}

Column StitchedFile::ReadChunk(Context& context, size_t column, size_t chunk, Reuse reuse) const {
  const Field& field = definition()->stored[column];
  if (field.type.is_blob()) {
    Fail(Errc::kUnsupported, "column '{}' is a BLOB, which lakevec cannot read; name the others",
         field.name);
  }
  const auto chunks = LoadChunks(context);
  const uint32_t count = chunks->starts[chunk + 1] - chunks->starts[chunk];
  const ColumnSource& source = columns_[column];
  if (!source.file) return Unwrap(arrow::MakeArrayOfNull(ToArrowType(field.type), count));

  const size_t containing = chunks->Containing(source, chunk);
  const std::vector<uint32_t>& starts = chunks->source_starts.at(source.file.get());
  if (starts[containing + 1] - starts[containing] == count) {
    return source.file->ReadChunk(context, column, containing, reuse);
  }
  // The source's chunk is cached whatever `reuse` says, since neighbouring chunks need the rest of
  // it.
  return source.file->ReadChunk(context, column, containing, Reuse::kLikely)
      ->Slice(source.first + chunks->starts[chunk] - starts[containing], count);
}

FileVectors StitchedFile::Vectors(Context& context, size_t column) const {
  const auto& [file, first] = columns_[column];
  return file ? file->Vectors(context, column).Slice(first, rows()) : FileVectors();
}

std::shared_ptr<const DataFile> SliceFile(const std::shared_ptr<const DataFile>& file,
                                          uint32_t first, uint32_t rows) {
  if (rows == file->rows()) return file;
  std::vector<StitchedFile::ColumnSource> columns(file->definition()->stored.size(), {file, first});
  return std::make_shared<StitchedFile>(*file, first, rows, file->first_row_id() + first,
                                        std::move(columns));
}

}  // namespace lakevec
