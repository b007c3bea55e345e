// Compacts a table's buckets and commits the result. It remembers its work on each bucket, so after
// a lost race it redoes only the buckets that the rival changed. Level-0 files that arrive
// meanwhile wait for the next compaction, unless a bucket must be redone anyway: then all are
// published, so that no write shows in part. For one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "lakevec/table/commit/commit.h"
#include "lakevec/table/compact/compaction.h"

namespace lakevec {

// What a compactor has committed.
struct CompactionTotals {
  int64_t snapshot_id = 0;  // The last snapshot committed, or 0.
  int64_t published_files = 0;
  int64_t rows = 0;   // The rows of the data files added.
  int64_t bytes = 0;  // The size of the data files added.
  int64_t payloads = 0;
};

class Compactor {
 public:
  Compactor(WriteTurn& turn, Effort effort, MergeScope sizes = {})
      : turn_(turn), effort_(effort), sizes_(sizes) {}

  // Writes the compacted files for `version`, whose level-0 files must be in commit order, but does
  // not commit. The result points into this object, and is valid until the next call.
  Commit Prepare(Context& context, const Version& version);

  // From now on, work that cannot be rebased is dropped instead of being done again.
  void StartNoMore() { may_start_ = false; }

  // Compacts `base` and commits, if there is anything to do. Returns false if it lost the race.
  bool TryCompact(Context& context, const Version& base, std::vector<NamedWrite> writes = {});

  // Publishes the level-0 files, and then repeats TryCompact until it wins.
  void Run(Context& context);

  const CompactionTotals& totals() const { return totals_; }
  // The buckets as it has committed them.
  const std::vector<std::shared_ptr<const Bucket>>& committed() const { return committed_; }

  // The allocators keep what a merge has freed, so a long-lived writer would grow to several times
  // the memory that it uses. This gives it back, unless the merges were small.
  void ReleaseMemory() const;

 private:
  struct Work {
    std::shared_ptr<const Bucket> before;
    std::shared_ptr<const Bucket> after;  // Null while it is not done.
    std::unique_ptr<NewFiles> files;
    // Only work that publishes level-0 files has a changelog, and such work is never rebased.
    std::vector<ManifestEntry> changelog;
  };

  bool SkipsLevel0(const Bucket& bucket) const;
  std::shared_ptr<const Bucket> WithoutArrivals(const std::shared_ptr<const Bucket>& bucket,
                                                const Work& work) const;
  void Update(Context& context, const std::shared_ptr<const Bucket>& bucket, Work& work) const;
  void Count(const Bucket& before, const Bucket& after);

  WriteTurn& turn_;
  Effort effort_;
  MergeScope sizes_;
  bool may_start_ = true;
  std::map<BucketId, Work> works_;
  // These keep the new files open, so that the next version finds them warm.
  std::vector<std::shared_ptr<const Bucket>> committed_;
  CompactionTotals totals_;
};

}  // namespace lakevec
