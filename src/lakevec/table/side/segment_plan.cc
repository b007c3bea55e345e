#include "lakevec/table/side/segment_plan.h"

#include <algorithm>
#include <numeric>

namespace lakevec {
namespace {

// A segment stays only if it has this many times the rows that are to be indexed. So there are few
// segments, and a row is encoded again only a few times in its life.
constexpr size_t kSegmentSizeRatio = 4;

SegmentSize SizeOf(const SourceCoverage& coverage, const SideFolder& folder, size_t number) {
  const IndexSources& sources = coverage.segment_sources()[number];
  const SideSegment& stored = coverage.column().segments[number];
  return {static_cast<size_t>(sources.meta.rows()), coverage.PresentRows(sources),
          coverage.IsDamaged(number) || (!stored.name.empty() && !folder.Has(stored))};
}

std::vector<IndexSources> GroupParts(const SourceCoverage& coverage,
                                     const std::vector<bool>& is_covered, size_t max_rows) {
  std::vector<IndexSources> groups;
  size_t rows = 0;
  for (uint32_t part = 0; coverage.IsPresent(part); ++part) {
    const SideSource& source = coverage.sources()[part];
    if (is_covered[part]) continue;
    if (groups.empty() || rows + source.rows > max_rows) {
      groups.emplace_back();
      rows = 0;
    }
    groups.back().meta.files.push_back({source.path, source.rows});
    groups.back().parts.push_back(part);
    rows += source.rows;
  }
  return groups;
}

}  // namespace

std::vector<bool> ChooseSegmentsToKeep(std::span<const SegmentSize> segments, size_t new_rows,
                                       size_t max_rows) {
  std::vector<bool> keeps(segments.size());
  size_t to_index = new_rows;
  for (size_t i = 0; i < segments.size(); ++i) {
    keeps[i] = !segments[i].is_damaged && 2 * segments[i].present_rows > segments[i].stored_rows;
    if (!keeps[i]) to_index += segments[i].present_rows;
  }
  std::vector<size_t> smallest_first(segments.size());
  std::iota(smallest_first.begin(), smallest_first.end(), 0);
  std::ranges::stable_sort(smallest_first, {}, [&](size_t i) { return segments[i].present_rows; });
  for (const size_t i : smallest_first) {
    const size_t rows = segments[i].present_rows;
    if (!keeps[i] || rows >= kSegmentSizeRatio * to_index || rows + to_index > max_rows) continue;
    keeps[i] = false;
    to_index += rows;
  }
  return keeps;
}

SegmentPlan PlanSegments(const SourceCoverage& coverage, const SideFolder& folder,
                         size_t max_rows) {
  const std::vector<IndexSources>& segments = coverage.segment_sources();
  std::vector<SegmentSize> sizes;
  for (size_t i = 0; i < segments.size(); ++i) sizes.push_back(SizeOf(coverage, folder, i));

  SegmentPlan plan{ChooseSegmentsToKeep(sizes, coverage.uncovered_rows(), max_rows)};
  std::vector<bool> is_covered(coverage.files().parts.size());
  for (size_t i = 0; i < segments.size(); ++i) {
    if (plan.keeps[i]) {
      for (const uint32_t part : segments[i].parts) is_covered[part] = true;
    } else if (!plan.largest_retired && !sizes[i].is_damaged) {
      plan.largest_retired = i;
    }
  }
  plan.groups = GroupParts(coverage, is_covered, max_rows);
  return plan;
}

size_t SegmentPlan::rows() const {
  size_t total = 0;
  for (const IndexSources& group : groups) total += group.meta.rows();
  return total;
}

SideColumn SegmentPlan::Apply(SideColumn column, std::vector<SideSegment> built) const {
  const std::vector<SideSegment> former = std::exchange(column.segments, {});
  for (size_t i = 0; i < keeps.size(); ++i) {
    if (keeps[i]) column.segments.push_back(former[i]);
  }
  std::ranges::move(built, std::back_inserter(column.segments));
  std::ranges::stable_sort(column.segments, std::greater(), &SideSegment::vectors);
  return column;
}

}  // namespace lakevec
