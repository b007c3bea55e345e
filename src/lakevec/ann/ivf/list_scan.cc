#include "lakevec/ann/ivf/list_scan.h"

#include <algorithm>
#include <array>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/ann/ivf/list_scanners.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// Scanning this much takes about as long as waking a thread and waiting for it.
constexpr size_t kBytesWorthAThread = 512 << 10;
// Beside its signs, a row takes as long as scanning this many bytes, mostly since some are scored.
constexpr size_t kBytesBesideSigns = 160;
// There are many more pieces of work than threads, since a thread may be slow to wake.
constexpr size_t kPiecesPerThread = 8;
// Lists are looked up this many at a time, which keeps them in memory until they are scanned.
constexpr size_t kListsAtOnce = 64;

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
        auto list = own.list ? std::move(own.list) : Load(probes.subspan(at));
        const PackedList* next = i + 1 < probed.size() ? probed[i + 1].list.get() : nullptr;
        if (excluded_ != nullptr && next != nullptr) next->PrefetchOrdinals();
        if (IsHidden(*list)) continue;
        rows_scanned_ += own.probes * list->ordinals.size();
        scanner_.Scan({.list = std::move(list),
                       .probes = probes.subspan(at, own.probes),
                       .later_probes = probes.first(count).subspan(at + own.probes),
                       .next_list = next});
      }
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

void SortByList(std::vector<ListProbe>& probes, size_t lists) {
  const Grouping groups(probes.size(), lists, [&](size_t i) { return probes[i].list; });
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
  const size_t row_bytes = lists.codes() == ScanCodes::kSigns ? dim / 8 + kBytesBesideSigns : dim;
  const size_t rows = probes.size() * lists.payload().rows() / lists.size();
  const size_t threads =
      std::clamp<size_t>(rows * row_bytes / kBytesWorthAThread, 1, context.threads());
  const size_t piece = CeilDiv(probes.size(), threads == 1 ? 1 : kPiecesPerThread * threads);
  std::atomic<size_t> next = 0;
  std::atomic<size_t> scanned = 0;
  const auto take_pieces = [&](auto&& scanner) {
    ListFeeder feeder(context, lists, search.excluded, scanner);
    for (size_t at = next.fetch_add(piece); at < probes.size(); at = next.fetch_add(piece)) {
      feeder.Scan(probes.subspan(at), std::min(piece, probes.size() - at));
    }
    scanner.Finish();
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
