// A handle on a table. It caches the latest Version, and checks storage for a newer one. Operations
// are free functions over a Table or a Version, in read/, write/, upkeep/ and search/; front ends
// reach them through engine::Dataset. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "lakevec/base/background.h"
#include "lakevec/table/commit/commit_log.h"
#include "lakevec/table/commit/write_mutex.h"
#include "lakevec/table/commit/write_queue.h"
#include "lakevec/table/side/side_index.h"

namespace lakevec {

// At most one member is set. None means the latest commit.
struct PointInTime {
  std::optional<int64_t> snapshot;
  std::optional<std::string> tag;
  std::optional<int64_t> as_of_millis;

  bool is_latest() const { return !snapshot && !tag && !as_of_millis; }
};

class Table {
 public:
  // A handle at a point in time stays there, and cannot write. Without `files`, the location
  // chooses the file system. The side index is by default in the table's folder. `server` is for a
  // table of a REST catalog.
  Table(std::string_view location, const PointInTime& at = {},
        std::shared_ptr<FileSystem> files = nullptr,
        std::optional<SideFolder> side_folder = std::nullopt,
        std::shared_ptr<const RestTable> server = nullptr);

  // A handle on a table that does not exist yet. Nothing is stored until the first write calls
  // Establish, so a load that fails leaves no table.
  Table(std::string_view location, Schema schema, std::shared_ptr<FileSystem> files = nullptr);

  // Another handle on the same table, which can write even if this one cannot. It loads no snapshot
  // until one is asked for, so it can be made although the latest is damaged.
  std::unique_ptr<Table> Unpinned() const;

  const std::shared_ptr<Store>& store() const { return store_; }
  SideIndex& side() { return side_; }

  // What a read should see. When nothing has been committed since, this reads no file.
  std::shared_ptr<const Version> Current();
  // The same. A first search of remote storage also finds the table-wide index meanwhile, which
  // saves it round trips.
  std::shared_ptr<const Version> CurrentForSearch(Context& context);
  // What a write must start from. It is never stale, and even on remote storage it notices a new
  // schema that no snapshot names yet.
  std::shared_ptr<const Version> Latest();
  // To be called once this handle has changed the table, so that its next read shows that.
  void NoteChange();

  // Lets Current return a version up to `max_staleness` old without asking storage. A background
  // thread polls for new versions, and warms each before reads get it. Call this before sharing the
  // handle. `runtime` must outlive the handle.
  void Follow(std::chrono::milliseconds max_staleness, Runtime& runtime);

  // The schema that Current would have, found without reading a snapshot.
  std::shared_ptr<const Definition> CurrentDefinition();

  // The version at `at`, under the schema that it had.
  std::shared_ptr<const Version> VersionAt(const PointInTime& at);
  // Only its snapshot, so that no manifest is read.
  Snapshot FindSnapshot(const PointInTime& at) const;
  // A version without rows, under the latest schema that is stored.
  std::shared_ptr<const Version> EmptyVersion() const;

  // For WriteTurn, through which every change goes.
  bool pinned() const { return pinned_; }
  WriteMutex& write_mutex() { return write_mutex_; }
  WriteQueue& write_queue() { return write_queue_; }
  CommitLog& commit_log() { return commit_log_; }

  // See write/deferred_work.h. Each task may start those above it, so it must stop before them.
  struct Background {
    std::atomic<bool> has_written = false;
    std::atomic<bool> is_merge_waiting = false;  // Set until the step of `due_merges` begins.
    BackgroundTask side_index;
    BackgroundTask due_merges;
    BackgroundTask pile_merges;
  };
  Background& background() { return background_; }

  // Whether the table's first schema is stored. Establish stores it, or throws kAlreadyExists.
  bool established() const { return established_; }
  void Establish();

  // Warns, once for each handle, if `version` holds other engines' rows that are not yet visible.
  void WarnOfUnpublishedRows(Context& context, const Version& version);

 private:
  using Clock = std::chrono::steady_clock;

  struct CachedVersion {
    std::shared_ptr<const Version> version;
    // The snapshot file's status, which tells this table from one recreated at the same path.
    std::optional<FileStatus> status;
    Clock::time_point time;  // `version` was still the latest at this time.
  };

  Table(std::shared_ptr<Store> store, SideFolder side_folder);

  CachedVersion LoadAtOpening() const;
  // These three read storage, and hold no lock. Revalidate returns `known` with a new time if no
  // snapshot (nor, given `with_schema`, a schema) has been added, and otherwise reloads.
  CachedVersion Revalidate(const CachedVersion& known, bool with_schema) const;
  CachedVersion Reload(const Version* previous) const;
  // Returns false if `id` is not the latest after all.
  bool Load(int64_t id, int64_t schema_id, bool hinted, const Version* previous,
            CachedVersion& out) const;

  void PollLater();
  void Poll(Context& context);

  CachedVersion ReadCache();
  std::shared_ptr<const Version> UpdateCache(const CachedVersion& known,
                                             const CachedVersion& found);

  const std::shared_ptr<Store> store_;
  SideIndex side_;
  const bool pinned_ = false;
  WriteMutex write_mutex_;
  WriteQueue write_queue_;
  CommitLog commit_log_;
  std::atomic<bool> established_ = true;
  std::atomic<bool> warned_ = false;
  // When this handle last changed the table. A version cached before then must be revalidated.
  std::atomic<Clock::time_point> changed_ = Clock::time_point();
  std::chrono::milliseconds max_staleness_{0};
  Runtime* follower_runtime_ = nullptr;  // Set by Follow.
  // What the follower last warmed. Only its thread uses these.
  std::weak_ptr<const Version> warm_version_;
  std::weak_ptr<const SideIndex::View> warm_view_;

  std::mutex mutex_;  // Guards `cached_`.
  CachedVersion cached_;

  // These are declared last, so that their threads stop before other members die.
  BackgroundTask follower_;
  Background background_;
};

}  // namespace lakevec
