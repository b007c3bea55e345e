// The memtable of one write. It turns incoming rows into level-0 files: routed to buckets,
// numbered, sorted, and reduced to one row for each key. Input that outgrows it makes several
// overlapping sets of files. Retractions get files of their own, so that the other files can move
// up without being rewritten. Use it on one thread.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "lakevec/table/version/run_writer.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

class WriteBuffer {
 public:
  // The arguments must outlive the buffer.
  WriteBuffer(Context& context, const Version& base, NewFiles& new_files);

  // `batch` has the table's columns. Without a `kind`, rowkind.field decides, or else it inserts.
  void Add(Columns batch, std::optional<RowKind> kind = std::nullopt);

  // Flushes the buffer, and returns all files written, oldest first.
  std::vector<ManifestEntry> Finish();

 private:
  std::vector<RowKind> KindsOf(const Columns& batch, std::optional<RowKind> kind) const;
  void BlankClearedRows(Columns& batch, std::span<const RowKind> kinds) const;
  void Flush();
  std::vector<ManifestEntry> FlushBucket(const Bucket& bucket, std::vector<uint32_t>& rows,
                                         int64_t first_sequence);
  Columns MergeRows(const KeyGroups& groups, size_t begin, size_t end) const;

  Context& context_;
  const Version& base_;
  const Definition& definition_;
  NewFiles& new_files_;
  size_t capacity_;  // In bytes.
  uint64_t rows_added_ = 0;
  std::map<BucketId, int64_t> next_sequences_;
  std::vector<ManifestEntry> entries_;

  // The buffered rows, numbered in order of arrival. `locations`, `row_bytes`, `kinds`, `sequences`
  // and `keys` are indexed by that number.
  struct Memtable {
    std::vector<Columns> columns;  // [column][batch]
    std::vector<RowRef> locations;
    std::vector<uint32_t> row_bytes;  // The average of the row's batch.
    std::vector<RowKind> kinds;
    std::vector<int64_t> sequences;
    Keys keys;
    RowsByBucket routes;
    size_t bytes = 0;
    std::deque<Reservation> memory;
  };
  std::unique_ptr<Memtable> memtable_ = std::make_unique<Memtable>();
};

// Rewrites those of `entries` whose sequence numbers are not above all that their bucket has in
// `version`, as happens when another writer commits first.
void Renumber(Context& context, const Version& version, NewFiles& new_files,
              std::vector<ManifestEntry>& entries);

}  // namespace lakevec
