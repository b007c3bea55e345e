#include "lakevec/table/side/side_builder.h"

#include <algorithm>
#include <numeric>

#include "lakevec/ann/index_builder.h"
#include "lakevec/base/text.h"
#include "lakevec/table/version/level_vectors.h"

namespace lakevec {
namespace {

// A segment stays only if it has this many times the rows that are to be indexed. So there are few
// segments, and a row is encoded again only a few times in its life.
constexpr size_t kSegmentSizeRatio = 4;

SegmentSize SizeOf(const ColumnCoverage& coverage, const SideFolder& folder, size_t number) {
  const Segment& segment = coverage.segments()[number];
  SegmentSize size{static_cast<size_t>(segment.sources.meta.rows()), coverage.PresentRows(segment)};
  if (!segment.payload) return size;
  const SideSegment& stored = coverage.column().segments[number];
  size.is_damaged = segment.payload->is_damaged() || !folder.Has(stored);
  return size;
}

std::vector<IndexSources> GroupParts(const ColumnCoverage& coverage,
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

class SegmentUpdater {
 public:
  SegmentUpdater(Context& context, const ColumnCoverage& coverage, const SideFolder& folder,
                 NewFiles& new_files, Pins& opened)
      : context_(context),
        coverage_(coverage),
        field_(coverage.field()),
        folder_(folder),
        new_files_(new_files),
        opened_(opened) {}

  SideColumn Run() {
    const SegmentPlan plan = PlanSegments(coverage_, folder_, kMaxSideSegmentRows);
    largest_retired_ = plan.largest_retired;
    SideColumn column = coverage_.column();
    column.segments.clear();
    for (size_t i = 0; i < plan.keeps.size(); ++i) {
      if (plan.keeps[i]) column.segments.push_back(coverage_.column().segments[i]);
    }
    for (const IndexSources& sources : plan.groups) column.segments.push_back(Build(sources));
    std::ranges::stable_sort(column.segments, std::greater(), &SideSegment::vectors);
    return column;
  }

 private:
  // Offers the model of the largest segment that is being replaced. The rows of that segment's
  // files that are still there stay in their lists. `old_index` keeps the result's index alive.
  std::optional<Predecessor> Inherit(const IndexSources& sources, const LevelVectors& vectors,
                                     std::shared_ptr<const IvfIndex>& old_index) const {
    const Segment* old = largest_retired_;
    if (old == nullptr || !old->payload || !old->calibration.baseline) return std::nullopt;
    const bool is_whole = TryPayload(*old, [&] {
      old_index = std::dynamic_pointer_cast<const IvfIndex>(old->payload->Open(context_));
      if (old_index) old_index->CheckStructure(context_);
    });
    if (!is_whole || !old_index) return std::nullopt;
    Predecessor predecessor{old_index.get(), *old->calibration.baseline};
    for (const uint32_t part : old->sources.parts) {
      const bool stays = std::ranges::binary_search(sources.parts, part);
      for (uint32_t row = 0; row < coverage_.files().parts[part].file->rows(); ++row) {
        predecessor.new_ordinals.push_back(stays ? vectors.OrdinalOf({part, row})
                                                 : Predecessor::kGone);
      }
    }
    return predecessor;
  }

  // Deleted and superseded rows are indexed too, since an earlier snapshot may show them.
  SideSegment Build(const IndexSources& sources) {
    const LevelVectors vectors(field_, coverage_.files(), sources);
    const BuildOptions options =
        SideBuildOptions(field_.index, field_.metric, field_.dim, coverage_.column().options);
    IndexBuilder builder(context_, vectors, options);
    if (vectors.rows_of_other_lengths() > 0) {
      context_.Warn(DescribeOtherLengths(field_, vectors.rows_of_other_lengths()));
    }
    SideSegment segment{.vectors = static_cast<int64_t>(builder.rows())};
    for (const uint32_t part : sources.parts) segment.sources.push_back(coverage_.sources()[part]);
    if (segment.vectors == 0) return segment;

    std::shared_ptr<const IvfIndex> old_index;
    const std::optional<Predecessor> predecessor = Inherit(sources, vectors, old_index);
    segment.name = new_files_.Name(kSideSegmentPrefix);
    CheckedSink sink(new_files_.Create(folder_.PathOf(segment.name)));
    builder.Write(predecessor ? &*predecessor : nullptr, sink);
    sink.Finish();
    segment.bytes = static_cast<int64_t>(sink.seal().bytes);
    segment.checksum = sink.seal().checksum;

    const auto payload = OpenSidePayload(*coverage_.version()->store, folder_, field_, segment);
    segment.calibration = builder.Measure(*payload->Open(context_)).ToProperties(options.type);
    opened_.push_back(payload);
    return segment;
  }

  Context& context_;
  const ColumnCoverage& coverage_;
  const VectorField& field_;
  const SideFolder& folder_;
  NewFiles& new_files_;
  Pins& opened_;
  const Segment* largest_retired_ = nullptr;
};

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

SegmentPlan PlanSegments(const ColumnCoverage& coverage, const SideFolder& folder,
                         size_t max_rows) {
  const std::vector<Segment>& segments = coverage.segments();
  std::vector<SegmentSize> sizes;
  for (size_t i = 0; i < segments.size(); ++i) sizes.push_back(SizeOf(coverage, folder, i));

  SegmentPlan plan{ChooseSegmentsToKeep(sizes, coverage.uncovered_rows(), max_rows)};
  std::vector<bool> is_covered(coverage.files().parts.size());
  for (size_t i = 0; i < segments.size(); ++i) {
    if (plan.keeps[i]) {
      for (const uint32_t part : segments[i].sources.parts) is_covered[part] = true;
    } else if (plan.largest_retired == nullptr && !sizes[i].is_damaged) {
      plan.largest_retired = &segments[i];
    }
  }
  plan.groups = GroupParts(coverage, is_covered, max_rows);
  return plan;
}

SideColumn UpdateSegments(Context& context, const ColumnCoverage& coverage,
                          const SideFolder& folder, NewFiles& new_files, Pins& opened) {
  return SegmentUpdater(context, coverage, folder, new_files, opened).Run();
}

}  // namespace lakevec
