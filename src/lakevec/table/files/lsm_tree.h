// The rows of one bucket as a read or a compaction sees them: its data files, each with the rows
// that are hidden, grouped into sorted runs.
#pragma once

#include <vector>

#include "lakevec/table/files/key_merge.h"

namespace lakevec {

struct LsmTree {
  std::vector<Part> parts;
  std::vector<SortedRun> runs;  // Ranges of `parts`, oldest first.
  size_t own_bytes = 0;         // The size of the parts that exist only in memory.

  size_t live_rows(const SortedRun& run) const {
    size_t rows = 0;
    for (uint32_t i = run.begin; i < run.end; ++i) rows += parts[i].live_rows();
    return rows;
  }

  size_t live_rows() const {
    size_t rows = 0;
    for (const Part& part : parts) rows += part.live_rows();
    return rows;
  }

  size_t MemoryBytes() const {
    size_t bytes = own_bytes;
    for (const Part& part : parts) {
      bytes += sizeof(Part) + (part.hidden ? part.hidden->MemoryBytes() : 0);
    }
    return bytes;
  }
};

}  // namespace lakevec
