// The folder of a table that is being made in several steps, and that nobody else may open until
// all are done. Most files go straight to storage. But the schemas and snapshots stay in memory,
// where only this object's users see them, until Publish. Thread-safe.
#pragma once

#include <mutex>
#include <set>

#include "lakevec/io/file_system.h"

namespace lakevec {

class StagedFolder final : public FileSystem {
 public:
  // Throws kAlreadyExists unless the folder at `location` is absent or empty.
  StagedFolder(std::shared_ptr<FileSystem> storage, std::string_view location);
  // Unless the table was published, this removes all that was written.
  ~StagedFolder() override;
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  const std::string& root() const { return root_; }

  // Makes the table open. If the process dies during this call, the table either opens whole or
  // does not open. Nothing may be writing meanwhile.
  void Publish();

  std::string Resolve(std::string_view location, PathSource source) const override {
    return storage_->Resolve(location, source);
  }
  bool remote() const override { return storage_->remote(); }
  std::optional<FileStatus> Stat(const std::string& path) override;
  std::vector<std::string> List(const std::string& folder) override;
  std::shared_ptr<const ByteSource> Open(const std::string& path) override;
  std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size) override {
    return storage_->OpenSized(path, size);
  }
  std::unique_ptr<ByteSink> Create(const std::string& path) override;
  void SyncFolder(const std::string& folder) override;
  bool CreateIfAbsent(const std::string& path, std::string_view contents) override;
  void Overwrite(const std::string& path, std::string_view contents) override;
  void Remove(const std::string& path) override;

 private:
  bool IsHeldFolder(const std::string& folder) const;
  std::optional<std::string> FindHeld(const std::string& path);
  void NoteWritten(const std::string& path);
  void StoreHeld(const std::string& path);
  void RemoveAll();

  const std::shared_ptr<FileSystem> storage_;
  const std::string root_;
  const bool had_folder_;
  bool is_published_ = false;

  std::mutex mutex_;                         // Guards all below.
  std::map<std::string, std::string> held_;  // Contents by path.
  std::vector<std::string> written_;         // The paths that went to storage, in order.
};

}  // namespace lakevec
