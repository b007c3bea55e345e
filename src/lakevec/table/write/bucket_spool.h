// Gathers a large write's rows by bucket in a temporary file. Each flush of a write buffer makes a
// file for every bucket, so a load into a thousand buckets would make many thousands of tiny ones.
// From here, a bucket's rows come back together. For one thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "lakevec/columns/columns.h"
#include "lakevec/format/manifest.h"
#include "lakevec/io/spool.h"

namespace lakevec {

class BucketSpool {
 public:
  struct Batch {
    Columns columns;
    size_t bytes;  // What it takes in memory, with the overhead of its rows.
  };
  using Emit = std::function<void(const BucketId&, const Columns&)>;

  // `row_overhead` is the bytes of bookkeeping that the caller needs for a row that it takes back.
  explicit BucketSpool(size_t row_overhead) : row_overhead_(row_overhead) {}

  uint64_t rows() const { return rows_; }
  // See MaySpill.
  bool HasRoomFor(size_t bytes) const { return MaySpill(size_ + bytes); }

  // Adds all the batches that `produce` emits, which must have the same types. If the file cannot
  // be written, it adds none and returns false, and only Drain may follow.
  bool TryAppend(const std::function<void(const Emit&)>& produce);

  // Passes on every batch, a bucket's in the order in which they were added. One call of `visit`
  // gets batches of one bucket: a single one, or as many as fit in `most_bytes`. The buckets take
  // turns, so that the caller can write several side by side.
  void Drain(size_t most_bytes, const std::function<void(std::vector<Batch>)>& visit) &&;

 private:
  // A batch in the file, in Arrow's IPC form.
  struct Extent {
    ByteRange range;
    size_t bytes;  // As in Batch.
  };

  Extent Write(const Columns& batch);
  Batch Read(const Extent& extent) const;

  size_t row_overhead_;
  std::optional<Spool> file_;
  uint64_t size_ = 0;
  uint64_t rows_ = 0;
  std::shared_ptr<arrow::Schema> schema_;
  std::map<BucketId, std::vector<Extent>> extents_;
};

}  // namespace lakevec
