#include "lakevec/ann/core/shortlists.h"

#include <algorithm>
#include <unordered_map>

#include "lakevec/ann/core/sort_candidates.h"

namespace lakevec {
namespace {

// A list is pruned when it has grown by half, but by at least this many entries.
constexpr size_t kMinOffersPerPrune = 16;
// Room for this many entries is made at once, to save short lists several reallocations.
constexpr size_t kMaxReservedEntries = 64;
// Up to this length, sorting a list again is quicker than merging its new entries into it.
constexpr size_t kMaxSortedWhole = 256;

}  // namespace

Shortlists::Shortlists(size_t queries, size_t capacity, const RowGroups* groups, Screen screen)
    : capacity_(capacity), groups_(groups), screen_(std::move(screen)), lists_(queries) {
  for (List& list : lists_) list.prune_at = capacity;
}

// Allocating here, and not in the constructor, leaves it to the many threads that offer.
void Shortlists::Reserve(List& list) const {
  list.entries.reserve(std::min(capacity_ + 2 * kMinOffersPerPrune, kMaxReservedEntries));
}

void Shortlists::Prune(List& list) const {
  std::vector<Entry>& entries = list.entries;
  if (screen_ && list.sorted < entries.size()) screen_(&list - lists_.data(), entries, list.sorted);
  if (entries.size() <= kMaxSortedWhole) {
    SortCandidates(std::span(entries), &Entry::candidate);
  } else {
    SortCandidates(std::span(entries).subspan(list.sorted), &Entry::candidate);
    std::ranges::inplace_merge(entries, entries.begin() + list.sorted, std::less(),
                               &Entry::candidate);
  }
  if (groups_ == nullptr) {
    CutBack(list, entries);
  } else {
    CutBack(list, ThinGroups(entries));
  }
  const size_t kept = entries.size();
  list.prune_at = std::max(capacity_, kept + std::max(kept / 2, kMinOffersPerPrune));
}

// Drops the rows beyond a group's quota. Marks the nearest row of each group, and returns those.
std::vector<Shortlists::Entry> Shortlists::ThinGroups(std::vector<Entry>& entries) const {
  std::unordered_map<uint64_t, size_t> rows_seen;
  std::vector<Entry> leaders;
  size_t kept = 0;
  for (Entry entry : entries) {
    const size_t nearer_rows = rows_seen[groups_->group_of(entry.candidate.row())]++;
    entry.leads_group = nearer_rows == 0;
    if (entry.leads_group) leaders.push_back(entry);
    if (nearer_rows < groups_->rows_each) entries[kept++] = entry;
  }
  entries.resize(kept);
  return leaders;
}

// Ends a sorted list at the end of its capacity or of its margin, whichever is later.
void Shortlists::CutBack(List& list, std::span<const Entry> leaders) const {
  Candidate bound = NoBound();
  if (leaders.size() >= capacity_) {
    if (leaders.size() >= kMaxGrowth * capacity_)
      bound = leaders[kMaxGrowth * capacity_ - 1].candidate;
    Candidate end = leaders[capacity_ - 1].candidate;
    if (const size_t k = list.margin.k; k > 0) {
      end = std::max(end, {list.margin.LimitBehind(leaders[k - 1].candidate.distance()), 0});
    }
    bound = std::min(bound, end);
    while (bound < list.entries.back().candidate) list.entries.pop_back();
  }
  list.bound.store(bound, std::memory_order_relaxed);
  list.sorted = list.entries.size();
}

void Shortlists::OfferAgain(size_t query, std::vector<Candidate> candidates) {
  std::ranges::sort(candidates, {}, &Candidate::row);
  Sorted(query);
  List& list = lists_[query];
  std::erase_if(list.entries, [&](const Entry& held) {
    const auto same =
        std::ranges::lower_bound(candidates, held.candidate.row(), {}, &Candidate::row);
    if (same == candidates.end() || same->row() != held.candidate.row()) return false;
    *same = std::min(*same, held.candidate);
    return true;
  });
  list.sorted = list.entries.size();
  for (const Candidate candidate : candidates) list.entries.push_back({candidate});
  Prune(list);
}

void Shortlists::Widen(size_t query, RerankMargin margin) {
  List& list = lists_[query];
  // Apply the old margin first, so that it does not matter which offers were still pending.
  Sorted(query);
  list.margin = {margin.k, std::max(list.margin.fixed, margin.fixed),
                 std::max(list.margin.per_root, margin.per_root)};
  if (!list.entries.empty()) Prune(list);
}

size_t Shortlists::CountContenders(size_t query) {
  const RerankMargin margin = lists_[query].margin;
  if (margin.k == 0) return 0;
  float limit = std::numeric_limits<float>::infinity();
  size_t count = 0;
  for (const Entry& entry : Sorted(query)) {
    if (!(entry.candidate.distance() < limit)) break;
    if (entry.leads_group && ++count == margin.k)
      limit = margin.LimitBehind(entry.candidate.distance());
  }
  return count;
}

std::span<const Shortlists::Entry> Shortlists::Sorted(size_t query) {
  List& list = lists_[query];
  if (list.sorted < list.entries.size()) Prune(list);
  return list.entries;
}

std::vector<Candidate> Shortlists::Take(size_t query) {
  std::vector<Candidate> candidates(Sorted(query).size());
  List& list = lists_[query];
  std::ranges::transform(list.entries, candidates.begin(), &Entry::candidate);
  list.entries = std::vector<Entry>();
  list.sorted = 0;
  return candidates;
}

void Shortlists::Settle(size_t query) {
  for (Entry& entry : lists_[query].entries) entry.found_at = 0;
}

void Shortlists::Withdraw(size_t query) {
  Sorted(query);
  List& list = lists_[query];
  std::erase_if(list.entries, [](const Entry& entry) { return entry.found_at != 0; });
  list.sorted = list.entries.size();
  Prune(list);
}

}  // namespace lakevec
