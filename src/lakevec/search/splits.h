// A version cut into splits, and splits put together again as a version. In between they are bytes,
// which Java's planner can make too.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// One encoded VectorSplit for each bucket that can hold a row that passes `where`. Only partitions
// are pruned, so that a split does not depend on the filter; workers must apply it.
std::vector<std::string> PlanSplits(const Version& version, const std::optional<Where>& where);

// A split of these of the bucket's files, with their deletion vectors.
DataSplit ToDataSplit(const Bucket& bucket, int64_t snapshot_id,
                      std::span<const ManifestEntry> files);

// Thread-safe. It holds on to the last few forms of each bucket, which keeps their files warm.
class SplitOpener {
 public:
  // A version of only the splits' buckets. No snapshot or manifest is read. Throws unless there are
  // splits, from one snapshot, and no two of one bucket.
  std::shared_ptr<const Version> Open(const std::shared_ptr<Store>& store,
                                      const std::shared_ptr<const Definition>& definition,
                                      std::span<const std::string_view> splits);

 private:
  struct Known {
    VectorSplit split;  // Without its snapshot's id.
    std::shared_ptr<const Bucket> bucket;
  };

  std::shared_ptr<const Bucket> OpenBucket(const Version& version, VectorSplit split);

  std::mutex mutex_;  // Guards `known_`, in which the latest is first.
  std::map<BucketId, std::deque<Known>> known_;
};

}  // namespace lakevec
