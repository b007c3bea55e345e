// The one way in which a snapshot is made.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lakevec/table/new_files.h"
#include "lakevec/table/write_turn.h"

namespace lakevec {

struct Commit {
  std::string_view kind;
  std::string user;
  // The new contents of the buckets that change.
  std::map<BucketId, std::shared_ptr<const Bucket>> buckets;
  // All that those name and no snapshot does yet. They are kept once the commit may have landed.
  std::vector<NewFiles*> new_files;
  Properties properties;
};

// Makes the snapshot after `base`. Returns false, having changed nothing, if another writer made it
// first. After a failure it reads back, and throws kOutcomeUnknown if it still cannot tell.
bool TryCommit(Context& context, const WriteTurn& turn, const Version& base, const Commit& commit);

// Paces the attempts of a writer that keeps losing.
class Backoff {
 public:
  explicit Backoff(const TableOptions& options);

  // Sleeps for a random, growing time. Throws kConflict once commit.timeout has passed.
  void Wait(Context& context);

 private:
  std::chrono::milliseconds timeout_;
  std::chrono::steady_clock::time_point first_loss_;
  std::chrono::steady_clock::time_point last_start_ = std::chrono::steady_clock::now();
  int losses_ = 0;
};

}  // namespace lakevec
