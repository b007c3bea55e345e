// One LSM tree as one snapshot has it: its data files, deletion vectors and index payloads.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/filter/filter.h"
#include "lakevec/format/source_meta.h"
#include "lakevec/format/split.h"
#include "lakevec/table/files/key_merge.h"
#include "lakevec/table/version/store.h"

namespace lakevec {

// Sorted runs, oldest first.
struct LsmTree {
  std::vector<Part> parts;
  std::vector<SortedRun> runs;
  size_t own_bytes = 0;  // Held by parts that exist only in memory.

  size_t live_rows(const SortedRun& run) const;
  size_t MemoryBytes() const;
};

// The files of one level that can be indexed, in the order that gives their rows ordinals.
struct IndexSources {
  SourceMeta meta;
  std::vector<uint32_t> parts;
};

// A level together with the payload that covers it.
struct Segment {
  IndexSources sources;
  const IndexFileMeta* file = nullptr;
  std::shared_ptr<const Payload> payload;  // Null if no row has a vector.
  Calibration calibration;

  size_t ChooseRerankCount(size_t k, double recall) const;
  bool HasFormerMetric(Context& context) const {
    return payload && payload->HasFormerMetric(context);
  }
};

// The rows that a read is to consider: those visible, and passing its filter if it has one.
struct Selection {
  std::shared_ptr<const LsmTree> tree;   // It has no parts at all if the partition is ruled out.
  std::vector<Cached<Bitmap>> excluded;  // For each segment, the tree's hidden rows by ordinal.
  size_t own_bytes = 0;

  size_t MemoryBytes() const { return own_bytes; }
};

// Immutable and thread-safe. Versions share a bucket until a commit changes it.
class Bucket {
 public:
  // `files` are in the order of their commits. `planned` is set if they come from a split, whose
  // planner may have left out the files and rows that fail its filter.
  Bucket(std::shared_ptr<Store> store, std::shared_ptr<const Definition> definition, BucketId id,
         std::vector<ManifestEntry> files, std::vector<IndexFileMeta> index_files,
         std::optional<RowRanges> planned = std::nullopt);

  Store& store() const { return *store_; }
  const std::shared_ptr<const Definition>& definition() const { return definition_; }
  const BucketId& id() const { return id_; }

  // In the order of a LsmTree's parts: the highest level first, each by key, and level 0 last.
  const std::vector<ManifestEntry>& files() const { return files_; }
  const std::vector<SortedRun>& runs() const { return runs_; }
  size_t upper_runs() const { return upper_runs_; }  // Those above level 0.
  bool has_level0() const { return upper_runs_ < runs_.size(); }
  std::span<const ManifestEntry> level0_files() const;
  // The first of files(), which readers see.
  std::span<const ManifestEntry> visible_files() const;
  int64_t next_sequence() const;

  const std::vector<IndexFileMeta>& index_files() const { return index_files_; }
  // Whether `file` is a payload of the table's vector index, current or not.
  bool IsPayload(const IndexFileMeta& file) const;
  // Whether it is a payload of any vector index, perhaps one that has been replaced or dropped.
  bool IsVectorPayload(const IndexFileMeta& file) const;
  IndexSources SourcesOf(const SortedRun& run) const;
  const std::deque<Segment>& segments() const { return segments_; }
  const Segment* FindSegment(int32_t level) const;
  // The files above level 0 that no segment covers.
  size_t CountUnindexedFiles() const;

  // The same bucket with other contents.
  std::shared_ptr<const Bucket> With(std::vector<ManifestEntry> files,
                                     std::vector<IndexFileMeta> index_files) const;
  // The same bucket with more files, committed after its own.
  std::shared_ptr<const Bucket> Appending(std::span<const ManifestEntry> entries) const;
  bool SameContents(const Bucket& other) const;

  // Every file, with its deletion vector.
  std::shared_ptr<const LsmTree> Stored(Context& context) const;
  // What a reader sees: exactly one live row for each key. The parts start as those of Stored.
  std::shared_ptr<const LsmTree> Visible(Context& context) const;
  bool has_read_deletions() const { return stored_.is_loaded(); }
  // `filter` may be null. The results of the last few filters stay in the cache.
  std::shared_ptr<const Selection> Select(Context& context, const Filter* filter) const;

 private:
  void ArrangeRuns();
  void FindSegments();
  IndexSources AdoptSources(const IndexSources& present, const SourceMeta& claim);
  std::shared_ptr<LsmTree> ReadDeletions(Context& context) const;
  void HideUnplannedRows(Context& context, LsmTree& tree) const;
  std::shared_ptr<const Cached<Selection>> SlotFor(const Filter& filter) const;

  std::shared_ptr<Store> store_;
  std::shared_ptr<const Definition> definition_;
  BucketId id_;
  std::vector<ManifestEntry> files_;
  std::vector<IndexFileMeta> index_files_;
  std::optional<RowRanges> planned_;
  // With nothing hidden. After those of `files_` come stand-ins for the files that a payload covers
  // but the planner left out. They keep their ordinals, and are never read.
  std::vector<Part> parts_;
  std::vector<SortedRun> runs_;
  size_t upper_runs_ = 0;
  std::deque<Segment> segments_;
  Cached<LsmTree> stored_;
  Cached<LsmTree> visible_;
  Cached<Selection> unfiltered_;
  mutable std::mutex mutex_;  // Guards `filtered_`, whose latest is first.
  mutable std::list<std::pair<std::string, std::shared_ptr<const Cached<Selection>>>> filtered_;
};

inline bool CanBeIndexed(const DataFileMeta& file) {
  return file.level > 0 && file.source == kCompactedFile;
}

}  // namespace lakevec
