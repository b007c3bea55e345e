// The report of `explain`: the work, reads and time of each step of one search. Not thread-safe.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/base/read_meter.h"
#include "lakevec/table/version/bucket_layout.h"

namespace lakevec {

// Counts are summed over the queries.
struct SearchStep {
  std::string stage;  // plan, prefetch, search, rerank, fuse or fetch.

  // These describe a search of one level, or of the files that no payload covers.
  std::string partition;
  std::optional<int32_t> bucket;
  std::optional<int32_t> level;
  std::string method;      // The payload's type, "exact" or "strays".
  uint64_t live_rows = 0;  // After deletions and the filter.

  SearchWork work;
  // These count ranged reads, and stored vectors read in place, but nothing served from the cache.
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t cache_hits = 0;
  uint64_t cache_misses = 0;
  double seconds = 0;
};

struct Explanation {
  int64_t snapshot_id = 0;
  uint64_t queries = 0;
  uint64_t shortlist = 0;  // The candidates kept for each query.
  uint64_t hits = 0;
  uint64_t live_rows = 0;
  uint64_t rows_left_out = 0;
  std::vector<SearchStep> steps;

  // Appends `step`, or adds its counts to an earlier step with the same stage, level and method, as
  // when a later batch repeats it.
  void Add(const SearchStep& step);
};

std::string ToJson(const Explanation& explanation);
// A line that sums it up, and a table of the steps.
std::string ToText(const Explanation& explanation);

// Times a step and counts its reads, unless there is no explanation to add it to.
class StepMeter {
 public:
  StepMeter(Explanation* explanation, const char* stage);

  // Says which level of `bucket` the step searches, and how. Without a bucket, `level` numbers a
  // side index's segment.
  void Describe(const BucketLayout* bucket, std::optional<int32_t> level, std::string_view method,
                uint64_t live_rows);
  void Finish(const SearchWork& work = {});

 private:
  struct Measurement {
    Measurement(Explanation& owner, const char* stage) : explanation(owner), step{stage} {}

    Explanation& explanation;
    SearchStep step;
    ReadMeter reads;
    ReadMeter::Scope scope{&reads};
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  };

  std::unique_ptr<Measurement> measurement_;  // Null without an explanation.
};

}  // namespace lakevec
