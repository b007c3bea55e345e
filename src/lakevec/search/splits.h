// A version cut into splits, and splits opened as the scope of a search. In between they are bytes.
//
// If the schema alone says what is searched, in a table with a primary key, there is one of
// Paimon's VectorSplits for each bucket, which Java's planner can make too. Otherwise there are
// SegmentSplits, which name their column and their segment.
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

// The encoded splits that can hold a row that passes `where`, for a search of the column `vector`
// or the default. Only partitions are pruned, so workers must apply the filter too.
// With `search`, they are the segments of the table-wide index, if that search would use it.
std::vector<std::string> PlanSplits(Context& context, const VersionPtr& version, SideIndex& side,
                                    const std::optional<Where>& where,
                                    const std::optional<std::string>& vector,
                                    const SearchRequest* search = nullptr);

// What a worker knows of its table.
struct WorkerTable {
  std::shared_ptr<Store> store;
  std::shared_ptr<const Definition> definition;
  SideFolder side_folder;
};

// Opens splits for a worker. It remembers the last few splits of each bucket and each number, which
// keeps their files in the cache. Thread-safe.
class SplitOpener {
 public:
  // Reads no snapshot or manifest. Throws unless there is at least one split, all are from one
  // plan, and none comes twice.
  SearchScope Open(const WorkerTable& table, std::span<const std::string_view> splits);

 private:
  // The most recently used come first. Each split is kept with its snapshot id and `plan` zeroed,
  // so that it still matches after a commit that left its files unchanged.
  template <typename Split, typename Opened>
  using Recent = std::deque<std::pair<Split, std::shared_ptr<const Opened>>>;

  // The caller holds `mutex_`.
  Shard OpenShard(const WorkerTable& table, VectorSplit split);
  Shard OpenShard(const WorkerTable& table, SegmentSplit split);

  std::mutex mutex_;  // Guards all below.
  std::map<BucketId, Recent<VectorSplit, Bucket>> buckets_;
  std::map<int32_t, Recent<SegmentSplit, ColumnCoverage>> coverages_;
};

}  // namespace lakevec
