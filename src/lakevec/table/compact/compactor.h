// Compacts a table's buckets and commits the result. It remembers its work on each bucket, so a
// lost race redoes only what the rival spoiled, and level-0 files that arrive meanwhile spoil
// nothing: they stay at level 0 for the next compaction.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "lakevec/table/commit/commit.h"
#include "lakevec/table/compact/compaction.h"

namespace lakevec {

// What a compactor has committed.
struct CompactionTotals {
  int64_t snapshot_id = 0;  // The last that it made, or 0.
  int64_t published_files = 0;
  int64_t rows = 0;   // In the data files that it added,
  int64_t bytes = 0;  // and their size.
  int64_t payloads = 0;
};

class Compactor {
 public:
  Compactor(WriteTurn& turn, Effort effort) : turn_(turn), effort_(effort) {}

  // Does the work for `version`, whose level-0 files must be in commit order. The commit points
  // into this object, until the next call.
  Commit Prepare(Context& context, const Version& version);

  // Compacts `base` and commits, if there is anything to do. Returns false if it lost the race.
  bool TryCompact(Context& context, const Version& base, Properties properties = {});

  // Does so until it wins, having first published the files at level 0.
  void Run(Context& context);

  const CompactionTotals& totals() const { return totals_; }

  // The allocators keep what a merge has freed, so a long-lived writer would grow to several times
  // the memory that it uses. This gives it back, unless the merges were small.
  void ReleaseMemory() const;

 private:
  struct Work {
    std::shared_ptr<const Bucket> before;
    std::shared_ptr<const Bucket> after;  // Null while it is not done.
    std::unique_ptr<NewFiles> files;
  };

  bool SkipsLevel0(const Bucket& bucket) const;
  std::shared_ptr<const Bucket> WithoutArrivals(const std::shared_ptr<const Bucket>& bucket,
                                                const Work& work) const;
  void Update(Context& context, const std::shared_ptr<const Bucket>& bucket, Work& work) const;
  void Count(const Bucket& before, const Bucket& after);

  WriteTurn& turn_;
  Effort effort_;
  std::map<BucketId, Work> works_;
  // These keep the new files open, so that the next version finds them warm.
  std::vector<std::shared_ptr<const Bucket>> committed_;
  CompactionTotals totals_;
};

}  // namespace lakevec
