// Counts the stored rows that a write finds by key, once each, however often they are found.
#pragma once

#include <map>
#include <string>

#include "lakevec/table/read/scan.h"

namespace lakevec {

class DistinctRows {
 public:
  // Returns those of them that are new.
  std::vector<RowRef> Add(const FoundRows& found) {
    std::vector<RowRef> added;
    for (const RowRef row : found.rows) {
      const auto& file = found.parts[row.source].file;
      Bitmap& seen = seen_.try_emplace(file->path(), file->rows()).first->second;
      if (!seen.Test(row.position)) added.push_back(row);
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
