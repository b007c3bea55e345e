// The first step of every search: what there is to search, as one split for each bucket.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "lakevec/search/request.h"
#include "lakevec/table/version/version.h"

namespace lakevec {

inline constexpr size_t kMaxSearchedRows = std::numeric_limits<uint32_t>::max();

// Consecutive parts of a plan.
struct PartRange {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// A payload, and the parts that it covers.
struct IndexedParts {
  const Segment* segment;
  const Cached<Bitmap>* excluded;
  PartRange parts;
};

struct BucketSplit {
  std::shared_ptr<const Bucket> bucket;
  std::shared_ptr<const Selection> selection;
  std::vector<IndexedParts> indexed;  // The oldest and largest first: it sets the tightest bounds.
  PartRange parts;      // All of them. Neither a filter nor the width changes their order.
  PartRange unindexed;  // Parts that must be scanned.
};

// The buckets that can hold a visible row that passes `filter`, which may be null. Reads no file.
std::vector<std::shared_ptr<const Bucket>> BucketsToSearch(const Version& version,
                                                           const Filter* filter);

// The candidates to keep for each of `k` hits: one number for all buckets, so that how they are
// divided among workers cannot matter. `request` is resolved. Reads no file.
size_t ChooseShortlist(const Version& version, const Filter* filter, const SearchRequest& request,
                       size_t k);

// The rows of all parts are numbered end to end, so a payload's ordinal is a row number less a
// constant, and a candidate fits one integer. The numbers also break ties between equal distances.
struct SearchPlan {
  // `filter` may be null. With `exact`, no payload is used.
  SearchPlan(Context& context, const Version& version, const Filter* filter, bool exact);

  RowRef Locate(uint32_t row) const;
  size_t StoredRows(PartRange range) const {
    return first_rows[range.end] - first_rows[range.begin];
  }
  size_t LiveRows(PartRange range) const;

  std::vector<BucketSplit> splits;
  std::vector<Part> parts;
  std::vector<uint32_t> first_rows = {0};  // Of each part, and then the total.
  size_t live_rows = 0;
  size_t rows_left_out = 0;  // By vector-index.search-mode=fast, which skips what is not indexed.

 private:
  void AddPart(const Part& part);
};

}  // namespace lakevec
