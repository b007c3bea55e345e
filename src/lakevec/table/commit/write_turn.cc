#include "lakevec/table/commit/write_turn.h"

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/io/counters.h"
#include "lakevec/table/commit/commit_lock.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/commit/server_requests.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// The handles for which this thread has a turn.
thread_local std::vector<const Table*> tables_being_written;

// A REST server gives a schema its own time.
bool EqualButForTime(Schema a, const Schema& b) {
  a.time_millis = b.time_millis;
  return a == b;
}

}  // namespace

std::string_view& OperationName::Current() {
  thread_local std::string_view name = "merge";
  return name;
}

void TableIdentity::Check(const Store& store) const {
  if (TableIdentity(store).first_schema_ == first_schema_) return;
  Fail(Errc::kConflict, "the table at {} was removed or replaced during the write", store.root());
}

WriteTurn::WriteTurn(Table& table, Role role)
    : table_(table),
      role_(role),
      commit_user_(std::string(kCommitUserPrefix) + RandomUuid()),
      files_(table.store()->file_system()) {
  Require(!table.pinned(),
          "this handle is fixed at snapshot {}; to write, open the table without a snapshot, a tag "
          "or a time",
          table.pinned() ? table.Current()->snapshot_id() : 0);
  Require(std::ranges::count(tables_being_written, &table) == 0,
          "this thread is already inside a write to the table, as when a generator of rows changes "
          "it; make the change before or after that write");
  if (table.established()) {
    // The identity is taken first, so that a table that is replaced in between fails the next
    // check.
    identity_.emplace(*table.store());
    if (auto anchored = files_->AnchoredAt(table.store()->root())) files_ = std::move(anchored);
  }
  snapshots_ = table.store()->snapshots().WritingThrough(files_);
  tables_being_written.push_back(&table);
}

WriteTurn::~WriteTurn() {
  Unlock();
  std::erase(tables_being_written, &table_);
}

void WriteTurn::Lock(Context& context) {
  if (!holds_mutex_) holds_mutex_ = table_.write_mutex().Lock(context);
}

void WriteTurn::LockOutRivals(Context& context) {
  if (!commit_lock_) commit_lock_ = TakeCommitLock(context, *table_.store());
}

void WriteTurn::AdmitRivals() { commit_lock_.reset(); }

void WriteTurn::Unlock() {
  table_.NoteChange();
  AdmitRivals();
  if (std::exchange(holds_mutex_, std::nullopt) == true) table_.write_mutex().Unlock();
}

void WriteTurn::CheckSameTable() const {
  if (identity_) identity_->Check(*table_.store());
}

// Throws unless the turn may go on. Returns false if it tried to store a new schema, to adopt the
// table or to record its catalog, in which case the caller must reload `version`.
bool WriteTurn::CheckOwnership(const Version& version) {
  const Definition& definition = *version.definition;
  definition.RequireKey("changing a table");
  if (role_ == Role::kDetacher) return true;
  RefuseToBypassCatalog(version);
  const bool lacks_catalog =
      version.store->server() && !definition.schema.options.contains(kCatalogOption);
  if ((definition.owned() && !lacks_catalog) || role_ == Role::kClaimant) return true;
  if (!definition.owned() && !IsAdoptable(version))
    Fail(Errc::kUnsupported, "{}", DescribeNotOwned(version));
  // A table that lakevec cannot write is not adopted, since then no engine would compact it. The
  // turn goes on, so that the user can correct its options.
  if (!definition.IsWritable()) return true;
  Schema schema = definition.schema.Successor();
  MarkOwned(schema.options);
  MarkCatalog(*version.store, schema.options);
  TryStoreSchema(std::make_shared<Definition>(std::move(schema)));
  return false;
}

void WriteTurn::CheckNoRivalCompaction(const Version& version) {
  const int64_t id = version.snapshot_id();
  if (!cleared_through_) cleared_through_ = role_ == Role::kWriter ? 0 : id;
  if (const std::optional<Snapshot> rival = FindRivalCompaction(version, *cleared_through_)) {
    Fail(Errc::kConflict, "{}", DescribeRivalCompaction(*rival));
  }
  // The latest snapshot could yet be replaced by another with its id.
  cleared_through_ = std::max(*cleared_through_, id - 1);
}

VersionPtr WriteTurn::Latest() {
  VersionPtr version;
  do {
    version = table_.Latest();
    CheckSameTable();
  } while (!CheckOwnership(*version));
  CheckNoRivalCompaction(*version);
  if (stored_ && EqualButForTime(version->definition->schema, stored_->schema)) {
    return Version::Load(version->store, stored_, version->snapshot, nullptr);
  }
  return version;
}

void WriteTurn::BackOff(Context& context, Clock::duration attempt, const TableOptions& options) {
  using std::chrono::milliseconds;
  constexpr milliseconds kShortestUnit(2);
  constexpr milliseconds kLongestUnit(500);
  constexpr int kMaxUnits = 4;
  Counters::Add(Counter::kLostRaces);
  if (losses_++ == 0) first_loss_ = Clock::now();
  if (std::chrono::floor<milliseconds>(Clock::now() - first_loss_).count() >=
      options.commit_timeout_millis) {
    Fail(Errc::kConflict,
         "other writers committed first {} times; try again, or raise commit.timeout", losses_);
  }
  const Context::Scope scope(&context);
  // A rival's write takes about as long as this attempt did, so the wait is scaled by that.
  PauseAtRandom(std::clamp(std::chrono::ceil<milliseconds>(attempt), kShortestUnit, kLongestUnit) *
                std::min(losses_, kMaxUnits));
}

void WriteTurn::Retry(Context& context,
                      const std::function<Attempt(const VersionPtr& base)>& attempt) {
  for (Clock::time_point start = Clock::now();; context.Check()) {
    const VersionPtr base = Latest();
    Attempt outcome = Attempt::kLost;
    UnlessExpired(*base, [&] { outcome = attempt(base); });
    if (outcome == Attempt::kDone) return;
    if (outcome == Attempt::kAdvanced) continue;
    BackOff(context, Clock::now() - start, base->definition->options);
    start = Clock::now();
  }
}

void WriteTurn::Establish() {
  if (table_.established()) return;
  table_.Establish();
  identity_.emplace(*table_.store());
}

bool WriteTurn::TryStoreSchema(std::shared_ptr<const Definition> definition) {
  CheckSameTable();
  const Schema& schema = definition->schema;
  const Store& store = *table_.store();
  const bool stored = store.server()
                          ? TryAlterOnServer(store, schema)
                          : files_->CreateIfAbsent(store.SchemaPath(schema.id), schema.Encode());
  if (!stored) return false;
  stored_ = std::move(definition);
  if (role_ == Role::kClaimant) role_ = Role::kRepairer;  // A rival's release now stops it.
  return true;
}

bool UnlessExpired(const Version& version, const std::function<void()>& step) try {
  step();
  return true;
} catch (const Error& error) {
  if (error.code() != Errc::kNotFound || !version.HasExpired()) throw;
  return false;
}

}  // namespace lakevec
