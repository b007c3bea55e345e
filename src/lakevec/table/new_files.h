#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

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

  std::unique_ptr<ByteSink> Create(const std::string& path);
  void Write(const std::string& path, std::string_view contents);
  void Copy(const std::string& from, const std::string& to);
  void Discard(const std::string& path);

  // The folders that must be synced before a snapshot may name the files.
  void AddFolders(std::set<std::string>& folders);
  void Keep();

 private:
  void Track(const std::string& path);

  FileSystem& files_;
  const std::string uuid_;
  std::mutex mutex_;  // Guards all below.
  size_t names_ = 0;
  std::set<std::string> paths_;
};

}  // namespace lakevec
