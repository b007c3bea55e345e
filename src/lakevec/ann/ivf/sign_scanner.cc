#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "lakevec/ann/ivf/list_scanners.h"

namespace lakevec {
namespace {

// Checking for cancellation reads the clock, which takes as long as scanning some 50 rows.
constexpr size_t kSignRowsPerCheck = 16384;
// Some of the lowest floors belong to far rows, so a seed has more rows than a shortlist holds.
constexpr double kSeedSurplus = 1.5;
// A filter or a long shortlist may leave a query without a bound after its lowest floors. It then
// takes the next lowest, up to this many times in all.
constexpr int kSeedRounds = 4;
// See SeedLimit.
constexpr size_t kFloorColumns = 2 * kBlockRows;

}  // namespace

SignScanner::SignScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
                         Shortlists& out)
    : context_(context),
      queries_(std::get<SignQueries>(queries.rounded)),
      first_query_(queries.first),
      search_(search),
      out_(out),
      queue_(queries_.dim(), search, out) {}

void SignScanner::Scan(const ListPass& pass) {
  ahead_ = pass.next_bytes();
  for (std::span<const ListProbe> rest = pass.probes; !rest.empty();) {
    if (!CanGather(rest[0], pass.list->blocks(), 0)) Seed();
    const size_t most = std::min(rest.size(), kSignQueries);
    size_t bounded = 0;
    while (bounded < most && out_.has_bound(rest[bounded].query)) ++bounded;
    const auto own = rest.first(std::max<size_t>(bounded, 1));
    rest = rest.subspan(own.size());
    PrefetchQueries(rest.empty() ? pass.later_probes : rest, own[0].query);
    if (bounded == 0) {
      Gather(*pass.list, own[0]);
    } else {
      ScanWithBounds(*pass.list, own);
    }
  }
}

void SignScanner::PrefetchQueries(std::span<const ListProbe> next, uint32_t present_query) const {
  for (const ListProbe probe : next.first(std::min(next.size(), kSignQueries))) {
    if (probe.query == present_query) return;
    queries_.Prefetch(probe.query - first_query_);
    out_.PrefetchBound(probe.query);
  }
}

void SignScanner::Flush() {
  Seed();
  queue_.Flush();
}

// Fills `prepared_` and `visits_`.
void SignScanner::Prepare(const PackedList& list, std::span<const ListProbe> probes) {
  if (prepared_.rounded_again) {
    Flush();  // The rows that are waiting refer to those codes.
    prepared_.rounded_again.reset();
  }
  std::array<uint32_t, kSignQueries> numbers;
  for (size_t q = 0; q < probes.size(); ++q) numbers[q] = probes[q].query - first_query_;
  const auto& rows = std::get<SignedRows>(list.rows);
  rows.Prepare(context_, queries_, std::span(numbers).first(probes.size()), search_.sign_deviations,
               search_.bias, prepared_);
  for (size_t q = 0; q < probes.size(); ++q) {
    out_.PrefetchEntries(probes[q].query);
    visits_[q] = {&rows,
                  list.ordinals.data(),
                  probes[q],
                  prepared_.codes[q],
                  prepared_.weights[q],
                  prepared_.floors[q].offset};
  }
}

// The stretch from `first_row` on, with its share of `ahead_` to prefetch.
Tile SignScanner::TakeTile(const RowBlocks& blocks, size_t first_row) {
  Tile tile = blocks.TileAt(first_row, kStretchRows);
  tile.ahead = ahead_.data();
  tile.ahead_lines = std::min(ahead_.size() / kLineBytes, 2 * tile.blocks * tile.code_lines);
  ahead_ = ahead_.subspan(tile.ahead_lines * kLineBytes);
  rows_since_check_ += tile.blocks * kBlockRows;
  if (rows_since_check_ >= kSignRowsPerCheck) {
    rows_since_check_ = 0;
    context_.Check();
  }
  return tile;
}

// Whether the stretch from `first_row` on can join those that are gathered.
bool SignScanner::CanGather(ListProbe probe, const RowBlocks& blocks, size_t first_row) const {
  if (gathered_count_ == 0) return true;
  const size_t rows = std::min(kStretchRows, blocks.padded_rows() - first_row);
  return gathered_[0].visit.probe.query == probe.query && gathered_count_ < kSeedStretches &&
         gathered_rows_ + rows <= kSeedRows;
}

void SignScanner::Gather(const PackedList& list, ListProbe probe) {
  Prepare(list, {&probe, 1});
  const RowBlocks& blocks = list.blocks();
  for (size_t first = 0; first < blocks.rows(); first += kStretchRows) {
    if (!CanGather(probe, blocks, first)) Seed();
    const Tile tile = TakeTile(blocks, first);
    const auto floors = std::span(floors_).subspan(gathered_rows_, tile.blocks * kBlockRows);
    kernels_.score_signs(prepared_.floors.data(), 1, tile, floors.data(), 0, passed_.data());
    gathered_[gathered_count_++] = {visits_[0], first, floors};
    gathered_rows_ += floors.size();
  }
}

void SignScanner::Seed() {
  if (gathered_count_ == 0) return;
  const uint32_t query = gathered_[0].visit.probe.query;
  const bool may_seed = gathered_rows_ > std::max(kFloorColumns, 2 * out_.capacity());
  for (int round = 0; may_seed && round < kSeedRounds && !out_.has_bound(query); ++round) {
    QueueGatheredWithin(SeedLimit());
    queue_.Flush();
    const auto lock = out_.Lock(query);
    out_.Sorted(query);  // This tightens the bound.
  }
  QueueGatheredWithin(out_.bound(query));
  gathered_count_ = gathered_rows_ = 0;
}

// Returns a limit with at least min(kSeedSurplus * capacity, kFloorColumns) floors at or below it.
// The floors are dealt into columns, and the limit is chosen among the columns' minima, which is
// far quicker than selecting among all floors.
float SignScanner::SeedLimit() const {
  std::array<float, kFloorColumns> minima;
  std::array<uint32_t, kFloorColumns> places;
  kernels_.fold_minima(floors_.data(), gathered_rows_, kFloorColumns, minima.data());
  kernels_.count_smaller(minima.data(), kFloorColumns, places.data());
  const auto wanted = static_cast<size_t>(kSeedSurplus * static_cast<double>(out_.capacity()));
  float limit = std::numeric_limits<float>::lowest();
  for (size_t i = 0; i < kFloorColumns; ++i) {
    limit = std::max(limit, places[i] < wanted ? minima[i] : limit);
  }
  return limit;
}

// The floors of the rows that it takes become NaN, so that no row is taken twice.
void SignScanner::QueueGatheredWithin(float limit) {
  std::array<uint32_t, kStretchRows> rows;
  for (const auto& [visit, first_row, floors] : std::span(gathered_).first(gathered_count_)) {
    const size_t count = kernels_.find_at_most(floors.data(), floors.size(), limit, rows.data());
    for (const uint32_t row : std::span(rows).first(count)) {
      queue_.Add(visit, first_row + row, std::exchange(floors[row], NAN));
    }
  }
}

void SignScanner::ScanWithBounds(const PackedList& list, std::span<const ListProbe> probes) {
  Seed();  // This frees `floors_`.
  Prepare(list, probes);
  const RowBlocks& blocks = list.blocks();
  for (size_t first = 0; first < blocks.rows(); first += kStretchRows) {
    const Tile tile = TakeTile(blocks, first);
    for (size_t q = 0; q < probes.size(); ++q)
      prepared_.floors[q].bound = out_.bound(probes[q].query);
    QueuePassed(first, kernels_.score_signs(prepared_.floors.data(), probes.size(), tile,
                                            floors_.data(), kStretchRows, passed_.data()));
  }
}

// Queues the rows of the first `count` of `passed_`. It is one flat loop over their bits, since the
// CPU would mispredict the end of an inner loop for each block.
void SignScanner::QueuePassed(size_t first_row, size_t count) {
  for (size_t i = 0; i < count;) {
    uint32_t& bits = passed_[i].bits;
    const size_t place = passed_[i].first + std::countr_zero(bits);
    bits &= bits - 1;
    i += bits == 0 ? 1 : 0;
    queue_.Add(visits_[place / kStretchRows], first_row + place % kStretchRows, floors_[place]);
  }
}

}  // namespace lakevec
