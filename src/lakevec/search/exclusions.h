// The keys that each query of a batch may not return, such as the items that a user has seen.
//
// Looking every key up in the table would cost more than the search. So each query has a small set
// of its keys' hashes, in which only its candidates are looked up (screen.h).
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/table/write/write.h"

namespace lakevec {

// Immutable, so threads may share it. A copy shares the sets.
class Exclusions {
 public:
  using Counts = std::optional<std::vector<int64_t>>;

  Exclusions() = default;
  // Each batch has just the columns of the primary key. `counts` says how many of their rows belong
  // to each query in turn. Without it, all belong to every query.
  Exclusions(Context& context, std::span<const Columns> batches, const Counts& counts);
  static Exclusions Read(Context& context, const Definition& definition, const BatchSource& keys,
                         const Counts& counts);

  // Throws kInvalidArgument unless these are for that many queries.
  void CheckQueries(size_t queries) const;
  // Those of some of the queries, renumbered from 0.
  Exclusions Select(std::span<const uint32_t> queries) const;

  // `hash` is that of a key, as RowHashes gives it.
  bool Has(size_t query, uint64_t hash) const;

 private:
  struct Slots;
  // An open-addressed table among the slots. Its size is a power of two.
  struct Set {
    size_t first;
    size_t mask;
  };

  std::shared_ptr<const Slots> slots_;
  std::vector<Set> sets_;  // By query, unless `is_shared_`.
  bool is_shared_ = true;
};

}  // namespace lakevec
