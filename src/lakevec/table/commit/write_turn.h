// One call's turn to change a table. Every change goes through one, and so through its checks:
//
// - The table is still the one that was at the path when the turn began. It could be dropped and
//   made again, or another renamed into its place, and nothing may land in that successor.
// - lakevec owns it by its latest schema, and no other engine has compacted it.
// - If its schema records a REST catalog, it was opened through one.
//
// The turn also has the one loop in which a change is tried until it wins against its rivals.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lakevec/format/operations.h"
#include "lakevec/table/commit/table.h"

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

// While it lives, the turns that this thread begins are named `name` in the table's history. The
// engine names each call. A turn outside any call is a merge in the background.
class OperationName {
 public:
  explicit OperationName(std::string_view name) : outer_(std::exchange(Current(), name)) {}
  ~OperationName() { Current() = outer_; }
  OperationName(const OperationName&) = delete;
  OperationName& operator=(const OperationName&) = delete;

  static std::string_view& Current();

 private:
  std::string_view outer_;
};

// The outcome of one attempt at a change.
enum class Attempt {
  kDone,
  kAdvanced,  // A step is done, and the next needs the latest version.
  kLost,      // A rival was first.
};

// For one thread at a time. Only the thread that made it may lock and unlock.
class WriteTurn {
 public:
  enum class Role {
    kWriter,
    kRepairer,  // Goes on despite the rival compactions that were made before the turn began.
    kClaimant,  // As kRepairer, and the table need not be owned.
    kDetacher,  // As kClaimant, and it may go by the path of a table that records a catalog.
  };

  // Returns body(turn). If a file is missing or corrupt because the table was replaced meanwhile,
  // it throws kConflict instead.
  template <typename Body>
  static auto Run(Context& context, Table& table, Body body, Role role = Role::kWriter) {
    WriteTurn turn(table, role);
    turn.Lock(context);
    return turn.Guard(body);
  }
  // The same, but `body` calls Lock when it is about to commit.
  template <typename Body>
  static auto RunUnlocked(Table& table, Body body) {
    WriteTurn turn(table, Role::kWriter);
    return turn.Guard(body);
  }

  ~WriteTurn();
  WriteTurn(const WriteTurn&) = delete;
  WriteTurn& operator=(const WriteTurn&) = delete;

  Table& table() const { return table_; }
  // For every call that creates or removes a file.
  FileSystem& files() const { return *files_; }
  SnapshotLog& snapshots() const { return *snapshots_; }
  const std::string& commit_user() const { return commit_user_; }
  std::chrono::steady_clock::time_point start() const { return start_; }
  const std::string& name() const { return name_; }
  // What the turn's next snapshots record, unless their properties say otherwise. At first that is
  // only its name.
  const std::vector<OperationRecord>& operations() const { return operations_; }
  void set_operations(std::vector<OperationRecord> records) { operations_ = std::move(records); }

  // Waits for the handle's other writes (write_mutex.h). Only the first call does anything.
  void Lock(Context& context);
  // Likewise for other handles and processes (commit_lock.h). Call it after Lock.
  void LockOutRivals(Context& context);
  bool has_locked_out_rivals() const { return commit_lock_.has_value(); }
  void AdmitRivals();
  // Releases both.
  void Unlock();

  void CheckSameTable() const;
  // As Table::Latest, with the checks at the top of this file. Adopts the table if IsAdoptable.
  VersionPtr Latest();

  // Calls `attempt` with the latest version until it is done. After a loss it first sleeps for a
  // random, growing time, and throws kConflict once commit.timeout has passed. An attempt that
  // fails because its version expired has lost.
  void Retry(Context& context, const std::function<Attempt(const VersionPtr& base)>& attempt);

  // Stores the first schema of a table that is being created.
  void Establish();
  // Stores the next schema. Returns false if a rival stored one first. While that schema is the
  // latest, Latest returns versions with this same `definition` object, so that a compaction
  // prepared for it can be reused.
  bool TryStoreSchema(std::shared_ptr<const Definition> definition);

 private:
  using Clock = std::chrono::steady_clock;

  WriteTurn(Table& table, Role role);

  template <typename Body>
  auto Guard(Body body) {
    try {
      return body(*this);
    } catch (const Error& error) {
      if (error.code() == Errc::kNotFound || error.code() == Errc::kCorrupt) CheckSameTable();
      throw;
    }
  }

  bool CheckOwnership(const Version& version);
  void CheckNoRivalCompaction(const Version& version);
  void BackOff(Context& context, Clock::duration attempt, const TableOptions& options);

  Table& table_;
  Role role_;
  const std::string commit_user_;
  const std::string name_{OperationName::Current()};
  std::vector<OperationRecord> operations_ = {{name_}};
  const Clock::time_point start_ = Clock::now();
  // Each is set once its lock was asked for, and says whether it was got. A turn goes ahead
  // without.
  std::optional<bool> holds_mutex_;
  std::optional<std::unique_ptr<FolderLock>> commit_lock_;
  std::optional<TableIdentity> identity_;  // Empty until the table exists.
  std::shared_ptr<FileSystem> files_;
  std::unique_ptr<SnapshotLog> snapshots_;
  std::shared_ptr<const Definition> stored_;  // The last definition that TryStoreSchema stored.
  // Snapshots up to this id need no further check for rival compactions.
  std::optional<int64_t> cleared_through_;
  Clock::time_point first_loss_;
  int losses_ = 0;
};

// Returns false if `step` failed because the files of `version` expired under it.
bool UnlessExpired(const Version& version, const std::function<void()>& step);

}  // namespace lakevec
