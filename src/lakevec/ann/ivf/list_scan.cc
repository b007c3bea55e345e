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
constexpr size_t kPiecesPerThread = 16;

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
      const uint32_t id = probes[at].list;
      if (lists_.MayFetchRemotely() && !lists_.is_loaded(id)) {
        LoadProbed(context_, lists_, probes.subspan(at));
      }
      const std::shared_ptr<const PackedList> list = lists_.Get(context_, id);
      size_t end = at + 1;
      while (end < count && probes[end].list == id) ++end;
      size_t tiles = CeilDiv(end - at, kTileQueries);
      const bool has_next = end < count && lists_.is_loaded(probes[end].list);
      const auto next = has_next ? lists_.Get(context_, probes[end].list) : nullptr;
      GradualPrefetch ahead(next ? next->rows.code_bytes() : std::span<const std::byte>(),
                            tiles * CeilDiv(list->rows.size(), kTileRows));
      // Spread the list's queries evenly over the tiles, since a nearly empty tile would run the
      // kernel at a fraction of its speed.
      for (; tiles > 0; --tiles) {
        const size_t slots = CeilDiv(end - at, tiles);
        context_.Check();
        for (size_t i = at + slots; i < std::min(count, at + slots + kTileQueries); ++i) {
          PrefetchQuery(probes[i].query, list->rows);
        }
        ScanList(*list, probes.subspan(at, slots), ahead);
        at += slots;
      }
    }
  }

 private:
  void PrefetchQuery(uint32_t query, const PackedRows& rows) const {
    const Matrix exact = queries_.exact();
    GradualPrefetch(rows.needs_only_codes() ? std::as_bytes(queries_.codes(query))
                                            : std::as_bytes(std::span(exact.row(query), exact.dim)),
                    1)
        .Step();
    out_.PrefetchBound(query);
  }

  void ScanList(const PackedList& list, std::span<const ListProbe> probes, GradualPrefetch& ahead) {
    if (search_.excluded != nullptr) Prefetch(list.ordinals.data(), kTileRows * sizeof(uint32_t));
    for (size_t slot = 0; slot < probes.size(); ++slot) {
      out_.PrefetchEntries(probes[slot].query);
      tile_.Set(slot, queries_, probes[slot].query, list.rows);
    }
    for (size_t first = 0; first < list.rows.size(); first += kTileRows) {
      if (search_.excluded != nullptr && !HasLiveRow(list, first)) continue;
      for (size_t slot = 0; slot < probes.size(); ++slot) {
        tile_.set_bound(slot, out_.bound(probes[slot].query));
      }
      ahead.Step();
      std::array<uint64_t, kTileQueries> passed{};
      tile_.Score(probes.size(), list.rows.TileAt(first), scores_.data(), kTileRows, passed.data());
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
  std::array<float, kTileQueries * kTileRows> scores_{};
};

}  // namespace

void SortByList(std::vector<ListProbe>& probes, size_t lists) {
  if (probes.size() * 8 < lists) {
    std::ranges::sort(probes, {}, &ListProbe::list);
    return;
  }
  const Grouping groups(probes.size(), lists, [&](size_t i) { return probes[i].list; });
  std::vector<ListProbe> sorted;
  sorted.reserve(probes.size());
  for (const uint32_t i : groups.members()) sorted.push_back(probes[i]);
  probes = std::move(sorted);
}

void LoadProbed(Context& context, const ListCache& lists, std::span<const ListProbe> probes) {
  std::vector<uint32_t> distinct;
  for (const ListProbe probe : probes) {
    if (distinct.empty() || distinct.back() != probe.list) distinct.push_back(probe.list);
  }
  lists.Load(context, distinct);
}

void ScanLists(Context& context, const ListCache& lists, const RoundedQueries& queries,
               std::span<const ListProbe> probes, const IndexSearch& search, Shortlists& out) {
  const size_t list_bytes = lists.payload().rows() * queries.exact().dim / lists.size();
  const size_t threads =
      std::clamp<size_t>(probes.size() * list_bytes / kBytesWorthAThread, 1, context.threads());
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
