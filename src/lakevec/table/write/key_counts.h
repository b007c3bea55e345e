// Counts the keys that upserts insert and replace, by looking up the keys of their level-0 files in
// the older files of their buckets.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// A key counts once for a write, and not at all if the commit ends by deleting it.
struct KeyCounts {
  int64_t inserted = 0;  // The keys that had no row.
  int64_t replaced = 0;  // The keys that had one. Under first-row it stays, and does not count.
};

// Which of the writes that share a commit have each key. Their files cannot tell, since those hold
// the writes' rows merged.
class KeysOfWrites {
 public:
  // The writes are numbered in the order of these calls, which is that in which they apply.
  void Add(const Definition& definition, std::span<const Columns> batches, bool deletes);
  // Call it after the last Add.
  void Sort();

  // Adds a key to the counts of the writes that have it. The first of them finds a row if
  // `existed`.
  void Credit(const BucketId& bucket, std::string_view key, bool existed,
              std::span<KeyCounts> counts) const;
  size_t writes() const { return deletes_.size(); }

 private:
  std::vector<bool> deletes_;     // By write.
  std::vector<uint32_t> writes_;  // By row.
  Keys keys_;                     // By row.
  RowsByBucket rows_;
};

// Counts for one commit. It remembers its work on each bucket, so after a lost race it counts only
// in the buckets that the rival has changed.
class KeyCounter {
 public:
  // `shared` is null for a lone write, and must otherwise outlive this.
  explicit KeyCounter(const KeysOfWrites* shared) : shared_(shared) {}

  // Returns the counts of each write. `files` are the last that were appended to `version`, and
  // must have the same keys in each call.
  std::vector<KeyCounts> Count(Context& context, const Version& version,
                               std::span<const ManifestEntry> files);

 private:
  struct Counted {
    std::shared_ptr<const Bucket> bucket;
    std::vector<KeyCounts> counts;
  };

  std::vector<KeyCounts> CountInBucket(Context& context, const Bucket& bucket,
                                       std::span<const ManifestEntry* const> files) const;
  size_t writes() const { return shared_ != nullptr ? shared_->writes() : 1; }

  const KeysOfWrites* shared_;
  std::map<BucketId, Counted> counted_;
};

}  // namespace lakevec
