#include "lakevec/search/plan.h"

#include <algorithm>

namespace lakevec {

SearchPlan::SearchPlan(Context& context, const Version& version, const Filter* filter, bool exact) {
  // Java's default is fast. Here only an explicit setting may leave rows out.
  const Options& options = version.definition->options;
  const bool fast = !exact && version.definition->index &&
                    options.Choice("vector-index.search-mode",
                                   options.Text("global-index.search-mode")) == "fast";

  for (const auto& [id, bucket] : version.buckets) {
    const auto selection = bucket->Select(context, filter);
    const Tree* tree = selection->tree.get();
    if (tree->parts.empty()) continue;
    BucketSplit& split = splits.emplace_back(BucketSplit{bucket, selection});
    std::vector<bool> covered(tree->parts.size());
    for (size_t s = 0; s < bucket->segments().size(); ++s) {
      const Segment& segment = bucket->segments()[s];
      const auto begin = static_cast<uint32_t>(parts.size());
      for (const uint32_t source : segment.sources.parts) {
        covered[source] = true;
        const uint32_t part = AddPart(tree->parts[source]);
        if (exact) split.unindexed.push_back(part);
      }
      if (!exact && segment.payload) {
        split.indexed.push_back(
            {&segment, &selection->excluded[s], begin, static_cast<uint32_t>(parts.size())});
      }
    }
    for (size_t i = 0; i < covered.size(); ++i) {
      if (covered[i]) continue;
      if (fast) {
        rows_left_out += tree->parts[i].live_rows();
      } else {
        split.unindexed.push_back(AddPart(tree->parts[i]));
      }
    }
  }
}

uint32_t SearchPlan::AddPart(const Part& part) {
  if (part.file->rows() >= std::numeric_limits<uint32_t>::max() - first_rows.back()) {
    Fail(Errc::kUnsupported, "one search can cover at most 2^32 - 2 stored rows");
  }
  parts.push_back(part);
  first_rows.push_back(first_rows.back() + part.file->rows());
  live_rows += part.live_rows();
  return parts.size() - 1;
}

RowRef SearchPlan::Locate(uint32_t row) const {
  const uint32_t part = std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
  return {part, row - first_rows[part]};
}

}  // namespace lakevec
