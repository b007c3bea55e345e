#include <algorithm>
#include <bit>

#include "lakevec/ann/ivf/list_scanners.h"

namespace lakevec {
namespace {

// Checking for cancellation reads the clock, which takes as long as scanning some 50 rows.
constexpr size_t kSignRowsPerCheck = 16384;
// Few words of 64 rows have more that pass.
constexpr size_t kBitsAtOnce = 3;
// See ScoreLowestFloors.
constexpr size_t kFloorColumns = 2 * kBlockRows;

}  // namespace

SignScanner::SignScanner(Context& context, const ListQueries& queries, const IndexSearch& search,
                         Shortlists& out)
    : context_(context),
      queries_(std::get<SignQueries>(queries.rounded)),
      first_query_(queries.first),
      search_(search),
      out_(out) {}

void SignScanner::Scan(ListPass pass) {
  std::span<const uint8_t> ahead = pass.next_bytes();
  for (size_t i = 0; i < pass.probes.size(); ++i) {
    const auto next = i + 1 < pass.probes.size() ? pass.probes.subspan(i + 1) : pass.later_probes;
    if (!next.empty() && next[0].query != pass.probes[i].query) {
      queries_.Prefetch(next[0].query - first_query_);
      out_.PrefetchBound(next[0].query);
    }
    ScanFor(*pass.list, pass.probes[i], ahead);
  }
  last_list_ = std::move(pass.list);
}

// Also prefetches some of `ahead`, and removes that from it.
void SignScanner::ScanFor(const PackedList& list, ListProbe probe,
                          std::span<const uint8_t>& ahead) {
  const auto& rows = std::get<SignedRows>(list.rows);
  std::optional<SignQueries> rounded_again;
  Visit& visit = visits_[visit_ == visits_.data() ? 1 : 0];
  visit.rows = &rows;
  visit.ordinals = list.ordinals.data();
  visit.probe = probe;
  rows.Prepare(context_, queries_, probe.query - first_query_, search_.sign_deviations,
               search_.bias, rounded_again, visit.query);
  for (size_t first = 0; first < rows.blocks().rows(); first += kStretchRows) {
    Tile tile = rows.blocks().TileAt(first, kStretchRows);
    tile.ahead = ahead.data();
    tile.ahead_lines = std::min(ahead.size() / kLineBytes, 2 * tile.blocks * tile.code_lines);
    ahead = ahead.subspan(tile.ahead_lines * kLineBytes);
    visit.query.floors.bound = out_.bound(probe.query);
    passed_.fill(0);
    kernels_.score_signs(visit.query.floors, tile, floors_.data(), passed_.data());
    ScoreWaiting();
    visit_ = &visit;

    const size_t count = tile.blocks * kBlockRows;
    if (!out_.has_bound(probe.query)) ScoreLowestFloors(first, count);
    AddPassed(first, count);
    rows_since_check_ += count;
    if (rows_since_check_ >= kSignRowsPerCheck) {
      rows_since_check_ = 0;
      context_.Check();
    }
  }
  if (rounded_again) ScoreWaiting();
}

// Until a query has a bound, every row passes. So the most promising rows are scored first, which
// gives a short shortlist a tight bound at once. To find them quickly, the floors are dealt into
// kFloorColumns columns, and the limit is chosen among the columns' minima.
void SignScanner::ScoreLowestFloors(size_t first, size_t rows) {
  if (rows <= kFloorColumns) return;
  std::array<float, kFloorColumns> minima;
  std::array<uint32_t, kFloorColumns> places;
  kernels_.fold_minima(floors_.data(), rows, kFloorColumns, minima.data());
  kernels_.count_smaller(minima.data(), kFloorColumns, places.data());
  float limit = std::numeric_limits<float>::lowest();
  for (size_t i = 0; i < kFloorColumns; ++i) {
    limit = std::max(limit, places[i] < out_.capacity() ? minima[i] : limit);
  }
  const auto lowest =
      std::span(chosen_).first(kernels_.find_at_most(floors_.data(), rows, limit, chosen_.data()));
  for (const uint32_t row : lowest) passed_[row / kBlockRows] &= ~(1U << row % kBlockRows);
  AddWaiting(first, lowest);
  ScoreWaiting();
}

// The CPU cannot predict how many bits a word has, so they are taken a few at a time.
void SignScanner::AddPassed(size_t first, size_t rows) {
  size_t count = 0;
  for (size_t word = 0; word < rows; word += 64) {
    auto rest = Load<uint64_t>(&passed_[word / kBlockRows]);
    do {
      for (size_t i = 0; i < kBitsAtOnce; ++i, rest &= rest - 1) {
        chosen_[count] = word + std::countr_zero(rest | uint64_t{1} << 63);
        count += rest != 0 ? 1 : 0;
      }
    } while (rest != 0);
  }
  AddWaiting(first, std::span(chosen_).first(count));
}

// `rows` count from `first`, as `floors_` does.
void SignScanner::AddWaiting(size_t first, std::span<const uint32_t> rows) {
  float bound = out_.bound(visit_->probe.query);
  for (const uint32_t row : rows) {
    const uint32_t* const ordinal = &visit_->ordinals[first + row];
    if (floors_[row] > bound || (search_.excluded != nullptr && search_.excluded->Test(*ordinal))) {
      continue;
    }
    visit_->rows->PrefetchBytes(first + row);
    __builtin_prefetch(ordinal);
    waiting_[waiting_count_] = first + row;
    waiting_floors_[waiting_count_] = floors_[row];
    if (++waiting_count_ < kMaxWaiting) continue;
    ScoreWaiting();
    bound = out_.bound(visit_->probe.query);
  }
}

void SignScanner::ScoreWaiting() {
  if (waiting_count_ == 0) return;
  const auto& [rows, ordinals, probe, query] = *visit_;
  const float bound = out_.bound(probe.query);
  const auto scored = std::span(waiting_).first(std::exchange(waiting_count_, 0));
  std::array<float, kMaxWaiting> scores;
  rows->Distances(query, scored, scores.data());
  uint64_t within = 0;
  for (size_t i = 0; i < scored.size(); ++i) {
    scores[i] = std::max(waiting_floors_[i], scores[i]);
    within |= uint64_t{scores[i] <= bound} << i;
  }
  if (within == 0) return;
  const auto lock = out_.Lock(probe.query);
  for (; within != 0; within &= within - 1) {
    const int i = std::countr_zero(within);
    out_.Offer(probe.query, {scores[i], search_.first_row + ordinals[scored[i]]}, probe.rank);
  }
}

}  // namespace lakevec
