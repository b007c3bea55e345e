// Answers a filter's comparisons, IN lists and list memberships for one data file without a pass
// over its rows. An index covers one path (Expression::path), and every row, hidden or not. Files
// never change, so it is built on first use and stays in the cache across commits.
//
// It holds the distinct values in order, and the rows in the order of their values, so any range of
// values is a run of that list. A long run is cut from *prefix* bitmaps, which hold the rows before
// evenly spaced points of the list. A column that is already in order, as the first of a key is,
// needs neither.
#pragma once

#include <atomic>
#include <map>

#include "lakevec/base/bitmap.h"
#include "lakevec/base/context.h"
#include "lakevec/base/recent_slots.h"
#include "lakevec/filter/expression.h"

namespace lakevec {

class DataFile;

// Immutable, so threads may share it.
class ValueIndex {
 public:
  // `chunks` has a value for each row. For arrays, it is their elements that are indexed.
  explicit ValueIndex(const Columns& chunks);

  // The rows that pass `leaf`, whose subject must have this index's path.
  Bitmap Passing(const Predicate& leaf) const;
  size_t MemoryBytes() const;

 private:
  struct Run {
    size_t begin;
    size_t end;
  };

  void SortRows(const Column& entries, std::span<const uint32_t> row_of_entry);
  void AddPrefixes();
  void AddLongRuns();
  Run RunOf(const Datum& value) const;
  Bitmap Prefix(size_t length) const;
  void AddRun(Run run, Bitmap& out) const;

  Bitmap has_value_;  // The rows that are not null.
  // Ascending. If `starts_` is empty, there is one for each row, and a run is one of row numbers.
  Column values_;
  std::vector<uint32_t> starts_;  // Where each value's run begins in `rows_`, and then the end.
  std::vector<uint32_t> rows_;
  // Element i has the first i * `prefix_step_` of `rows_`. The last has them all.
  std::vector<Bitmap> prefixes_;
  size_t prefix_step_ = 0;
  // A row of arrays is in several runs, which prefixes cannot tell apart. So each long run has its
  // own bitmap instead, under the position at which it begins.
  std::map<size_t, Bitmap> long_runs_;
};

// One file's indexes. Thread-safe.
class ValueIndexCache {
 public:
  // Returns the index of `subject` if it is loaded, or if `may_build` and it can be built. It
  // cannot if it would be too large, or if evaluating the subject fails for some row.
  std::shared_ptr<const ValueIndex> Find(Context& context, const DataFile& file,
                                         const Expression& subject, bool may_build) const;

 private:
  struct Slot {
    Cached<ValueIndex> index;
    std::atomic<bool> was_built = false;
    std::atomic<bool> is_impossible = false;
  };

  mutable RecentSlots<std::string, Slot> slots_;
};

}  // namespace lakevec
