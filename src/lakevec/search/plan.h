// The first step of every search: what there is to search, as one split for each bucket.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "lakevec/table/version.h"

namespace lakevec {

// A payload, and the consecutive parts of the plan that it covers.
struct IndexedParts {
  const Segment* segment;
  const Cached<RowFilter>* excluded;
  uint32_t begin;
  uint32_t end;
};

struct BucketSplit {
  std::shared_ptr<const Bucket> bucket;
  std::shared_ptr<const Selection> selection;
  std::vector<IndexedParts> indexed;  // The oldest and largest first: it sets the tightest bounds.
  std::vector<uint32_t> unindexed;    // Parts that must be scanned.
};

// The rows of all parts are numbered end to end, so a payload's ordinal is a row number less a
// constant, and a candidate fits one integer. The numbers also break ties between equal distances.
struct SearchPlan {
  // `filter` may be null. With `exact`, no payload is used.
  SearchPlan(Context& context, const Version& version, const Filter* filter, bool exact);

  RowRef Locate(uint32_t row) const;

  std::vector<BucketSplit> splits;
  std::vector<Part> parts;
  std::vector<uint32_t> first_rows = {0};  // Of each part, and then the total.
  size_t live_rows = 0;
  size_t rows_left_out = 0;  // By vector-index.search-mode=fast, which skips what is not indexed.

 private:
  uint32_t AddPart(const Part& part);
};

}  // namespace lakevec
