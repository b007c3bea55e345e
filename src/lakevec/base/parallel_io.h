// Hides the latency of remote storage, in two ways: requests that do not depend on each other are
// sent at once, and nearby ranges of one file are merged into one request. On local storage every
// function here falls back to plain reads, so callers need no second path.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/base/context.h"

namespace lakevec {

// Runs task(0) to task(count - 1), which mostly wait for storage. If the storage is `remote`, many
// run at once, on threads that the process keeps for waiting. Otherwise they run in order on the
// caller's thread.
void ParallelIo(bool remote, size_t count, const std::function<void(size_t)>& task);
inline void ParallelIo(bool remote, std::initializer_list<std::function<void()>> tasks) {
  ParallelIo(remote, tasks.size(), [&](size_t i) { tasks.begin()[i](); });
}

// Like ParallelIo, for tasks that also decode what they read: on local storage they are spread over
// the context's threads.
void ParallelReads(Context& context, bool remote, size_t count,
                   const std::function<void(size_t)>& task);

// One request, which covers several wanted ranges and the small gaps between them.
struct MergedRead {
  ByteRange range;
  std::vector<size_t> members;  // Indexes of the wanted ranges that it covers.
};

// Returns the requests that fetch `ranges` from a remote file, by ascending offset.
std::vector<MergedRead> MergeRanges(std::span<const ByteRange> ranges);

// Returns the bytes of each range, in the order given. Throws kCorrupt if one is outside the file.
std::vector<Blob> ReadRanges(const ByteSource& source, std::span<const ByteRange> ranges);

// Gathers the pieces of one file that a step is about to need, such as pages or inverted lists, so
// that they are fetched together and decoded in parallel.
class ReadBatch {
 public:
  // `piece` is the caller's own number for what lies at `range`.
  void Add(size_t piece, ByteRange range) {
    pieces_.push_back(piece);
    ranges_.push_back(range);
  }
  size_t size() const { return pieces_.size(); }

  // Reads every piece, and calls `decode` for each on the context's threads.
  void Run(Context& context, const ByteSource& source,
           const std::function<void(size_t piece, const Blob& bytes)>& decode) const;

 private:
  std::vector<size_t> pieces_;
  std::vector<ByteRange> ranges_;
};

}  // namespace lakevec
