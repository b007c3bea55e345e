#pragma once

#include <map>
#include <memory>

#include "lakevec/table/commit.h"
#include "lakevec/table/compaction.h"

namespace lakevec {

// Compacts buckets, and remembers the results, so that a lost race redoes only what it spoiled.
class Compactor {
 public:
  Compactor(FileSystem& files, Effort effort, std::string user)
      : files_(files), effort_(effort), user_(std::move(user)) {}

  // The commit points into this object, until the next call.
  Commit Prepare(Context& context, const Version& version);

 private:
  struct Work {
    std::shared_ptr<const Bucket> before;
    std::shared_ptr<const Bucket> after;  // Null while it is not done.
    std::unique_ptr<NewFiles> files;
  };

  void Update(Context& context, const std::shared_ptr<const Bucket>& bucket, Work& work) const;

  FileSystem& files_;
  Effort effort_;
  std::string user_;
  std::map<BucketId, Work> works_;
};

}  // namespace lakevec
