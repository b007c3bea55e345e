#include "lakevec/table/files/stitched_file.h"

#include <algorithm>
#include <set>

namespace lakevec {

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

std::vector<uint32_t> StitchedFile::GroupStarts(Context& context) const {
  std::set<uint32_t> starts = {0, rows()};
  std::set<const DataFile*> seen;
  for (const auto& [file, first] : columns_) {
    if (!file || !seen.insert(file.get()).second) continue;
    for (const uint32_t start : file->GroupStarts(context)) {
      if (start > first && start - first < rows()) starts.insert(start - first);
    }
  }
  return {starts.begin(), starts.end()};
}

FileColumn StitchedFile::Chunks(Context& context, size_t column) const {
  const Field& field = definition()->stored[column];
  if (field.type.is_blob()) {
    Fail(Errc::kUnsupported, "column '{}' is a BLOB, which lakevec cannot read; name the others",
         field.name);
  }
  const auto& [file, first] = columns_[column];
  if (!file) return {ColumnChunks::Nulls(field.type, rows()), 0, rows()};
  return file->Chunks(context, column).Slice(first, rows());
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
