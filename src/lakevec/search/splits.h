// A version cut into splits, one for each bucket, and splits opened as the scope of a search. In
// between they are bytes, which Java's planner can make too.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/search/scope.h"

namespace lakevec {

// A worker knows only the schema. This throws kUnsupported if a local search would so use another
// column or metric, and otherwise warns if it would use a side index.
void CheckSplitsCanSearch(Context& context, const VersionPtr& version, SideIndex& side);

// One encoded VectorSplit for each bucket that can hold a row that passes `where`. Only partitions
// are pruned, so that a split does not depend on the filter; workers must apply it.
std::vector<std::string> PlanSplits(const Version& version, const std::optional<Where>& where);

// Describes `files`, which belong to `bucket`, and their deletion vectors as a DataSplit.
DataSplit ToDataSplit(const BucketLayout& bucket, int64_t snapshot_id,
                      std::span<const ManifestEntry> files);

// Opens splits for a worker. It remembers the last few splits of each bucket, which keeps their
// files in the cache. Thread-safe.
class SplitOpener {
 public:
  // Reads no snapshot or manifest. Throws unless there is at least one split, all are from one
  // snapshot, and no two are of the same bucket.
  SearchScope Open(const std::shared_ptr<Store>& store,
                   const std::shared_ptr<const Definition>& definition,
                   std::span<const std::string_view> splits);

 private:
  struct OpenedSplit {
    VectorSplit split;  // Without its snapshot's id.
    std::shared_ptr<const Bucket> bucket;
  };

  std::shared_ptr<const Bucket> OpenBucket(const std::shared_ptr<Store>& store,
                                           const std::shared_ptr<const Definition>& definition,
                                           VectorSplit split);

  std::mutex mutex_;  // Guards `opened_`, whose queues have the most recently used first.
  std::map<BucketId, std::deque<OpenedSplit>> opened_;
};

}  // namespace lakevec
