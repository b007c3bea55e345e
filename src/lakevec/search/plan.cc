#include "lakevec/search/plan.h"

#include <algorithm>

#include "lakevec/search/search_options.h"

namespace lakevec {

SearchPlan::SearchPlan(Context& context, const Version& version, const Filter* filter, bool exact) {
  const bool fast = !exact && SkipsUnindexedFiles(*version.definition);
  for (const auto& [id, bucket] : version.buckets) {
    const auto selection = bucket->Select(context, filter);
    const Tree* tree = selection->tree.get();
    if (tree->parts.empty()) continue;
    BucketSplit& split = splits.emplace_back(BucketSplit{bucket, selection});
    const auto next = [&] { return static_cast<uint32_t>(parts.size()); };
    const uint32_t first_part = next();
    std::vector<bool> covered(tree->parts.size());
    for (size_t s = 0; s < bucket->segments().size(); ++s) {
      const Segment& segment = bucket->segments()[s];
      const uint32_t begin = next();
      for (const uint32_t source : segment.sources.parts) {
        covered[source] = true;
        AddPart(tree->parts[source]);
      }
      if (!exact && segment.payload) {
        split.indexed.push_back({&segment, &selection->excluded[s], {begin, next()}});
      }
    }
    // An exact search numbers the rows as any other does, so that it breaks ties alike.
    split.unindexed.begin = exact ? first_part : next();
    for (size_t i = 0; i < covered.size(); ++i) {
      if (covered[i]) continue;
      if (fast) {
        rows_left_out += tree->parts[i].live_rows();
      } else {
        AddPart(tree->parts[i]);
      }
    }
    split.unindexed.end = next();
  }
}

void SearchPlan::AddPart(const Part& part) {
  if (part.file->rows() >= std::numeric_limits<uint32_t>::max() - first_rows.back()) {
    Fail(Errc::kUnsupported, "one search can cover at most 2^32 - 2 stored rows");
  }
  parts.push_back(part);
  first_rows.push_back(first_rows.back() + part.file->rows());
  live_rows += part.live_rows();
}

size_t SearchPlan::LiveRows(PartRange range) const {
  size_t live = 0;
  for (uint32_t part = range.begin; part < range.end; ++part) live += parts[part].live_rows();
  return live;
}

RowRef SearchPlan::Locate(uint32_t row) const {
  const uint32_t part = std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
  return {part, row - first_rows[part]};
}

}  // namespace lakevec
