#include "lakevec/ann/ivf/list_scan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {
namespace {

// Scanning this much takes about as long as waking a thread and waiting for it.
constexpr size_t kBytesWorthAThread = 512 << 10;
// There are many more pieces of work than threads, since a thread may be slow to wake.
constexpr size_t kPiecesPerThread = 8;
// Lists are looked up this many at a time, which keeps them in memory until they are scanned.
constexpr size_t kListsAtOnce = 64;
// Scoring one block may prefetch at most this many.
constexpr size_t kMostBlocksAhead = 4;
// Checking for cancellation reads the clock, which takes as long as scoring 16 rows for a tile.
constexpr size_t kTilesPerCheck = 16;

// The scratch space of one thread.
class ListScanner {
 public:
  ListScanner(Context& context, const ListCache& lists, const RoundedQueries& queries,
              const IndexSearch& search, Shortlists& out)
      : context_(context),
        lists_(lists),
        queries_(queries),
        search_(search),
        out_(out),
        tile_(queries.exact().dim, search.bias) {}

  // Scans the first `count` of `probes`. The rest only tell it which lists to fetch ahead.
  void Scan(std::span<const ListProbe> probes, size_t count) {
    for (size_t at = 0; at < count;) {
      context_.Check();
      const std::span<Visit> visits = LookUp(probes.first(count).subspan(at));
      for (size_t i = 0; i < visits.size(); at += visits[i++].probes) {
        std::shared_ptr<const PackedList> list = std::move(visits[i].list);
        if (list == nullptr) list = Load(probes.subspan(at));
        const PackedList* next = i + 1 < visits.size() ? visits[i + 1].list.get() : nullptr;
        ScanList(*list, probes.first(count).subspan(at), visits[i].probes, next);
      }
    }
  }

 private:
  // Consecutive probes of one list, which is null if it is not loaded.
  struct Visit {
    uint32_t id;
    uint32_t probes;
    std::shared_ptr<const PackedList> list;
  };

  // Finds the first few lists of `probes` in the cache, all together so that the CPU's cache misses
  // overlap.
  std::span<Visit> LookUp(std::span<const ListProbe> probes) {
    size_t count = 0;
    for (const ListProbe probe : probes) {
      if (count == 0 || visits_[count - 1].id != probe.list) {
        if (count == visits_.size()) break;
        visits_[count++] = {probe.list, 0};
        lists_.PrefetchEntry(probe.list);
      }
      ++visits_[count - 1].probes;
    }
    for (Visit& visit : std::span(visits_).first(count)) visit.list = lists_.Peek(visit.id);
    return std::span(visits_).first(count);
  }

  std::shared_ptr<const PackedList> Load(std::span<const ListProbe> probes) const {
    context_.Check();
    if (lists_.MayFetchRemotely() && !lists_.is_loaded(probes[0].list)) {
      LoadProbed(context_, lists_, probes);
    }
    return lists_.Get(context_, probes[0].list);
  }

  // Scans `list` for the first `count` of `probes`, and meanwhile prefetches what comes next.
  void ScanList(const PackedList& list, std::span<const ListProbe> probes, size_t count,
                const PackedList* next) {
    size_t tiles = CeilDiv(count, kTileQueries);
    ahead_ = next != nullptr ? next->rows.bytes() : std::span<const uint8_t>();
    ahead_per_block_ =
        std::min(CeilDiv(ahead_.size() / kLineBytes, tiles * list.rows.padded_size() / kBlockRows),
                 kMostBlocksAhead * list.rows.block_lines());
    if (next != nullptr && (count > 1 || search_.excluded != nullptr))
      Prefetch(next->ordinals.data(), next->ordinals.size() * sizeof(uint32_t));
    // Spread the list's queries evenly over the tiles, since a nearly empty tile would run the
    // kernel at a fraction of its speed.
    for (size_t at = 0; tiles > 0; --tiles) {
      const size_t slots = CeilDiv(count - at, tiles);
      if (tiles % kTilesPerCheck == 0) context_.Check();
      for (size_t i = at + slots; i < std::min(probes.size(), at + slots + kTileQueries); ++i) {
        if (probes[i].query != probes[i - 1].query) PrefetchQuery(probes[i].query, list.rows);
      }
      ScanTiles(list, probes.subspan(at, slots));
      at += slots;
    }
  }

  void PrefetchQuery(uint32_t query, const PackedRows& rows) const {
    const Matrix exact = queries_.exact();
    if (rows.needs_only_codes()) {
      Prefetch(queries_.codes(query).data(), queries_.codes(query).size());
    } else {
      Prefetch(exact.row(query), exact.dim * sizeof(float));
    }
    out_.PrefetchBound(query);
  }

  void ScanTiles(const PackedList& list, std::span<const ListProbe> probes) {
    for (size_t slot = 0; slot < probes.size(); ++slot) {
      out_.PrefetchEntries(probes[slot].query);
      tile_.Set(slot, queries_, probes[slot].query, list.rows);
    }
    for (size_t first = 0; first < list.rows.size(); first += kTileRows) {
      if (search_.excluded != nullptr && !HasLiveRow(list, first)) continue;
      for (size_t slot = 0; slot < probes.size(); ++slot) {
        tile_.set_bound(slot, out_.bound(probes[slot].query));
      }
      Tile rows = list.rows.TileAt(first);
      rows.ahead = ahead_.data();
      rows.ahead_lines = std::min(ahead_.size() / kLineBytes, rows.blocks * ahead_per_block_);
      ahead_ = ahead_.subspan(rows.ahead_lines * kLineBytes);
      std::array<uint64_t, kTileQueries> passed{};
      tile_.Score(probes.size(), rows, scores_.data(), kTileRows, passed.data());
      for (size_t slot = 0; slot < probes.size(); ++slot) {
        if (passed[slot] == 0) continue;
        Offer(probes[slot], passed[slot], &scores_[slot * kTileRows], &list.ordinals[first]);
      }
    }
  }

  bool HasLiveRow(const PackedList& list, size_t first) const {
    const auto rest = std::span(list.ordinals).subspan(first);
    const auto tile = rest.first(std::min(kTileRows, rest.size()));
    if (rest.size() > kTileRows) Prefetch(&rest[kTileRows], tile.size_bytes());
    return !std::ranges::all_of(tile, [&](uint32_t row) { return search_.excluded->Test(row); });
  }

  // `rows` has a bit for each row of a tile that passed the query's bound.
  void Offer(ListProbe probe, uint64_t rows, const float* scores, const uint32_t* ordinals) {
    for (uint64_t rest = rows; rest != 0 && search_.excluded != nullptr; rest &= rest - 1) {
      const int row = std::countr_zero(rest);
      rows ^= uint64_t{search_.excluded->Test(ordinals[row])} << row;
    }
    if (rows == 0) return;
    const auto lock = out_.Lock(probe.query);
    const auto offer = [&](uint64_t some) {
      for (; some != 0; some &= some - 1) {
        const int row = std::countr_zero(some);
        out_.Offer(probe.query, {scores[row], search_.first_row + ordinals[row]}, probe.rank);
      }
    };
    // A query's first tile passes whole. Offering its best rows first tightens the bound at once.
    const size_t capacity = out_.capacity();
    const uint64_t best =
        rows == ~uint64_t{0} && 2 * capacity < kTileRows ? BestRows(scores, capacity) : 0;
    offer(best);
    offer(rows & ~best);
  }

  uint64_t BestRows(const float* scores, size_t count) const {
    std::array<uint32_t, kTileRows> places;
    kernels_.count_smaller(scores, kTileRows, places.data());
    uint64_t best = 0;
    for (size_t row = 0; row < kTileRows; ++row) best |= uint64_t{places[row] < count} << row;
    return best;
  }

  const Kernels& kernels_ = BestKernels();
  Context& context_;
  const ListCache& lists_;
  const RoundedQueries& queries_;
  const IndexSearch& search_;
  Shortlists& out_;
  QueryTile tile_;
  std::array<Visit, kListsAtOnce> visits_{};
  std::span<const uint8_t> ahead_;  // What is left to prefetch of the next list.
  size_t ahead_per_block_ = 0;      // Its lines that go with each block of the present one.
  alignas(kCacheLine) std::array<float, kTileQueries * kTileRows> scores_{};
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

void ScanLists(Context& context, const ListCache& lists, const RoundedQueries& queries,
               std::span<const ListProbe> probes, const IndexSearch& search, Shortlists& out) {
  const size_t threads = std::clamp<size_t>(
      probes.size() * lists.mean_list_bytes() / kBytesWorthAThread, 1, context.threads());
  const size_t piece = CeilDiv(probes.size(), threads == 1 ? 1 : kPiecesPerThread * threads);
  std::atomic<size_t> next = 0;
  context.ParallelFor(threads, [&](size_t /*thread*/) {
    ListScanner scanner(context, lists, queries, search, out);
    for (size_t at = next.fetch_add(piece); at < probes.size(); at = next.fetch_add(piece)) {
      scanner.Scan(probes.subspan(at), std::min(piece, probes.size() - at));
    }
  });
}

}  // namespace lakevec
