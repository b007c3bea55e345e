// Which files one bucket has at one snapshot, and how its data files form sorted runs. This is
// metadata alone: building it reads no data file. Immutable.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "lakevec/table/files/key_merge.h"
#include "lakevec/table/version/row_id_slices.h"
#include "lakevec/table/version/store.h"

namespace lakevec {

// Where a part's rows begin in one of its bucket's files.
struct PartOrigin {
  uint32_t file = 0;  // An index into BucketLayout::files.
  uint32_t first = 0;
};

class BucketLayout {
 public:
  // `files` are in the order of their commits. Throws kCorrupt if two in one level overlap.
  BucketLayout(std::shared_ptr<Store> store, std::shared_ptr<const Definition> definition,
               BucketId id, std::vector<ManifestEntry> files,
               std::vector<IndexFileMeta> index_files);

  Store& store() const { return *store_; }
  const std::shared_ptr<Store>& shared_store() const { return store_; }
  const std::shared_ptr<const Definition>& definition() const { return definition_; }
  const BucketId& id() const { return id_; }

  // The data files, oldest first: the highest level, ordered by key, and so on down to level 0.
  const std::vector<ManifestEntry>& files() const { return files_; }
  // One part for each of files(), with no row hidden. Under data evolution there is instead one for
  // each of slices(), which is otherwise empty.
  const std::vector<Part>& parts() const { return parts_; }
  const std::vector<RowIdSlice>& slices() const { return slices_; }
  // The file from which a part reads `column`. If none is given or no file has it, this is the file
  // under whose name the part's deletions are stored.
  PartOrigin OriginOf(size_t part, std::optional<size_t> column = std::nullopt) const;
  // Each level above 0 is one run, and each level-0 file is another. In an append table, every
  // part is one.
  const std::vector<SortedRun>& runs() const { return runs_; }
  size_t upper_runs() const { return upper_runs_; }  // The number of runs above level 0.
  bool has_level0() const { return upper_runs_ < runs_.size(); }
  std::span<const ManifestEntry> level0_files() const;
  // The leading files() that readers see: all of them, unless level 0 awaits publishing.
  std::span<const ManifestEntry> visible_files() const;
  std::span<const Part> visible_parts() const;
  // A sequence number above that of every stored row.
  int64_t next_sequence() const;

  // The deletion vectors, the payloads, and whatever indexes other engines keep.
  const std::vector<IndexFileMeta>& index_files() const { return index_files_; }

  bool SameContents(const BucketLayout& other) const;

 private:
  void ArrangeRuns();
  void ArrangeSlices();

  std::shared_ptr<Store> store_;
  std::shared_ptr<const Definition> definition_;
  BucketId id_;
  std::vector<ManifestEntry> files_;
  std::vector<IndexFileMeta> index_files_;
  std::vector<Part> parts_;
  std::vector<RowIdSlice> slices_;
  std::vector<SortedRun> runs_;
  size_t upper_runs_ = 0;
};

}  // namespace lakevec
