// A handle on a table. Operations are free functions over it, or over one of its versions:
// scan.h, write.h, alter.h, history.h, expire.h, info.h, verify.h and search/search.h.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "lakevec/table/version.h"

namespace lakevec {

// Starts the commitUser of each of lakevec's snapshots.
inline constexpr std::string_view kCommitUserPrefix = "lakevec-";

// At most one member is set. None means the latest commit.
struct PointInTime {
  std::optional<int64_t> snapshot;
  std::optional<std::string> tag;
  std::optional<int64_t> as_of_millis;

  bool is_latest() const { return !snapshot && !tag && !as_of_millis; }
};

// Thread-safe.
class Table {
 public:
  // A handle at a point in time stays there, and cannot write.
  Table(std::string_view location, const PointInTime& at = {},
        std::shared_ptr<FileSystem> files = LocalFileSystem());

  // A table that does not exist yet. It comes to be at Establish, which its first commit calls, so
  // a load that fails leaves no table.
  Table(std::string_view location, Schema schema,
        std::shared_ptr<FileSystem> files = LocalFileSystem());

  const std::shared_ptr<Store>& store() const { return store_; }

  // What a call should see. When nothing has been committed since, this reads no file.
  std::shared_ptr<const Version> Current();

  // The schema that Current would have, found without reading a snapshot.
  std::shared_ptr<const Definition> CurrentDefinition();

  // The version at `at`, under the schema that it had.
  std::shared_ptr<const Version> VersionAt(const PointInTime& at);

  // Serializes this handle's writes, which would otherwise only race each other.
  std::unique_lock<std::timed_mutex> LockForWriting(Context& context);

  bool established() const { return established_; }
  void Establish();

  // Some text for the user, the first time that a version holds unpublished files.
  std::string UnpublishedWarning(const Version& version);

 private:
  bool IsCurrent() const;
  void Reload();
  Snapshot FindSnapshot(const PointInTime& at) const;

  const std::shared_ptr<Store> store_;
  const bool pinned_ = false;
  std::timed_mutex writing_;
  std::atomic<bool> established_ = true;
  std::atomic<bool> warned_ = false;

  std::mutex mutex_;  // Guards all below.
  std::shared_ptr<const Version> version_;
  std::optional<FileStatus> snapshot_status_;  // Tells a table from one made again in its place.
};

}  // namespace lakevec
