#include "lakevec/engine/monitoring.h"

#include "lakevec/format/json.h"
#include "lakevec/io/counters.h"

namespace lakevec::engine {

std::string CountersToJson(const Runtime& runtime) {
  using enum Counter;
  const auto read = Counters::Read;
  const auto seconds = [&](Counter nanos) { return static_cast<double>(read(nanos)) / 1e9; };
  return WriteReport({{"searches", read(kSearches)},
                      {"search_seconds", seconds(kSearchNanos)},
                      {"writes", read(kWrites)},
                      {"write_seconds", seconds(kWriteNanos)},
                      {"rows_written", read(kRowsWritten)},
                      {"errors", read(kErrors)},
                      {"warnings", read(kWarnings)},
                      {"snapshots_committed", read(kSnapshots)},
                      {"snapshots_expired", read(kExpiredSnapshots)},
                      {"commit_retries", read(kLostRaces)},
                      {"remote_requests", read(kRemoteRequests)},
                      {"remote_retries", read(kRemoteRetries)},
                      {"remote_bytes_read", read(kRemoteBytesRead)},
                      {"remote_bytes_written", read(kRemoteBytesWritten)},
                      {"disk_cache_hits", read(kDiskCacheHits)},
                      {"disk_cache_misses", read(kDiskCacheMisses)},
                      {"cached_bytes", runtime.memory.cached_bytes()},
                      {"memory_limit", runtime.memory.limit()}});
}

}  // namespace lakevec::engine
