// Rows with one key replace each other, which must not happen under a key that the user did not
// choose. This finds a repeated key exactly, by an external merge sort of the keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakevec/base/memory.h"
#include "lakevec/io/spool.h"
#include "lakevec/table/files/keys.h"
#include "lakevec/table/write/write.h"

namespace lakevec {

class RepeatFinder {
 public:
  // Whenever the keys in memory take more than `run_bytes`, they go to a file under TMPDIR.
  RepeatFinder(ColumnSet key, size_t run_bytes) : key_(std::move(key)), run_bytes_(run_bytes) {}

  void Add(const Columns& batch);

  // A key that was added twice, as text for a message. No more may be added afterwards.
  std::optional<std::string> Finish();

 private:
  std::vector<uint32_t> SortHeld();
  void SpillHeld();
  void MergeRuns();

  ColumnSet key_;
  size_t run_bytes_;
  Keys held_;
  std::optional<Reservation> memory_;
  std::optional<Spool> spool_;  // Sorted runs, one after another. Each key follows its length.
  // Where each run lies in `spool_`.
  std::vector<ByteRange> runs_;
  std::optional<std::string> repeat_;  // A repeated key, encoded as by AppendSortKey.
};

// Passes `rows` on, and at their end throws if two had the same primary key. `advice` ends the
// message.
BatchSource RefusingRepeats(BatchSource rows, std::string advice);

// Applies RefusingRepeats while the table's key is an unconfirmed guess, and otherwise passes
// `rows` on unchecked.
BatchSource GuardingGuessedKey(BatchSource rows);

}  // namespace lakevec
