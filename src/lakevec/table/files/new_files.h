#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/io/file_system.h"

namespace lakevec {

// Files that no snapshot names yet. They are removed with this object, unless it is told to keep
// them, so a write that fails or loses a race leaves nothing behind. Thread-safe.
class NewFiles {
 public:
  explicit NewFiles(FileSystem& files);
  ~NewFiles();
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;

  // <prefix><uuid>-<n>. The number is padded, so that names sort in the order they were made.
  std::string Name(std::string_view prefix);

  // The sink must not outlive this. Once finished its file can be read, but is durable only after
  // Sync, so that the disk works while the index is built.
  std::unique_ptr<ByteSink> Create(const std::string& path);
  void Write(const std::string& path, std::string_view contents);
  void Copy(const std::string& from, const std::string& to);
  // Removes the file, unless it is not one of these or has been kept.
  void Discard(const std::string& path);
  bool Has(const std::string& path);

  // Before a snapshot may name the files, their contents must be synced, and then their folders.
  void Sync();
  void AddFolders(std::set<std::string>& folders);
  void Keep();

 private:
  class Sink;

  void Track(const std::string& path);

  FileSystem& files_;
  const std::string uuid_;
  std::mutex mutex_;  // Guards all below.
  size_t names_ = 0;
  std::set<std::string> paths_;
  std::vector<std::unique_ptr<ByteSink>> unsynced_;
};

}  // namespace lakevec
