// A table's rows by the values of a join's `match` columns. With it, a small group of rows is
// searched without a plan of its own, whose cost would grow with the table.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "lakevec/search/nearest.h"

namespace lakevec {

// For one thread at a time.
class MatchIndex {
 public:
  // `request` must be exact. `scope` must outlive the index.
  MatchIndex(Context& context, const SearchScope& scope, const SearchRequest& request,
             std::span<const size_t> columns);

  const NearestRows& nearest() const { return nearest_; }
  const SearchPlan& plan() const { return nearest_.plan(); }
  // The plan's rows that have these values, none of which is null, ascending.
  std::span<const uint32_t> RowsOf(std::span<const Datum> values) const;

 private:
  void AddPart(Context& context, const Definition& definition, uint32_t part,
               std::span<const size_t> columns, std::vector<uint32_t>& rows);
  std::string_view KeyAt(uint32_t entry) const {
    return std::string_view(keys_).substr(starts_[entry], starts_[entry + 1] - starts_[entry]);
  }

  NearestRows nearest_;
  // An *entry* is a live row with no null among the columns. They are numbered in the plan's order.
  std::string keys_;                  // The entries' sort keys, end to end.
  std::vector<size_t> starts_ = {0};  // Where each key begins, and then the end.
  std::vector<uint32_t> entries_;     // By key, and then by number.
  std::vector<uint32_t> rows_;        // The plan's row for each of `entries_`.
  std::deque<Reservation> memory_;
};

}  // namespace lakevec
