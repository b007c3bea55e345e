// The commit protocol. A write is two snapshots:
//
//   APPEND   adds the new rows at level 0, where streaming readers find them
//   COMPACT  publishes them, together with their deletion vectors and index payloads
//
// All files for both are written before the first is committed, so nearly every failure commits
// nothing. An APPEND that has landed is never undone: whoever compacts next publishes it.
#pragma once

#include <functional>
#include <string>

#include "lakevec/table/compaction.h"
#include "lakevec/table/write_buffer.h"
#include "lakevec/table/write_turn.h"

namespace lakevec {

struct WriteResult {
  int64_t snapshot_id = 0;  // One that shows the write. 0 if the table has none.
  int64_t rows = 0;
  std::string warning;  // About upkeep that failed after the write had succeeded.
};

// Adds a write's rows to the buffer, and returns the count to report.
using Filler = std::function<int64_t(const Version& base, WriteBuffer& buffer)>;

// What a write's rows were derived from. The filler runs again if that changes before the commit.
struct Dependence {
  bool on_written_buckets = false;
  std::function<bool(const Bucket&)> on_bucket;  // May be null.

  bool is_blind() const { return !on_written_buckets && !on_bucket; }
};

// A table, and perhaps the caller's name for a write to it. If a retained snapshot has that name,
// the write has already landed: it is only published, if need be, and its input is not read.
struct Target {
  Target(Table& written, std::optional<std::string> id = std::nullopt)
      : table(written), commit_id(std::move(id)) {}

  Table& table;
  std::optional<std::string> commit_id;
};

WriteResult Write(Context& context, const Target& target, const Dependence& dependence,
                  const Filler& fill);

// Publishes other writers' files and builds missing payloads. It works on a write-only table too.
// The result counts the rows in the files that it added.
WriteResult Compact(Context& context, Table& table, bool full);
WriteResult Compact(Context& context, WriteTurn& turn, Effort effort);

// Stores the definition that `redefine` makes of the latest one, and replaces every payload to suit
// it. After a failure the table has the definition that it had.
using Redefine = std::function<std::shared_ptr<const Definition>(const Definition& old)>;
WriteResult Reindex(Context& context, Table& table, const Redefine& redefine);

// Throws unless lakevec may change the table's rows.
void CheckMayWrite(const Definition& definition);

std::string NewCommitUser();

}  // namespace lakevec
