#include "lakevec/table/table.h"

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

[[noreturn]] void FailExists(const Store& store) {
  Fail(Errc::kAlreadyExists, "{} is already a table; open it and upsert, or choose another path",
       store.root());
}

std::shared_ptr<const Definition> Define(Store& store, int64_t schema_id, const Version* previous) {
  const auto schema = store.ReadSchema(schema_id);
  if (previous != nullptr && previous->definition->schema == *schema) return previous->definition;
  return Naming(store.root(), [&] { return std::make_shared<const Definition>(*schema); });
}

}  // namespace

Table::Table(std::string_view location, const PointInTime& at, std::shared_ptr<FileSystem> files)
    : store_(std::make_shared<Store>(std::move(files), location)), pinned_(!at.is_latest()) {
  if (pinned_) {
    store_->LatestSchemaId();  // For its message, if this is no table.
    version_ = VersionAt(at);
  } else {
    Reload();
  }
}

Table::Table(std::string_view location, Schema schema, std::shared_ptr<FileSystem> files)
    : store_(std::make_shared<Store>(std::move(files), location)), established_(false) {
  if (!store_->ListIds(store_->Path("schema"), "schema-").empty() ||
      !store_->SnapshotIds().empty()) {
    FailExists(*store_);
  }
  version_ =
      Version::Load(store_, std::make_shared<Definition>(std::move(schema)), std::nullopt, nullptr);
}

void Table::Establish() {
  const std::lock_guard lock(mutex_);
  if (established_) return;
  if (!store_->files().CreateIfAbsent(store_->SchemaPath(0),
                                      version_->definition->schema.Encode())) {
    FailExists(*store_);
  }
  established_ = true;
}

bool Table::IsCurrent() const {
  FileSystem& files = store_->files();
  const int64_t id = version_->snapshot_id();
  // The next snapshot could also be absent because it has expired, but then so has this one.
  return id > 0 && !files.Stat(store_->SnapshotPath(id + 1)) && snapshot_status_ &&
         files.Stat(store_->SnapshotPath(id)) == snapshot_status_ &&
         !files.Stat(store_->SchemaPath(version_->definition->schema.id + 1));
}

void Table::Reload() {
  for (int64_t id = store_->LatestSnapshotId();;) {
    try {
      const auto status = store_->files().Stat(store_->SnapshotPath(id));
      const auto snapshot = id > 0 ? std::optional(store_->ReadSnapshot(id)) : std::nullopt;
      // The newest schema applies even if no snapshot names it yet.
      const auto definition = Define(*store_, store_->LatestSchemaId(), version_.get());
      version_ = Version::Load(store_, definition, snapshot, version_.get());
      snapshot_status_ = status;
      return;
    } catch (const Error& error) {
      // It may have expired while it was being read.
      const int64_t failed = std::exchange(id, store_->LatestSnapshotId());
      if (error.code() != Errc::kNotFound || id == failed) throw;
    }
  }
}

std::shared_ptr<const Version> Table::Current() {
  const std::lock_guard lock(mutex_);
  if (!pinned_ && established_ && !IsCurrent()) Reload();
  return version_;
}

std::shared_ptr<const Definition> Table::CurrentDefinition() {
  const std::lock_guard lock(mutex_);
  if (pinned_ || !established_) return version_->definition;
  return Define(*store_, store_->LatestSchemaId(), version_.get());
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
  const std::vector<int64_t> ids = store_->SnapshotIds();
  if (ids.empty()) Fail(Errc::kNotFound, "the table has no snapshot yet");
  if (at.snapshot) {
    if (std::ranges::binary_search(ids, *at.snapshot)) return store_->ReadSnapshot(*at.snapshot);
    Fail(Errc::kNotFound, "there is no snapshot {}; the table keeps {} to {}", *at.snapshot,
         ids.front(), ids.back());
  }
  const auto later = std::ranges::partition_point(
      ids, [&](int64_t id) { return store_->ReadSnapshot(id).time_millis <= *at.as_of_millis; });
  if (later != ids.begin()) return store_->ReadSnapshot(*std::prev(later));
  Fail(Errc::kNotFound, "no snapshot is that old; the earliest is from {}",
       FormatDatum({TypeKind::kZonedTimestamp},
                   store_->ReadSnapshot(ids.front()).time_millis * PowerOfTen(6)));
}

std::shared_ptr<const Version> Table::VersionAt(const PointInTime& at) {
  const Snapshot snapshot = FindSnapshot(at);
  return Version::Load(store_, Define(*store_, snapshot.schema_id, nullptr), snapshot, nullptr);
}

std::unique_lock<std::timed_mutex> Table::LockForWriting(Context& context) {
  if (pinned_) {
    Fail(Errc::kInvalidArgument,
         "this handle is fixed at snapshot {}; to write, open the table "
         "without a snapshot, a tag or a time",
         version_->snapshot_id());
  }
  std::unique_lock lock(writing_, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) context.Check();
  return lock;
}

std::string Table::UnpublishedWarning(const Version& version) {
  const size_t files = pinned_ || warned_ ? 0 : version.UnpublishedFiles();
  if (files == 0) return "";
  // A write of lakevec's is between its two snapshots for only a moment.
  if (version.snapshot->commit_user.starts_with(kCommitUserPrefix) &&
      NowMillis() - version.snapshot->time_millis < 60'000) {
    return "";
  }
  if (warned_.exchange(true)) return "";
  return fmt::format(
      "the rows of {} level-0 file{} are not visible yet; compact the table to publish them", files,
      files == 1 ? "" : "s");
}

}  // namespace lakevec
