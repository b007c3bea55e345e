// For tests only: a file system in memory, whose calls can fail and whose power can be cut. The
// FileSystem calls are thread-safe; the other methods must not overlap with them.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <set>

#include "lakevec/base/error.h"
#include "lakevec/base/system.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

class SimulatedDisk final : public FileSystem {
 public:
  enum class Fault {
    kError,      // The call fails, and does nothing.
    kLostReply,  // The call takes effect, and then fails.
    kPowerCut,   // The call and all later ones fail, until Restart.
  };

  explicit SimulatedDisk(bool remote = false) : remote_(remote) {}

  // Numbers the calls from now on, starting at 0, and makes number `call` fail.
  void Doom(int call, Fault fault) {
    calls_ = 0;
    doomed_ = call;
    fault_ = fault;
  }
  // Whether the doomed call has been reached.
  bool struck() const { return calls_ > doomed_; }

  // Ends the fault. After a power cut, each folder keeps only a prefix of its unsynced changes
  // (none if `seed` is even), and each file only a prefix of its unsynced bytes.
  void Restart(uint32_t seed) {
    std::mt19937 random(seed);
    if (fault_ == Fault::kPowerCut) {
      for (auto& [folder, undo] : unsynced_) {
        const size_t kept = seed % 2 == 0 ? 0 : random() % (undo.size() + 1);
        for (; undo.size() > kept; undo.pop_back()) Set(undo.back().first, undo.back().second);
      }
      unsynced_.clear();
      for (auto& [path, file] : files_) {
        if (!std::exchange(file->synced, true))
          file->bytes.resize(random() % (file->bytes.size() + 1));
      }
    }
    doomed_ = kNever;
  }

  // A copy of the disk with everything synced.
  std::shared_ptr<SimulatedDisk> Clone() const {
    auto clone = std::make_shared<SimulatedDisk>(remote_);
    for (const auto& [path, file] : files_) {
      clone->files_[path] =
          std::make_shared<SimulatedFile>(SimulatedFile{file->bytes, file->status, true});
    }
    return clone;
  }

  // The bytes of each file, by its path.
  using Contents = std::map<std::string, std::string>;
  Contents contents() const {
    Contents all;
    for (const auto& [path, file] : files_) all[path] = file->bytes;
    return all;
  }

  bool remote() const override { return remote_; }

  std::optional<FileStatus> Stat(const std::string& path) override {
    std::optional<FileStatus> status;
    Call([&] {
      if (files_.contains(path)) (status = files_[path]->status)->size = files_[path]->bytes.size();
    });
    return status;
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::set<std::string> names;
    Call([&] {
      const size_t start = folder.size() + 1;
      for (auto file = files_.lower_bound(folder + "/");
           file != files_.end() && file->first.starts_with(folder + "/"); ++file) {
        names.insert(file->first.substr(start, file->first.find('/', start) - start));
      }
    });
    return {names.begin(), names.end()};
  }

  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    std::string bytes;
    Call([&] { bytes = Find(path).bytes; });
    return MemorySource(path, Blob::Own(std::move(bytes)));
  }

  // Each read of the result counts as a call and can fail, as on S3.
  std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size) override {
    CheckFileSize(path, Open(path)->size(), size);
    return std::make_shared<SimulatedSource>(*this, path, size);
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    auto sink = std::make_unique<SimulatedSink>(*this, path);
    Call([&] { Change(path, sink->file); });
    return sink;
  }

  void SyncFolder(const std::string& folder) override {
    Call([&] { unsynced_.erase(folder); });
  }

  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    bool absent = false;
    Call([&] {
      absent = !files_.contains(path);
      if (absent) Change(path, NewFile(contents, true));
    });
    if (absent) SyncFolder(ParentOf(path));
    return absent;
  }

  void Overwrite(const std::string& path, std::string_view contents) override {
    Call([&] { Change(path, NewFile(contents, false)); });
  }

  void Remove(const std::string& path) override {
    Call([&] { Change(path, nullptr); });
  }

 private:
  static constexpr int kNever = std::numeric_limits<int>::max();

  struct SimulatedFile {
    std::string bytes;
    FileStatus status;
    bool synced;
  };

  struct SimulatedSource final : ByteSource {
    SimulatedSource(SimulatedDisk& owner, const std::string& path, size_t size)
        : ByteSource(path, size, owner.remote_), disk(owner) {}
    Blob ReadRange(uint64_t offset, uint64_t length) const override {
      std::string bytes;
      disk.Call([&] { bytes = disk.Find(name()).bytes.substr(offset, length); });
      return Blob::Own(std::move(bytes));
    }

    SimulatedDisk& disk;
  };

  struct SimulatedSink final : ByteSink {
    SimulatedSink(SimulatedDisk& owner, std::string name) : disk(owner), path(std::move(name)) {}
    void Append(std::string_view bytes) override {
      const std::lock_guard lock(disk.mutex_);
      file->bytes += bytes;
    }
    void Finish() override {
      disk.Call([&] { file->synced = true; });
    }
    bool Seal() override { return true; }

    SimulatedDisk& disk;
    std::string path;
    std::shared_ptr<SimulatedFile> file = NewFile("", false);
  };

  static std::shared_ptr<SimulatedFile> NewFile(std::string_view contents, bool synced) {
    const FileStatus status{.modified_nanos = NowMillis() * 1'000'000, .etag = RandomUuid()};
    return std::make_shared<SimulatedFile>(SimulatedFile{std::string(contents), status, synced});
  }

  const SimulatedFile& Find(const std::string& path) {
    if (!files_.contains(path)) Fail(Errc::kNotFound, "there is no {}", path);
    return *files_[path];
  }

  void Set(const std::string& path, const std::shared_ptr<SimulatedFile>& file) {
    files_[path] = file;
    if (!file) files_.erase(path);
  }

  void Change(const std::string& path, const std::shared_ptr<SimulatedFile>& file) {
    unsynced_[ParentOf(path)].emplace_back(path, files_[path]);
    Set(path, file);
  }

  void Call(const std::function<void()>& act) {
    const std::lock_guard lock(mutex_);
    const int call = doomed_ == kNever ? 0 : calls_++;
    const bool fails = fault_ == Fault::kPowerCut ? call >= doomed_ : call == doomed_;
    if (!fails || fault_ == Fault::kLostReply) act();
    if (fails) Fail(Errc::kIo, "the disk failed");
  }

  const bool remote_;
  std::mutex mutex_;  // Guards all below, while calls run.
  std::map<std::string, std::shared_ptr<SimulatedFile>> files_;
  // For each folder, the names that have changed since its last sync, with what they held before.
  std::map<std::string, std::vector<std::pair<std::string, std::shared_ptr<SimulatedFile>>>>
      unsynced_;
  int calls_ = 0;
  int doomed_ = kNever;
  Fault fault_ = Fault::kError;
};

}  // namespace lakevec
