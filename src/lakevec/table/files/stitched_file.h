// Rows whose columns lie in several data files, or in only a part of one, read as if they were one
// file. Tables with data evolution need this. Nothing is copied, and the files' caches are shared.
#pragma once

#include "lakevec/table/files/data_file.h"

namespace lakevec {

class StitchedFile final : public DataFile {
 public:
  // A column's values are the rows of `file` from `first` on, or are null if `file` is.
  struct ColumnSource {
    std::shared_ptr<const DataFile> file;
    uint32_t first = 0;
  };

  // It takes its name from `named`, in which its rows begin at `first`. `columns` has an element
  // for each stored column.
  StitchedFile(const DataFile& named, uint32_t first, uint32_t rows, int64_t first_row_id,
               std::vector<ColumnSource> columns);

  std::vector<const DataFile*> StoredFiles() const override;
  // A row group ends wherever one of any source does.
  std::vector<uint32_t> GroupStarts(Context& context) const override;
  FileColumn Chunks(Context& context, size_t column) const override;
  FileVectors Vectors(Context& context, size_t column) const override;

 private:
  std::vector<ColumnSource> columns_;
};

// Returns `rows` rows of `file`, from `first` on. If those are all of them, that is `file` itself.
std::shared_ptr<const DataFile> SliceFile(const std::shared_ptr<const DataFile>& file,
                                          uint32_t first, uint32_t rows);

}  // namespace lakevec
