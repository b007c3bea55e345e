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

// `scratch` is filled if the query must be rounded again for this list.
ListVisit SignScanner::Prepare(const PackedList& list, ListProbe probe,
                               std::optional<SignQueries>& scratch, SignQuery& query) const {
  const auto& rows = std::get<SignedRows>(list.rows);
  SignedRows::PreparedQuery prepared;
  rows.Prepare(context_, queries_, probe.query - first_query_, search_.sign_deviations,
               search_.bias, scratch, prepared);
  query = prepared.floors;
  return {&rows, list.ordinals.data(), probe, prepared.codes, prepared.weight, query.offset};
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
  std::optional<SignQueries> rounded_again;
  SignQuery query;
  const ListVisit visit = Prepare(list, probe, rounded_again, query);
  query.bound = 0;  // It only affects `passed_`, which is not read here.
  const RowBlocks& blocks = visit.rows->blocks();
  for (size_t first = 0; first < blocks.rows(); first += kStretchRows) {
    if (!CanGather(probe, blocks, first)) Seed();
    const Tile tile = TakeTile(blocks, first);
    const auto floors = std::span(floors_).subspan(gathered_rows_, tile.blocks * kBlockRows);
    kernels_.score_signs(&query, 1, tile, floors.data(), 0, passed_.data());
    gathered_[gathered_count_++] = {visit, first, floors};
    gathered_rows_ += floors.size();
  }
  if (rounded_again) Flush();  // The rows refer to its codes.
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
  std::array<std::optional<SignQueries>, kSignQueries> rounded_again;
  std::array<SignQuery, kSignQueries> queries;
  std::array<ListVisit, kSignQueries> visits;
  for (size_t q = 0; q < probes.size(); ++q) {
    visits[q] = Prepare(list, probes[q], rounded_again[q], queries[q]);
  }
  const RowBlocks& blocks = visits[0].rows->blocks();
  for (size_t first = 0; first < blocks.rows(); first += kStretchRows) {
    const Tile tile = TakeTile(blocks, first);
    for (size_t q = 0; q < probes.size(); ++q) queries[q].bound = out_.bound(probes[q].query);
    passed_.fill(0);
    kernels_.score_signs(queries.data(), probes.size(), tile, floors_.data(), kStretchRows,
                         passed_.data());
    for (size_t q = 0; q < probes.size(); ++q) {
      const auto floors = std::span(floors_).subspan(q * kStretchRows, tile.blocks * kBlockRows);
      QueuePassed(visits[q], first, floors, &passed_[q * kStretchRows / kBlockRows]);
    }
  }
  // The queued rows refer to these codes. A list has all of its queries rounded again, or none.
  if (rounded_again[0]) queue_.Flush();
}

// Queues the rows whose bits are set. The CPU could not predict which words are empty, or where a
// word's bits end, so both are handled without a branch.
void SignScanner::QueuePassed(const ListVisit& visit, size_t first_row,
                              std::span<const float> floors, const uint16_t* passed) {
  std::array<uint64_t, kStretchRows / 64> words;
  std::array<uint32_t, kStretchRows / 64> starts;
  size_t count = 0;
  for (uint32_t start = 0; start < kStretchRows; start += 64) {
    words[count] = Load<uint64_t>(passed + start / kBlockRows);
    starts[count] = start;
    count += words[count] != 0 ? 1 : 0;
  }
  if (count > 0) out_.PrefetchEntries(visit.probe.query);
  for (size_t i = 0; i < count;) {
    const uint64_t word = words[i];
    const size_t row = starts[i] + std::countr_zero(word);
    words[i] = word & (word - 1);
    i += words[i] == 0 ? 1 : 0;
    queue_.Add(visit, first_row + row, floors[row]);
  }
}

}  // namespace lakevec
