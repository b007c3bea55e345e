// One call's turn to change a table. Every change goes through one.
//
// A table can be dropped and made again, or another renamed into its place, while a write is under
// way. A turn is bound to the table that was at the path when it began: it refuses to go on once
// that table is gone, and what it writes cannot land in the successor.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lakevec/table/table.h"

namespace lakevec {

// Tells the table at a path from any other that was or will be there.
class TableIdentity {
 public:
  explicit TableIdentity(const Store& store)
      : first_schema_(store.files().Stat(store.SchemaPath(0))) {}

  // Throws kConflict if the path now has another table, or none.
  void Check(const Store& store) const;

 private:
  std::optional<FileStatus> first_schema_;
};

// For the thread that made it.
class WriteTurn {
 public:
  // Returns body(turn). A failure that came of the table's being replaced is reported as that.
  template <typename Body>
  static auto Run(Context& context, Table& table, Body body) {
    WriteTurn turn(context, table);
    try {
      return body(turn);
    } catch (const Error& error) {
      if (error.code() == Errc::kNotFound || error.code() == Errc::kCorrupt) turn.CheckSameTable();
      throw;
    }
  }

  ~WriteTurn() { table_.NoteChange(); }
  WriteTurn(const WriteTurn&) = delete;
  WriteTurn& operator=(const WriteTurn&) = delete;

  Table& table() const { return table_; }
  // For every call that creates or removes a file.
  FileSystem& files() const { return *files_; }

  void CheckSameTable() const;
  // As Table::Latest, for the table that this turn is bound to.
  std::shared_ptr<const Version> Latest() const;
  // Stores the first schema of a table that is being created.
  void Establish();
  // Stores the next schema. Returns false if a rival stored one first.
  bool TryStoreSchema(const Schema& schema) const;

 private:
  WriteTurn(Context& context, Table& table);

  Table& table_;
  std::unique_ptr<WriteMutex, void (*)(WriteMutex*)> lock_;  // Null if it went ahead without.
  std::optional<TableIdentity> identity_;                    // Empty until the table exists.
  std::shared_ptr<FileSystem> files_;
};

}  // namespace lakevec
