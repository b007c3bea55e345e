// Indexes a text column of data files: for a side index's segments, or in memory for the files that
// no segment covers. Every stored row is indexed, since any may be live in some snapshot.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/table/files/data_file.h"
#include "lakevec/text/text_index.h"
#include "lakevec/text/text_index_builder.h"

namespace lakevec {

// Consecutive rows of one of several files.
struct FileRows {
  size_t file;
  uint32_t first;
  uint32_t count;
};

// The memory at which a build ends its index, and begins another.
size_t TextBuildBudget(Context& context);

// Gives the files' rows to builders, in order, and calls `write` for each with the rows that it
// has.
void IndexText(Context& context, std::span<const DataFile* const> files, size_t column,
               const std::string& language,
               const std::function<void(TextIndexBuilder&, std::span<const FileRows>)>& write);

// The temporary indexes of one file's rows, in the order of those.
struct FileText {
  std::vector<std::shared_ptr<const TextIndex>> indexes;
  size_t held_bytes = 0;  // Those of their bytes that are not in a temporary file.

  // They are built on first use, and stay in the file's cache.
  static std::shared_ptr<const FileText> Of(Context& context, const DataFile& file, size_t column,
                                            const std::string& language);
  size_t MemoryBytes() const;
};

}  // namespace lakevec
