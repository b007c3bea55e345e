// The memtable of one write. It turns incoming rows into level-0 files: routed to buckets,
// numbered, sorted, and reduced to one row for each key. Input that outgrows it makes several
// overlapping sets of files. Retractions get files of their own, so that the other files can move
// up without being rewritten. Under changelog-producer=input it also writes the rows unmerged, as
// changelog files. Use it on one thread.
//
// If a full buffer would make many small files, its rows and all later ones wait in a BucketSpool
// instead, for as long as that has room. They then pass through the buffer again, a few buckets at
// a time. A bucket's rows keep their order, and are numbered only when they are written.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "lakevec/table/version/run_writer.h"
#include "lakevec/table/version/version.h"
#include "lakevec/table/write/bucket_spool.h"

namespace lakevec {

// Each list is oldest first.
struct FlushedFiles {
  std::vector<ManifestEntry> data;
  std::vector<ManifestEntry> changelog;
};

class WriteBuffer {
 public:
  // The arguments must outlive the buffer.
  WriteBuffer(Context& context, const Version& base, NewFiles& new_files);

  // `batch` has the table's columns. Without a `kind`, rowkind.field decides, or else it inserts.
  void Add(Columns batch, std::optional<RowKind> kind = std::nullopt);

  // Flushes the buffer, and returns all files written.
  FlushedFiles Finish();

 private:
  std::vector<RowKind> KindsOf(const Columns& batch, std::optional<RowKind> kind) const;
  void BlankClearedRows(Columns& stored, std::span<const RowRef> rows) const;
  void Buffer(Columns batch, std::span<const RowKind> kinds, size_t bytes);
  void MakeRoom();
  bool TrySpool();
  void Flush();
  void FlushSpool(BucketSpool spool);
  void FlushMemtable();
  FlushedFiles FlushBucket(const Bucket& bucket, std::vector<uint32_t>& rows,
                           int64_t first_sequence);
  std::vector<ManifestEntry> WriteData(const Bucket& bucket, std::span<const uint32_t> rows) const;
  std::vector<ManifestEntry> WriteChangelog(const Bucket& bucket,
                                            std::span<const uint32_t> rows) const;
  bool PrecedesBySequenceFields(uint32_t a, uint32_t b, std::span<const size_t> columns) const;
  Columns StoredRows(std::span<const RowRef> rows) const;
  Columns MergeRows(const KeyGroups& groups, size_t begin, size_t end) const;

  Context& context_;
  const Version& base_;
  const Definition& definition_;
  NewFiles& new_files_;
  size_t capacity_;  // In bytes.
  uint64_t rows_added_ = 0;
  std::map<BucketId, int64_t> next_sequences_;
  FlushedFiles files_;
  std::optional<BucketSpool> spool_;  // Its rows are older than the memtable's.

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

    size_t average_row_bytes() const;
    bool WouldMakeManySmallFiles() const;
  };
  std::unique_ptr<Memtable> memtable_ = std::make_unique<Memtable>();
};

// Rewrites those of `files` whose sequence numbers are not above all that their bucket has in
// `version`, as happens when another writer commits first.
void Renumber(Context& context, const Version& version, NewFiles& new_files, FlushedFiles& files);

}  // namespace lakevec
