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
#include "lakevec/table/table.h"
#include "lakevec/table/write_buffer.h"

namespace lakevec {

struct WriteResult {
  int64_t snapshot_id = 0;  // One that shows the write. 0 if the table has none.
  int64_t rows = 0;
  std::string warning;  // About upkeep that failed after the write had succeeded.
};

// Adds a write's rows to the buffer, and returns the count to report.
using Filler = std::function<int64_t(const Version& base, WriteBuffer& buffer)>;

enum class Dependence {
  kBlind,      // The rows do not depend on the table's. The filler runs once.
  kReadsKeys,  // It runs again if a bucket that it wrote to changes before the commit.
  kReadsAll,   // It runs again if any bucket does.
};

WriteResult Write(Context& context, Table& table, Dependence dependence, const Filler& fill);

// Publishes other writers' files and builds missing payloads. It works on a write-only table too.
// The result counts the rows in the files that it added.
WriteResult Compact(Context& context, Table& table, bool full);

// Throws unless lakevec may change the table's rows.
void CheckMayWrite(const Definition& definition);

std::string NewCommitUser();

}  // namespace lakevec
