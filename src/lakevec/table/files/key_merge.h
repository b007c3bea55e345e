// Walking and probing sorted runs by key. Both classes are for one thread, hold the keys of one
// file of each run at a time, and need their parts to outlive them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/table/files/part.h"

namespace lakevec {

// Consecutive parts whose keys rise from each to the next: a level, or one level-0 file.
struct SortedRun {
  int32_t level = 0;
  uint32_t begin = 0;
  uint32_t end = 0;
  // Whether this run's rows are newer than those of every earlier run, whatever their sequence
  // numbers. A long-lived Java writer never sees other writers' sequence numbers, so it can give a
  // newer row a lower number.
  bool in_commit_order = false;
};

// Yields each key of some runs, ascending, with its versions. Hidden rows are passed over.
class KeyMerger {
 public:
  // `runs` are oldest first.
  KeyMerger(Context& context, std::span<const Part> parts, std::span<const SortedRun> runs);

  bool Next();
  const std::string& key() const { return key_; }
  // The versions of key(), oldest first. The caller may modify the vector.
  std::vector<RowVersion>& versions() { return versions_; }

 private:
  struct RunCursor {
    RowRef row;
    uint32_t end_part;
    int32_t level;
    std::shared_ptr<const Keys> keys;
    std::shared_ptr<const RowStamps> stamps;
    std::string_view key;
  };

  // Moves to the first live row at or after the cursor. Returns false at the end of the run.
  bool SeekLiveRow(RunCursor& cursor);
  void SiftDown();

  Context& context_;
  std::span<const Part> parts_;
  // From this part on, versions are ordered by part and not by sequence number.
  uint32_t first_in_commit_order_ = UINT32_MAX;
  std::vector<RunCursor> cursors_;
  std::vector<RunCursor*> heap_;  // The smallest key is at the front.
  std::string key_;
  std::vector<RowVersion> versions_;
  uint32_t steps_ = 0;
};

// Finds the live row of a key in the first of `runs` that has one. Quickest when keys come in
// order.
class KeyLookup {
 public:
  KeyLookup(Context& context, std::span<const Part> parts, std::span<const SortedRun> runs)
      : context_(context), parts_(parts), runs_(runs), loaded_keys_(runs.size()) {}

  std::optional<RowRef> Find(std::string_view key);

 private:
  struct LoadedKeys {
    const Part* part = nullptr;
    std::shared_ptr<const Keys> keys;
  };

  Context& context_;
  std::span<const Part> parts_;
  std::span<const SortedRun> runs_;
  std::vector<LoadedKeys> loaded_keys_;
};

}  // namespace lakevec
