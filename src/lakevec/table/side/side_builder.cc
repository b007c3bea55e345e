#include "lakevec/table/side/side_builder.h"

#include <arrow/memory_pool.h>

#include <algorithm>

#include "lakevec/ann/index_builder.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/table/version/level_vectors.h"

namespace lakevec {
namespace {

// Building a text segment takes about this many bytes of memory for each byte of its file.
constexpr size_t kTextBuildBytesPerByte = 6;

constexpr size_t kLargeSideBuildBytes = 32 << 20;  // Of vectors.

// Writes the segment's file through `write`, and gives the segment its name and its seal.
void WriteSegment(const SideFolder& folder, NewFiles& new_files, std::string_view prefix,
                  SideSegment& segment, const std::function<void(ByteSink&)>& write) {
  segment.name = new_files.Name(prefix);
  CheckedSink sink(new_files.Create(folder.PathOf(segment.name)));
  write(sink);
  sink.Finish();
  segment.bytes = static_cast<int64_t>(sink.seal().bytes);
  segment.checksum = sink.seal().checksum;
}

// The rows that one build has the memory for, if they are like those of the present segments.
// Merging segments beyond that would only make the same ones again.
size_t MostTextRows(Context& context, const SideColumn& column) {
  size_t rows = 0;
  size_t bytes = 0;
  for (const SideSegment& segment : column.segments) {
    rows += segment.ordinals();
    bytes += segment.bytes;
  }
  if (bytes == 0) return kMaxSideSegmentRows;
  const size_t bytes_per_row = CeilDiv(kTextBuildBytesPerByte * bytes, rows);
  return std::clamp<size_t>(TextBuildBudget(context) / bytes_per_row, 1, kMaxSideSegmentRows);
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
    const SegmentPlan plan = PlanUpdate(context_, coverage_, folder_);
    if (plan.largest_retired) largest_retired_ = &coverage_.segments()[*plan.largest_retired];
    std::vector<SideSegment> built;
    for (const IndexSources& sources : plan.groups) built.push_back(Build(sources));
    return plan.Apply(coverage_.column(), std::move(built));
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
    // A large build often follows a large merge. It cannot reuse what Arrow's allocator has kept
    // from that, nor the holes that other threads have left in the heap.
    if (vectors.ordinals() * vectors.dim() * sizeof(float) >= kLargeSideBuildBytes) {
      arrow::default_memory_pool()->ReleaseUnused();
      TrimHeap();
    }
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
    WriteSegment(folder_, new_files_, kSideSegmentPrefix, segment, [&](ByteSink& sink) {
      builder.Write(predecessor ? &*predecessor : nullptr, sink);
    });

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

SegmentPlan PlanUpdate(Context& context, const SourceCoverage& coverage, const SideFolder& folder) {
  const SideColumn& column = coverage.column();
  return PlanSegments(coverage, folder,
                      column.is_text() ? MostTextRows(context, column) : kMaxSideSegmentRows);
}

SideColumn UpdateSegments(Context& context, const ColumnCoverage& coverage,
                          const SideFolder& folder, NewFiles& new_files, Pins& opened) {
  return SegmentUpdater(context, coverage, folder, new_files, opened).Run();
}

SideColumn UpdateSegments(Context& context, const TextCoverage& coverage, const SideFolder& folder,
                          NewFiles& new_files, Pins& opened) {
  const SegmentPlan plan = PlanUpdate(context, coverage, folder);
  std::vector<SideSegment> built;
  for (const IndexSources& group : plan.groups) {
    std::vector<const DataFile*> files;
    for (const uint32_t part : group.parts)
      files.push_back(coverage.files().parts[part].file.get());
    const auto write = [&](TextIndexBuilder& builder, std::span<const FileRows> indexed) {
      SideSegment& segment = built.emplace_back();
      segment.vectors = static_cast<int64_t>(builder.rows());
      for (const FileRows& rows : indexed) {
        SideSource& source =
            segment.sources.emplace_back(coverage.sources()[group.parts[rows.file]]);
        source.first += rows.first;
        source.rows = rows.count;
      }
      WriteSegment(folder, new_files, TextSegmentPrefix(coverage.column()), segment,
                   [&](ByteSink& sink) { builder.Write(sink); });
      opened.push_back(OpenTextPayload(*coverage.version()->store, folder, segment));
    };
    IndexText(context, files, coverage.position(), coverage.language(), write);
  }
  return plan.Apply(coverage.column(), std::move(built));
}

}  // namespace lakevec
