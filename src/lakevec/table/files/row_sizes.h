// Estimates what stored rows take in memory once they are decoded, so that batches of them can be
// sized by bytes. A row counts as the average of its chunk in each column.
#pragma once

#include <span>
#include <vector>

#include "lakevec/table/files/part.h"

namespace lakevec {

// For one thread. The parts must outlive it.
class RowSizes {
 public:
  // Only the stored `columns` count.
  RowSizes(Context& context, const Definition& definition, std::span<const Part> parts,
           std::span<const size_t> columns);
  // All stored columns count.
  RowSizes(Context& context, const Definition& definition, std::span<const Part> parts);

  size_t operator()(RowRef row) { return StretchAt(row).row_bytes; }

  // Cuts a part into batches for a pass over all its rows. Those are its row groups, or pieces of
  // the ones that exceed the lookahead. Returns each batch's first row, and then the row count.
  std::vector<uint32_t> BatchStarts(uint32_t part);

 private:
  // Rows of one part that lie in one chunk of each column. They begin where the last stretch ended.
  struct Stretch {
    uint32_t end;
    size_t row_bytes;
    size_t chunk_bytes;  // Of those chunks together.
  };

  std::vector<Stretch> Measure(const DataFile& file) const;
  const Stretch& StretchAt(RowRef row);

  Context& context_;
  std::span<const Part> parts_;
  std::vector<size_t> chunked_columns_;          // All that count, except float vectors and BLOBs.
  size_t fixed_bytes_ = sizeof(RowRef);          // A row's reference and its float vectors.
  std::vector<std::vector<Stretch>> stretches_;  // By part. Empty until it is needed.
};

}  // namespace lakevec
