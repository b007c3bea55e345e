#include <algorithm>
#include <bit>

#include "lakevec/ann/ivf/list_scanners.h"

namespace lakevec {
namespace {

// Scoring one block may prefetch at most this many.
constexpr size_t kMostBlocksAhead = 4;
// Checking for cancellation reads the clock, which takes as long as scoring 16 rows for a tile.
constexpr size_t kTilesPerCheck = 16;

}  // namespace

ByteScanner::ByteScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
                         Shortlists& out)
    : context_(context),
      queries_(std::get<RoundedQueries>(queries.rounded)),
      first_query_(queries.first),
      search_(search),
      out_(out),
      tile_(queries_.exact().dim, search.bias) {}

void ByteScanner::Scan(const ListPass& pass) {
  const size_t count = pass.probes.size();
  size_t tiles = CeilDiv(count, kTileQueries);
  const RowBlocks& blocks = pass.list->blocks();
  ahead_ = pass.next_bytes();
  ahead_per_block_ =
      std::min(CeilDiv(ahead_.size() / kLineBytes, tiles * blocks.padded_rows() / kBlockRows),
               kMostBlocksAhead * blocks.block_lines());
  if (pass.next_list != nullptr && count > 1) pass.next_list->PrefetchOrdinals();
  // Spread the list's queries evenly over the tiles, since a nearly empty tile would run the kernel
  // at a fraction of its speed.
  for (std::span<const ListProbe> rest = pass.probes; tiles > 0; --tiles) {
    const auto own = rest.first(CeilDiv(rest.size(), tiles));
    rest = rest.subspan(own.size());
    if (tiles % kTilesPerCheck == 0) context_.Check();
    const std::span<const ListProbe> next = rest.empty() ? pass.later_probes : rest;
    for (const ListProbe probe : next.first(std::min(next.size(), kTileQueries))) {
      if (probe.query != own.back().query)
        PrefetchQuery(probe.query, std::get<PackedRows>(pass.list->rows));
    }
    ScanTiles(*pass.list, own);
  }
}

void ByteScanner::PrefetchQuery(uint32_t query, const PackedRows& rows) const {
  const size_t own = query - first_query_;
  if (rows.needs_only_codes()) {
    Prefetch(queries_.codes(own).data(), queries_.codes(own).size());
  } else {
    Prefetch(queries_.exact().row(own), queries_.exact().dim * sizeof(float));
  }
  out_.PrefetchBound(query);
}

void ByteScanner::ScanTiles(const PackedList& list, std::span<const ListProbe> probes) {
  for (size_t slot = 0; slot < probes.size(); ++slot) {
    out_.PrefetchEntries(probes[slot].query);
    tile_.Set(slot, queries_, probes[slot].query - first_query_, std::get<PackedRows>(list.rows));
  }
  const RowBlocks& blocks = list.blocks();
  for (size_t first = 0; first < blocks.rows(); first += kTileRows) {
    if (search_.excluded != nullptr && !HasLiveRow(list, first)) continue;
    for (size_t slot = 0; slot < probes.size(); ++slot) {
      tile_.set_bound(slot, out_.bound(probes[slot].query));
    }
    Tile rows = blocks.TileAt(first);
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

bool ByteScanner::HasLiveRow(const PackedList& list, size_t first) const {
  const auto rest = std::span(list.ordinals).subspan(first);
  const auto tile = rest.first(std::min(kTileRows, rest.size()));
  if (rest.size() > kTileRows) Prefetch(&rest[kTileRows], tile.size_bytes());
  return !std::ranges::all_of(tile, [&](uint32_t row) { return search_.excluded->Test(row); });
}

// `rows` has a bit for each row of a tile that passed the query's bound.
void ByteScanner::Offer(ListProbe probe, uint64_t rows, const float* scores,
                        const uint32_t* ordinals) {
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

uint64_t ByteScanner::BestRows(const float* scores, size_t count) const {
  std::array<uint32_t, kTileRows> places;
  BestKernels().count_smaller(scores, kTileRows, places.data());
  uint64_t best = 0;
  for (size_t row = 0; row < kTileRows; ++row) best |= uint64_t{places[row] < count} << row;
  return best;
}

}  // namespace lakevec
