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
  // Whether its rows are newer than those of every run before it, whatever their sequence numbers.
  // A long-lived Java writer never learns of other writers' numbers, so its own go stale.
  bool in_commit_order = false;
};

// Yields each key of some runs, ascending, with its versions. Hidden rows are passed over.
class KeyMerger {
 public:
  // `runs` are oldest first.
  KeyMerger(Context& context, std::span<const Part> parts, std::span<const SortedRun> runs);

  bool Next();
  const std::string& key() const { return key_; }
  // Oldest first. The caller may change them.
  std::vector<RowVersion>& versions() { return versions_; }

 private:
  struct Cursor {
    RowRef row;
    uint32_t end_part;
    std::shared_ptr<const Keys> keys;
    std::shared_ptr<const RowStamps> stamps;
    std::string_view key;
  };

  // Moves to the first live row at or after the cursor. Returns false at the end of the run.
  bool Settle(Cursor& cursor);
  void SiftDown();

  Context& context_;
  std::span<const Part> parts_;
  uint32_t first_in_commit_order_ = UINT32_MAX;  // A part.
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> heap_;  // The smallest key is at the front.
  std::string key_;
  std::vector<RowVersion> versions_;
  uint32_t steps_ = 0;
};

// Finds the live row of a key, where there is at most one. Quickest when keys come in order.
class KeyLookup {
 public:
  KeyLookup(Context& context, std::span<const Part> parts, std::span<const SortedRun> runs)
      : context_(context), parts_(parts), runs_(runs), held_(runs.size()) {}

  std::optional<RowRef> Find(std::string_view key);

 private:
  struct Held {
    const Part* part = nullptr;
    std::shared_ptr<const Keys> keys;
  };

  Context& context_;
  std::span<const Part> parts_;
  std::span<const SortedRun> runs_;
  std::vector<Held> held_;
};

}  // namespace lakevec
