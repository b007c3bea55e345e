#include "lakevec/base/parallel_io.h"

#include <algorithm>
#include <numeric>

namespace lakevec {

constexpr size_t kWaitingThreads = 96;
// Reading through a gap this small takes less time than waiting for another reply.
constexpr uint64_t kMaxGap = 32 << 10;
// A request this large saturates a connection, so larger ones are better sent side by side.
constexpr uint64_t kMaxMergedBytes = 4 << 20;

void ParallelIo(bool remote, size_t count, const std::function<void(size_t)>& task) {
  if (!remote) {
    for (size_t i = 0; i < count; ++i) task(i);
    return;
  }
  static auto* const waiters = new ThreadPool(kWaitingThreads);
  Context::RunOnPool(*waiters, Context::Current(), count, task);
}

void ParallelReads(Context& context, bool remote, size_t count,
                   const std::function<void(size_t)>& task) {
  const Context::Scope scope(&context);
  remote ? ParallelIo(true, count, task) : context.ParallelFor(count, task);
}

std::vector<MergedRead> MergeRanges(std::span<const ByteRange> ranges) {
  std::vector<size_t> order(ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return ranges[i].offset; });
  std::vector<MergedRead> reads;
  for (const size_t i : order) {
    if (reads.empty() || ranges[i].offset > reads.back().range.end() + kMaxGap ||
        ranges[i].end() - reads.back().range.offset > kMaxMergedBytes) {
      reads.push_back({ranges[i]});
    }
    ByteRange& merged = reads.back().range;
    merged.size = std::max(merged.end(), ranges[i].end()) - merged.offset;
    reads.back().members.push_back(i);
  }
  return reads;
}

std::vector<Blob> ReadRanges(const ByteSource& source, std::span<const ByteRange> ranges) {
  std::vector<Blob> blobs(ranges.size());
  if (!source.remote()) {
    std::ranges::transform(ranges, blobs.begin(),
                           [&](ByteRange range) { return source.Read(range.offset, range.size); });
    return blobs;
  }
  for (const ByteRange range : ranges) source.CheckRange(range);
  const std::vector<MergedRead> reads = MergeRanges(ranges);
  ParallelIo(true, reads.size(), [&](size_t r) {
    const auto& [range, members] = reads[r];
    const Blob all = source.Read(range.offset, range.size);
    for (const size_t i : members) {
      const auto own = all.bytes.substr(ranges[i].offset - range.offset, ranges[i].size);
      // Each member gets a copy, so that one which stays in the cache does not pin the others.
      blobs[i] = members.size() == 1 ? all : Blob::Own(std::string(own));
    }
  });
  return blobs;
}

void ReadBatch::Run(Context& context, const ByteSource& source,
                    const std::function<void(size_t, const Blob&)>& decode) const {
  const Context::Scope scope(&context);
  const std::vector<Blob> fetched =
      source.remote() ? ReadRanges(source, ranges_) : std::vector<Blob>();
  context.ParallelFor(size(), [&](size_t i) {
    decode(pieces_[i],
           source.remote() ? fetched[i] : source.Read(ranges_[i].offset, ranges_[i].size));
  });
}

}  // namespace lakevec
