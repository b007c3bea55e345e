// Tracks the files of a write that no snapshot names yet. The destructor removes them unless Keep
// was called, so a write that fails or loses a race leaves nothing behind. Thread-safe.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/io/file_system.h"

namespace lakevec {

class NewFiles {
 public:
  explicit NewFiles(FileSystem& files);
  ~NewFiles();
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;

  // <prefix><uuid>-<n>. The number is padded, so that names sort in the order they were made.
  std::string Name(std::string_view prefix);

  // The returned sink must not outlive this object. Its file is readable once the sink is finished,
  // but durable only after Sync, so that the disk can write while the index is built.
  std::unique_ptr<ByteSink> Create(const std::string& path);
  void Write(const std::string& path, std::string_view contents);
  void Copy(const std::string& from, const std::string& to);
  // Removes the file at `path` if this object still tracks it.
  void Discard(const std::string& path);
  bool Has(const std::string& path);

  // Before a snapshot may name the files, call Sync to make their contents durable, and then sync
  // the folders that AddFolders adds to `folders`.
  void Sync();
  // If the files that await Sync are large, starts on them on another thread. Call it before long
  // work that leaves the disk idle. Sync waits for that thread, and throws its failure.
  void StartSync();
  void AddFolders(std::set<std::string>& folders);
  // Stops tracking the files, so that the destructor leaves them in place.
  void Keep();

 private:
  class DeferredSink;

  void Track(const std::string& path);

  FileSystem& files_;
  const std::string uuid_;
  std::mutex mutex_;  // Guards all below.
  size_t names_ = 0;
  std::set<std::string> paths_;
  std::vector<std::unique_ptr<ByteSink>> unsynced_;
  uint64_t unsynced_bytes_ = 0;
  // One that has failed stays, since the system reports a failed write only once.
  std::vector<std::shared_future<void>> started_syncs_;
  std::atomic<bool> is_abandoned_ = false;  // Tells those to stop. It needs no lock.
};

}  // namespace lakevec
