#include "lakevec/search/candidates.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

using BucketCandidate = WorkerCandidates::BucketCandidate;

constexpr std::string_view kMagic = "LVCANDID";
constexpr uint32_t kVersion = 1;

auto Origin(const BucketCandidate& entry) { return std::tuple(entry.bucket, entry.row); }

// Leaves the best `count` distinct rows.
void KeepBest(std::vector<BucketCandidate>& entries, size_t count) {
  std::ranges::sort(entries, {},
                    [](const BucketCandidate& e) { return std::pair(Origin(e), e.distance); });
  entries.erase(std::ranges::unique(entries, {}, Origin).begin(), entries.end());
  if (entries.size() <= count) return;
  std::ranges::nth_element(
      entries, entries.begin() + static_cast<ptrdiff_t>(count), {},
      [](const BucketCandidate& e) { return std::pair(e.distance, Origin(e)); });
  entries.resize(count);
}

void CheckSameSearch(const WorkerCandidates& a, const WorkerCandidates& b) {
  Require(a.snapshot_id == b.snapshot_id, "the candidates are from snapshots {} and {}",
          a.snapshot_id, b.snapshot_id);
  Require(a.queries() == b.queries(), "the candidates are for {} queries and for {}", a.queries(),
          b.queries());
  Require(a.shortlist == b.shortlist,
          "the workers kept {} and {} candidates for a query; give each the shortlist that all of "
          "the splits call for",
          a.shortlist, b.shortlist);
}

void ReadEntries(ByteReader& in, WorkerCandidates& out) {
  for (auto queries = in.Little<uint64_t>(); queries > 0; --queries) {
    const auto count = in.Little<uint32_t>();
    if (count > out.shortlist) Fail(Errc::kCorrupt, "a query has {} entries", count);
    for (uint32_t i = 0; i < count; ++i) {
      const BucketCandidate& entry = out.entries.emplace_back(in.Little<BucketCandidate>());
      if (!std::isfinite(entry.distance) || entry.bucket >= out.buckets.size()) {
        Fail(Errc::kCorrupt, "an entry has no such bucket, or no distance");
      }
    }
    out.EndQuery();
  }
}

}  // namespace

WorkerCandidates WorkerCandidates::Slice(size_t begin, size_t end) const {
  Require(begin <= end && end <= queries(), "queries {} to {} are not among the {} with candidates",
          begin, end, queries());
  WorkerCandidates slice{snapshot_id, shortlist};
  for (size_t query = begin; query < end; ++query) {
    std::ranges::copy((*this)[query], std::back_inserter(slice.entries));
    slice.EndQuery();
  }
  // First marks the buckets in use, and then holds their new indexes.
  std::vector<uint32_t> numbers(buckets.size());
  for (const BucketCandidate& entry : slice.entries) numbers[entry.bucket] = 1;
  for (size_t b = 0; b < buckets.size(); ++b) {
    if (std::exchange(numbers[b], slice.buckets.size()) != 0) slice.buckets.push_back(buckets[b]);
  }
  for (BucketCandidate& entry : slice.entries) entry.bucket = numbers[entry.bucket];
  return slice;
}

WorkerCandidates WorkerCandidates::Merge(std::span<const WorkerCandidates> parts) {
  Require(!parts.empty(), "there are no candidates to merge");
  WorkerCandidates merged{parts[0].snapshot_id, parts[0].shortlist};
  std::vector<BucketId>& all = merged.buckets;
  for (const WorkerCandidates& part : parts) {
    CheckSameSearch(parts[0], part);
    all.insert(all.end(), part.buckets.begin(), part.buckets.end());
  }
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  std::vector<std::vector<uint32_t>> numbers(parts.size());
  for (size_t p = 0; p < parts.size(); ++p) {
    for (const BucketId& id : parts[p].buckets) {
      numbers[p].push_back(std::ranges::lower_bound(all, id) - all.begin());
    }
  }

  std::vector<BucketCandidate> best;
  for (size_t query = 0; query < parts[0].queries(); ++query) {
    best.clear();
    for (size_t p = 0; p < parts.size(); ++p) {
      for (const BucketCandidate& entry : parts[p][query]) {
        best.push_back({entry.distance, numbers[p][entry.bucket], entry.row});
      }
    }
    KeepBest(best, merged.shortlist);
    merged.entries.insert(merged.entries.end(), best.begin(), best.end());
    merged.EndQuery();
  }
  return merged.Slice(0, merged.queries());
}

std::string WorkerCandidates::Encode() const {
  std::string out(kMagic);
  PutAllLittle<uint32_t, int64_t, uint32_t, uint32_t>(out, kVersion, snapshot_id, shortlist,
                                                      buckets.size());
  for (const BucketId& id : buckets) {
    PutLittle<uint32_t>(out, id.partition.size());
    PutLittle(out += id.partition, id.bucket);
  }
  PutLittle<uint64_t>(out, queries());
  for (size_t query = 0; query < queries(); ++query) {
    PutLittle<uint32_t>(out, (*this)[query].size());
    out += AsBytes((*this)[query]);
  }
  return out;
}

WorkerCandidates WorkerCandidates::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  try {
    if (in.Bytes(kMagic.size()) != kMagic) Fail(Errc::kCorrupt, "they are something else");
    if (const auto version = in.Little<uint32_t>(); version != kVersion) {
      Fail(Errc::kUnsupported, "unsupported version {} of candidates", version);
    }
    WorkerCandidates out{in.Little<int64_t>(), in.Little<uint32_t>()};
    for (auto count = in.Little<uint32_t>(); count > 0; --count) {
      BucketId id{std::string(in.Bytes(in.Little<uint32_t>())), in.Little<int32_t>()};
      if (!out.buckets.empty() && id <= out.buckets.back()) {
        Fail(Errc::kCorrupt, "the buckets are out of order");
      }
      out.buckets.push_back(std::move(id));
    }
    ReadEntries(in, out);
    if (in.remaining() > 0) Fail(Errc::kCorrupt, "{} bytes follow their end", in.remaining());
    return out;
  } catch (const Error& error) {
    if (error.code() != Errc::kCorrupt) throw;
    Fail(Errc::kCorrupt, "the candidates are corrupt at offset {}: {}", in.offset(), error.what());
  }
}

}  // namespace lakevec
