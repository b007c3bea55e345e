// How the files of a table with data evolution line up.
//
// Rows have table-wide ids, and each file covers a range of them. An update writes a new file with
// only the changed columns, over the same range as the files before it. So *ordinary* files form
// groups of equal ranges, in which the newest file that has a column supplies it. VECTOR columns
// may instead lie in *vector files*, each of which covers a part of a group. A *slice* is a range
// of ids over which every column comes from one file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/format/manifest.h"

namespace lakevec {

struct RowIdSlice {
  int64_t first_id = 0;
  uint32_t rows = 0;
  // The oldest ordinary file of the group. The group's deletion vector is stored under its name.
  uint32_t anchor = 0;
  // For each column, the file that supplies it. Empty if none has it, so that it is null.
  std::vector<std::optional<uint32_t>> suppliers;

  bool operator==(const RowIdSlice&) const = default;
};

struct EvolvedFile {
  const DataFileMeta* meta;
  std::vector<size_t> columns;  // The positions, in the current schema, of those that it has.
};

// Returns the slices of one partition, by ascending id. Their numbers are indexes into `files`.
// `width` is the number of columns. Throws kCorrupt if the files do not line up.
std::vector<RowIdSlice> SliceByRowId(std::span<const EvolvedFile> files, size_t width);

}  // namespace lakevec
