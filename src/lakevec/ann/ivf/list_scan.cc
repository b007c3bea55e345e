#include "lakevec/ann/ivf/list_scan.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/ann/ivf/list_scanners.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Scanning this much takes about as long as handing work to a thread and waiting for it.
constexpr size_t kBytesWorthAThread = 256 << 10;
// Beside its signs, a row takes as long as scanning this many bytes, mostly since some are scored.
constexpr size_t kBytesBesideSigns = 160;
// Lists are looked up this many at a time, and stay in memory until all of them are scanned.
constexpr size_t kListsAtOnce = 64;

struct Piece {
  size_t begin;
  size_t size;
};

// Hands out a wave's probes to threads. A scanner loses some prefetching and seeding at the end of
// a piece, so the first pieces are long. They shrink so that the threads finish together, even if
// one is slow to wake.
class Pieces {
 public:
  Pieces(size_t probes, size_t threads) : probes_(probes), threads_(threads) {}

  // Returns an empty piece at the end.
  Piece Take() {
    const std::lock_guard lock(mutex_);
    const size_t left = probes_ - taken_;
    const size_t share =
        std::max(left / threads_, CeilDiv(probes_, kMostPiecesPerShare * threads_));
    const Piece piece{taken_, std::min({left, share, kMostProbes})};
    taken_ += piece.size;
    return piece;
  }

 private:
  // The smallest piece is a thread's share of the wave, divided by this.
  static constexpr size_t kMostPiecesPerShare = 8;
  // Probes differ in cost, so equal numbers of them may take unequal times.
  static constexpr size_t kMostProbes = 4096;

  size_t probes_;
  size_t threads_;
  std::mutex mutex_;
  size_t taken_ = 0;
};

// Brings one thread's lists from the cache to its scanner.
template <typename Scanner>
class ListFeeder {
 public:
  ListFeeder(Context& context, const ListCache& lists, const Bitmap* excluded, Scanner& scanner)
      : context_(context), lists_(lists), excluded_(excluded), scanner_(scanner) {}

  size_t rows_scanned() const { return rows_scanned_; }

  // Scans the first `count` of `probes`. The rest only tell it which lists to fetch ahead.
  void Scan(std::span<const ListProbe> probes, size_t count) {
    for (size_t at = 0; at < count;) {
      context_.Check();
      const std::span<ProbedList> probed = LookUp(probes.first(count).subspan(at));
      for (size_t i = 0; i < probed.size(); at += probed[i++].probes) {
        ProbedList& own = probed[i];
        if (own.list == nullptr) {
          Release(probed.first(i));
          own.list = Load(probes.subspan(at));
        }
        const PackedList* next = i + 1 < probed.size() ? probed[i + 1].list.get() : nullptr;
        if (excluded_ != nullptr && next != nullptr) next->PrefetchOrdinals();
        if (IsHidden(*own.list)) continue;
        rows_scanned_ += own.probes * own.list->ordinals.size();
        scanner_.Scan({.list = own.list.get(),
                       .probes = probes.subspan(at, own.probes),
                       .later_probes = probes.first(count).subspan(at + own.probes),
                       .next_list = next});
      }
      Release(probed);
    }
  }

 private:
  // Consecutive probes of one list, which is null if it is not loaded.
  struct ProbedList {
    uint32_t id;
    uint32_t probes;
    std::shared_ptr<const PackedList> list;
  };

  // Finds the first few lists of `probes` in the cache, all together so that the CPU's cache misses
  // overlap.
  std::span<ProbedList> LookUp(std::span<const ListProbe> probes) {
    size_t count = 0;
    for (const ListProbe probe : probes) {
      if (count == 0 || probed_[count - 1].id != probe.list) {
        if (count == probed_.size()) break;
        probed_[count++] = {probe.list, 0};
        lists_.PrefetchEntry(probe.list);
      }
      ++probed_[count - 1].probes;
    }
    for (ProbedList& own : std::span(probed_).first(count)) own.list = lists_.Peek(own.id);
    return std::span(probed_).first(count);
  }

  // The scanner may still have rows of these lists waiting.
  void Release(std::span<ProbedList> scanned) {
    scanner_.Flush();
    for (ProbedList& own : scanned) own.list.reset();
  }

  // A filter that follows the clusters hides whole lists.
  bool IsHidden(const PackedList& list) const {
    return excluded_ != nullptr &&
           std::ranges::all_of(list.ordinals, [&](uint32_t row) { return excluded_->Test(row); });
  }

  std::shared_ptr<const PackedList> Load(std::span<const ListProbe> probes) const {
    context_.Check();
    if (lists_.MayFetchRemotely() && !lists_.is_loaded(probes[0].list)) {
      LoadProbed(context_, lists_, probes);
    }
    return lists_.Get(context_, probes[0].list);
  }

  Context& context_;
  const ListCache& lists_;
  const Bitmap* excluded_;
  Scanner& scanner_;
  size_t rows_scanned_ = 0;
  std::array<ProbedList, kListsAtOnce> probed_{};
};

}  // namespace

void SortByList(std::vector<ListProbe>& probes, size_t lists, size_t seeding) {
  std::vector<uint32_t> keys(probes.size());
  uint32_t nearest = 0;
  for (size_t i = 0; i < probes.size(); ++i) {
    if (i == 0 || probes[i].query != probes[i - 1].query) nearest = probes[i].list;
    keys[i] = probes[i].rank <= seeding ? nearest : lists + probes[i].list;
  }
  const Grouping groups(probes.size(), 2 * lists, [&](size_t i) { return keys[i]; });
  std::vector<ListProbe> sorted;
  sorted.reserve(probes.size());
  for (const uint32_t i : groups.members()) sorted.push_back(probes[i]);
  probes = std::move(sorted);
}

void LoadProbed(Context& context, const ListCache& lists, std::span<const ListProbe> probes) {
  std::vector<uint32_t> missing;
  for (const ListProbe probe : probes) {
    if (!lists.is_loaded(probe.list) && (missing.empty() || missing.back() != probe.list))
      missing.push_back(probe.list);
  }
  if (!missing.empty()) lists.Load(context, missing);
}

size_t ScanLists(Context& context, const ListCache& lists, const ListQueries& queries,
                 std::span<const ListProbe> probes, const IndexSearch& search, Shortlists& out) {
  const size_t dim = lists.payload().model()->dim;
  const size_t row_bytes =
      lists.codes() == ScanCodes::kSigns ? SignDims(dim) / 8 + kBytesBesideSigns : dim;
  const size_t rows = probes.size() * lists.payload().rows() / lists.size();
  const size_t threads =
      std::clamp<size_t>(rows * row_bytes / kBytesWorthAThread, 1, context.threads());
  Pieces pieces(probes.size(), threads);
  std::atomic<size_t> scanned = 0;
  const auto take_pieces = [&](auto&& scanner) {
    ListFeeder feeder(context, lists, search.excluded, scanner);
    for (Piece piece = pieces.Take(); piece.size > 0; piece = pieces.Take()) {
      feeder.Scan(probes.subspan(piece.begin), piece.size);
    }
    scanned += feeder.rows_scanned();
  };
  context.ParallelFor(threads, [&](size_t /*thread*/) {
    if (lists.codes() == ScanCodes::kSigns) {
      take_pieces(SignScanner(context, queries, search, out));
    } else {
      take_pieces(ByteScanner(context, queries, search, out));
    }
  });
  return scanned;
}

}  // namespace lakevec
