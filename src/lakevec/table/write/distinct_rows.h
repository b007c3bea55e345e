// Counts the stored rows that a write finds by key, once each, however often they are found.
#pragma once

#include <map>
#include <string>

#include "lakevec/table/read/scan.h"

namespace lakevec {

class DistinctRows {
 public:
  // Returns how many of them are new.
  int64_t Add(const FoundRows& found) {
    int64_t added = 0;
    for (const RowRef row : found.rows) {
      const auto& file = found.parts[row.source].file;
      Bitmap& seen = seen_.try_emplace(file->path(), file->rows()).first->second;
      added += seen.Test(row.position) ? 0 : 1;
      seen.Set(row.position);
    }
    return added;
  }
  bool Has(const Part& part, uint32_t position) const {
    const auto found = seen_.find(part.file->path());
    return found != seen_.end() && found->second.Test(position);
  }

 private:
  std::map<std::string, Bitmap> seen_;  // By path.
};

}  // namespace lakevec
