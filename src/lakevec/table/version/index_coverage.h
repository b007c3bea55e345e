// Which of a bucket's data files an index covers.
//
// A *payload* is one index file. It knows rows by *ordinal*: their position when its source files
// are laid end to end. A *segment* is a payload together with those files. Paimon keeps one payload
// for each level, and files that no segment covers are searched exactly.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/format/source_meta.h"
#include "lakevec/table/version/bucket_layout.h"

namespace lakevec {

// Data files in the order that gives their rows ordinals.
struct IndexSources {
  SourceMeta meta;              // The files' names and row counts, as a payload records them.
  std::vector<uint32_t> parts;  // Their positions among the parts of the bucket's LsmTree.
};

struct Segment {
  IndexSources sources;
  const IndexFileMeta* file = nullptr;
  std::shared_ptr<const Payload> payload;  // Null if no row has a vector.
  Calibration calibration;
  // Whether a side or global index lists it. If its payload is lost or damaged, its rows are
  // scanned.
  bool is_optional = false;

  // How many of the payload's candidates must be reranked to find `recall` of the k nearest rows.
  size_t ChooseRerankCount(size_t k, double recall) const;
  bool HasFormerMetric(Context& context) const {
    return payload && payload->HasFormerMetric(context);
  }
};

// A source file of a payload that the planner of a split has left out. It keeps its ordinals, so it
// needs a part, but all of its rows are hidden and it is never read.
struct PrunedFile {
  Part part;
  std::shared_ptr<const Payload> payload;
};

// Immutable.
class IndexCoverage {
 public:
  // Finds the segments among the layout's index files. `layout` must outlive the result. If it
  // `may_be_pruned`, as a split's is, a payload also counts if it lists more than its level's
  // files.
  IndexCoverage(const BucketLayout& layout, bool may_be_pruned);

  // From the oldest level, which is usually the largest, to the newest.
  const std::vector<Segment>& segments() const { return segments_; }
  const Segment* FindSegment(int32_t level) const;
  // The number of files above level 0 that no segment covers.
  size_t CountUnindexedFiles() const;
  // In an LsmTree, the parts of the pruned files follow the parts of the layout.
  const std::vector<PrunedFile>& pruned_files() const { return pruned_files_; }

 private:
  IndexSources AddPrunedFiles(const IndexSources& present, const SourceMeta& listed,
                              const std::shared_ptr<const Payload>& payload);

  const BucketLayout& layout_;
  std::vector<Segment> segments_;
  std::vector<PrunedFile> pruned_files_;
};

// Paimon indexes only the files that a compaction has put above level 0.
inline bool CanBeIndexed(const DataFileMeta& file) {
  return file.level > 0 && file.source == kCompactedFile;
}

// The files of `run` that a payload for its level must list.
IndexSources SourcesOf(const BucketLayout& layout, const SortedRun& run);

// Whether `file` is a payload of the table's vector index, even if its level has since changed.
bool IsPayload(const Definition& definition, const IndexFileMeta& file);
// Whether `file` is a payload of any vector index, even of one that has been replaced or dropped.
bool IsVectorPayload(const Definition& definition, const IndexFileMeta& file);

}  // namespace lakevec
