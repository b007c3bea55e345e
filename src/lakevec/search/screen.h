// Keeps out of a shard's shortlists the rows that its plan does not hide: those whose keys a query
// excludes, and those that fail a deferred filter (plan.h). They are removed before they can count
// as hits, so the stopping rule makes up for them as it does for hidden rows.
#pragma once

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/search/exclusions.h"
#include "lakevec/search/plan.h"
#include "lakevec/search/row_hashes.h"

namespace lakevec {

struct ExcludedRows {
  const RowHashes* keys = nullptr;  // Null if nothing is excluded.
  Exclusions exclusions;

  // For some of the queries, renumbered from 0.
  ExcludedRows Select(std::span<const uint32_t> queries) const {
    return {keys, exclusions.Select(queries)};
  }
  ExcludedRows Slice(size_t first, size_t count) const;
};

// Returns null if there is nothing to screen. Only `excluded` is copied.
Shortlists::Screen MakeScreen(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                              size_t queries, const ExcludedRows& excluded);

// Estimates the share of the live rows that pass, from the same few rows each time.
double SamplePassingShare(Context& context, std::span<const Part> parts,
                          const Predicate& predicate);

}  // namespace lakevec
