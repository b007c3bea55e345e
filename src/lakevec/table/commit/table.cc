#include "lakevec/table/commit/table.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/table/read/warm.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/side/table_wide_index.h"

namespace lakevec {
namespace {

[[noreturn]] void FailExists(const Store& store) {
  Fail(Errc::kAlreadyExists, "{} is already a table; open it and upsert, or choose another path",
       store.root());
}

// Under force-lookup, a key's newest level holds its whole row. Format version 1 ignored that
// option, so without deletion vectors its levels hold changes, which readers must merge. Such a
// table is read without the option, and the next change of its schema stores that.
void MigrateForcedLookup(const Store& store, std::optional<int64_t> snapshot_id, Schema& schema) {
  const auto is_on = [&](const char* key) {
    return Lower(Trim(Options(schema.options).Text(key, ""))) == "true";
  };
  if (!is_on("force-lookup") || is_on("deletion-vectors.enabled") ||
      schema.options.contains(kCompactorOption)) {
    return;
  }
  const std::optional<Snapshot> snapshot =
      store.snapshots().Find(snapshot_id ? *snapshot_id : store.snapshots().LatestId());
  if (snapshot && snapshot->by_lakevec()) schema.options["force-lookup"] = "false";
}

// `snapshot_id` is that of the version to read, if it is not the latest.
std::shared_ptr<const Definition> LoadDefinition(
    const Store& store, int64_t schema_id, const Version* previous,
    std::optional<int64_t> snapshot_id = std::nullopt) {
  Schema schema = store.ReadSchema(schema_id);
  MigrateForcedLookup(store, snapshot_id, schema);
  if (previous != nullptr && previous->definition->schema == schema) return previous->definition;
  return WithErrorContext(store.SchemaPath(schema_id),
                          [&] { return std::make_shared<const Definition>(schema); });
}

}  // namespace

Table::Table(std::string_view location, const PointInTime& at, std::shared_ptr<FileSystem> files,
             std::optional<SideFolder> side_folder, std::shared_ptr<const RestTable> server)
    : store_(std::make_shared<Store>(std::move(files), location, std::move(server))),
      side_(side_folder ? std::move(*side_folder) : SideFolder::Of(*store_)),
      pinned_(!at.is_latest()) {
  if (pinned_) {
    side_.NotePinned();
    store_->LatestSchemaId();  // Throws the right error if the location has no table.
    cached_.version = VersionAt(at);
  } else {
    cached_ = LoadAtOpening();
  }
}

Table::Table(std::shared_ptr<Store> store, SideFolder side_folder)
    : store_(std::move(store)), side_(std::move(side_folder)), cached_{EmptyVersion()} {}

std::unique_ptr<Table> Table::Unpinned() const {
  return std::unique_ptr<Table>(new Table(store_, side_.folder()));
}

Table::CachedVersion Table::LoadAtOpening() const try {
  return Reload(nullptr);
} catch (const Error& error) {
  const auto tags = IsDamage(error) ? store_->TagNames() : std::vector<std::string>();
  if (tags.empty()) throw;
  Fail(error.code(),
       "{}. A tag such as '{}' may still read: to mend the table, open it at that tag and restore "
       "the tag",
       error.what(), Printable(tags.back()));
}

std::shared_ptr<const Version> Table::EmptyVersion() const {
  const auto definition =
      std::make_shared<const Definition>(store_->ReadSchema(store_->LatestSchemaId()));
  return Version::Load(store_, definition, std::nullopt, nullptr);
}

Table::Table(std::string_view location, Schema schema, std::shared_ptr<FileSystem> files)
    : store_(std::make_shared<Store>(std::move(files), location)),
      side_(SideFolder::Of(*store_)),
      established_(false) {
  if (!store_->SchemaIds().empty() || !store_->snapshots().Ids().empty()) {
    FailExists(*store_);
  }
  cached_.version =
      Version::Load(store_, std::make_shared<Definition>(std::move(schema)), std::nullopt, nullptr);
}

void Table::Establish() {
  if (established_) return;
  if (!store_->files().CreateIfAbsent(store_->SchemaPath(0),
                                      ReadCache().version->definition->schema.Encode())) {
    FailExists(*store_);
  }
  established_ = true;
}

Table::CachedVersion Table::Revalidate(const CachedVersion& known, bool with_schema) const {
  const Clock::time_point now = Clock::now();
  const Version& version = *known.version;
  const int64_t id = version.snapshot_id();
  bool same_snapshot = false;
  bool same_schema = true;
  ParallelIo(
      store_->remote() && with_schema,
      {[&] { same_snapshot = known.status && store_->snapshots().IsLatest(id, *known.status); },
       [&] {
         same_schema = !with_schema || !store_->HasSchemaAfter(version.definition->schema.id);
       }});
  return same_snapshot && same_schema ? CachedVersion{known.version, known.status, now}
                                      : Reload(&version);
}

// On remote storage this takes four round trips, provided that the LATEST hint is right.
Table::CachedVersion Table::Reload(const Version* previous) const {
  const Clock::time_point now = Clock::now();
  int64_t id = 0;
  int64_t schema_id = 0;
  ParallelIo(store_->remote(), {[&] { schema_id = store_->LatestSchemaId(); },
                                [&] { id = store_->snapshots().HintedLatestId(); }});
  CachedVersion found{.time = now};
  for (bool hinted = true; !found.version; hinted = false) {
    if (!hinted) id = store_->snapshots().LatestId();
    if (id == 0 && hinted) continue;
    try {
      if (!Load(id, schema_id, hinted, previous, found)) found.version = nullptr;
    } catch (const Error& error) {
      // The snapshot may have expired while it was being read. If so, try the new latest one.
      if (error.code() != Errc::kNotFound || store_->snapshots().LatestId() == id) throw;
      found.version = nullptr;
    }
  }
  return found;
}

bool Table::Load(int64_t id, int64_t schema_id, bool hinted, const Version* previous,
                 CachedVersion& out) const {
  bool superseded = false;
  std::optional<Snapshot> snapshot;
  std::shared_ptr<const Definition> definition;
  ParallelIo(
      store_->remote(),
      {[&] { superseded = hinted && store_->snapshots().Stat(id + 1); },
       [&] { snapshot = id > 0 ? std::optional(store_->snapshots().Read(id)) : std::nullopt; },
       [&] { definition = LoadDefinition(*store_, schema_id, previous); }});
  if (superseded) return false;
  // The newest schema applies, even if no snapshot names it yet.
  if (snapshot && snapshot->schema_id > schema_id) {
    definition = LoadDefinition(*store_, snapshot->schema_id, previous);
  }
  ParallelIo(store_->remote(),
             {[&] { out.status = store_->snapshots().Stat(id); },
              [&] { out.version = Version::Load(store_, definition, snapshot, previous); }});
  return id == 0 || out.status;
}

Table::CachedVersion Table::ReadCache() {
  const std::lock_guard lock(mutex_);
  return cached_;
}

// Threads refresh concurrently, and the last to finish need not have the newest version. So `found`
// replaces the cached version only if that is still `known`, or is older than `found`.
std::shared_ptr<const Version> Table::UpdateCache(const CachedVersion& known,
                                                  const CachedVersion& found) {
  const auto rank = [](const CachedVersion& cached) {
    return std::pair(cached.version->snapshot_id(), cached.version->definition->schema.id);
  };
  const std::lock_guard lock(mutex_);
  const Clock::time_point time = std::max(cached_.time, found.time);
  if (cached_.version == known.version || rank(found) > rank(cached_)) cached_ = found;
  cached_.time = time;
  return cached_.version;
}

std::shared_ptr<const Version> Table::Current() {
  const CachedVersion known = ReadCache();
  if (pinned_ || !established_) return known.version;
  const bool changed = changed_.load() >= known.time;
  if (follower_runtime_ != nullptr) {
    if (!follower_.is_busy()) PollLater();  // This is a forked child.
    if (!changed && Clock::now() - known.time < max_staleness_) return known.version;
  }
  return UpdateCache(known, Revalidate(known, changed || !store_->remote()));
}

std::shared_ptr<const Version> Table::CurrentForSearch(Context& context) {
  if (!store_->remote() || pinned_ || side_.was_read()) return Current();
  const VersionPtr known = ReadCache().version;
  if (!DeclareTableWideIndex(*known)) return Current();
  VersionPtr current;
  ParallelIo(true,
             {[&] { current = Current(); }, [&] { FindTableWideIndex(context, known, side_); }});
  return current;
}

std::shared_ptr<const Version> Table::Latest() {
  const CachedVersion known = ReadCache();
  return pinned_ || !established_ ? known.version : UpdateCache(known, Revalidate(known, true));
}

void Table::NoteChange() { changed_ = Clock::now(); }

void Table::Follow(std::chrono::milliseconds max_staleness, Runtime& runtime) {
  Require(max_staleness.count() >= 0, "max_staleness cannot be negative");
  if (pinned_ || max_staleness.count() == 0) return;
  max_staleness_ = std::min<std::chrono::milliseconds>(max_staleness, std::chrono::years(100));
  side_.AllowStaleness(max_staleness_);
  follower_runtime_ = &runtime;
  warm_version_ = ReadCache().version;
  PollLater();
}

// Polling at a quarter of max_staleness leaves the other three quarters for warming.
void Table::PollLater() {
  const auto step = [this](Context& context) {
    try {
      Poll(context);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a read that checks for itself meets the cause.
    }
    PollLater();
  };
  follower_.Request(follower_runtime_->pool, follower_runtime_->memory, step,
                    max_staleness_ / 4 + std::chrono::milliseconds(1));
}

void Table::Poll(Context& context) {
  const CachedVersion known = ReadCache();
  const CachedVersion found = Revalidate(known, true);
  const auto view = side_.was_read() ? side_.Latest(*found.version) : nullptr;
  if (warm_version_.lock() != found.version || warm_view_.lock() != view)
    Warm(context, found.version, side_);
  warm_view_ = view;
  warm_version_ = found.version;
  UpdateCache(known, found);
}

std::shared_ptr<const Definition> Table::CurrentDefinition() {
  if (store_->remote() || follower_runtime_ != nullptr) return Current()->definition;
  const auto known = ReadCache().version;
  if (pinned_ || !established_) return known->definition;
  return LoadDefinition(*store_, store_->LatestSchemaId(), known.get());
}

Snapshot Table::FindSnapshot(const PointInTime& at) const {
  if (int{at.snapshot.has_value()} + int{at.tag.has_value()} + int{at.as_of_millis.has_value()} !=
      1) {
    Fail(Errc::kInvalidArgument, "give exactly one of a snapshot, a tag and a time");
  }
  if (at.tag) {
    const std::string path = store_->TagPath(*at.tag);
    if (store_->files().Stat(path)) return store_->Read(path, Snapshot::Decode);
    const std::vector<std::string> tags = store_->TagNames();
    Fail(Errc::kNotFound, "there is no tag '{}'; {}", *at.tag,
         tags.empty() ? "the table has none" : Suggest(*at.tag, tags));
  }
  const std::vector<int64_t> ids = store_->snapshots().Ids();
  if (ids.empty()) Fail(Errc::kNotFound, "the table has no snapshot yet");
  if (at.snapshot) {
    if (std::ranges::binary_search(ids, *at.snapshot))
      return store_->snapshots().Read(*at.snapshot);
    Fail(Errc::kNotFound, "there is no snapshot {}; the table keeps {} to {}", *at.snapshot,
         ids.front(), ids.back());
  }
  const auto later = std::ranges::partition_point(ids, [&](int64_t id) {
    return store_->snapshots().Read(id).time_millis <= *at.as_of_millis;
  });
  if (later != ids.begin()) return store_->snapshots().Read(*std::prev(later));
  Fail(Errc::kNotFound, "no snapshot is that old; the earliest is from {}",
       FormatDatum({TypeKind::kZonedTimestamp},
                   Int128{store_->snapshots().Read(ids.front()).time_millis} * kNanosPerMilli));
}

std::shared_ptr<const Version> Table::VersionAt(const PointInTime& at) {
  const Snapshot snapshot = FindSnapshot(at);
  const VersionPtr known = ReadCache().version;  // Its warm files are shared.
  return Version::Load(store_,
                       LoadDefinition(*store_, snapshot.schema_id, known.get(), snapshot.id),
                       snapshot, known.get());
}

void Table::WarnOfUnpublishedRows(Context& context, const Version& version) {
  const size_t files = pinned_ || warned_ ? 0 : version.UnpublishedFiles();
  if (files == 0) return;
  // A write of lakevec's is between its two snapshots for only a moment.
  if (version.snapshot->by_lakevec() && NowMillis() - version.snapshot->time_millis < 60'000)
    return;
  if (warned_.exchange(true)) return;
  context.Warn(fmt::format(
      "the rows of {} are not visible yet; {}", Count(static_cast<int64_t>(files), "level-0 file"),
      version.definition->owned() ? "maintain the table to publish them"
                                  : "the table's next compaction publishes them"));
}

}  // namespace lakevec
