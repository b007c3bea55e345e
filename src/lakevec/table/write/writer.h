// The commit protocol. A write is two snapshots:
//
//   APPEND   adds the new rows at level 0, where streaming readers find them
//   COMPACT  publishes them, together with their deletion vectors and index payloads
//
// Under changelog-producer=input the APPEND also has the changelog, and under lookup the COMPACT.
// All files for both are written before the first is committed, so nearly every failure commits
// nothing. An APPEND that has landed is never undone: whoever compacts next publishes it.
#pragma once

#include <functional>
#include <string>

#include "lakevec/table/commit/write_turn.h"
#include "lakevec/table/compact/compactor.h"
#include "lakevec/table/write/conflicts.h"
#include "lakevec/table/write/key_counts.h"
#include "lakevec/table/write/write_buffer.h"

namespace lakevec {

// A table, and perhaps the caller's name for a write to it. If the table remembers that name,
// the write has already landed: it is only published, if need be, and its input is not read.
struct WriteTarget {
  WriteTarget(Table& written, std::optional<std::string> id = std::nullopt)
      : table(written), commit_id(std::move(id)) {}

  // The count of rows that the write reported, if it has landed in `version` or before.
  std::optional<int64_t> Landed(Context& context, const Version& version) const {
    return commit_id ? table.commit_log().Find(context, version, *commit_id) : std::nullopt;
  }

  Table& table;
  std::optional<std::string> commit_id;
};

// What a write reports about the rows that it has added to a buffer.
struct RowCounts {
  RowCounts(int64_t given = 0, int64_t removed = 0) : rows(given), deleted(removed) {}

  int64_t rows;
  int64_t deleted;  // The other rows that an upsert removes.
};

// Adds a write's rows to the buffer, and returns the counts to report. If what the rows depend on
// changes before the commit, it runs again.
using Filler = std::function<RowCounts(const Version& base, WriteBuffer& buffer)>;

// Only for an upsert does the result say how many keys were inserted and replaced.
WriteResult Write(Context& context, const WriteTarget& target, const Dependence& dependence,
                  const Filler& fill, bool is_upsert = false);

// One write, or several that share a commit.
struct WriteJob {
  struct Member {
    std::string name;  // For the table's history.
    std::optional<std::string> commit_id;
    bool is_upsert = false;
  };

  std::vector<Member> writes;
  Dependence dependence;
  // As Filler, with counts for each write. A job whose rows are staged already needs none.
  std::function<std::vector<RowCounts>(const Version& base, WriteBuffer& buffer)> fill;
  const KeysOfWrites* keys = nullptr;  // Needed if there are several writes, and one is an upsert.
};

// A job's level-0 files, and the version that they were written for.
struct StagedRows {
  VersionPtr base;
  std::unique_ptr<NewFiles> files;
  FlushedFiles flushed;
  std::vector<RowCounts> counts;
};

// Returns a result for each write. The turn must be locked. Throws kConflict if only some of the
// commit ids have landed before.
std::vector<WriteResult> RunWriteJob(Context& context, WriteTurn& turn, const WriteJob& job,
                                     std::optional<StagedRows> staged = std::nullopt);

// Publishes other writers' files and builds missing payloads. The result counts the rows in the
// files that it added.
WriteResult Compact(Context& context, Table& table, bool full);

// Runs the upkeep that follows a write, and returns the result of a change that began at `previous`
// and ended with `compactor`. A failure of the upkeep is only a warning. It unlocks the turn.
WriteResult FinishWrite(Context& context, WriteTurn& turn, const Version& previous,
                        const Compactor& compactor);

}  // namespace lakevec
