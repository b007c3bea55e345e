#include "lakevec/catalog/renewed_storage.h"

#include <algorithm>
#include <mutex>

#include "lakevec/base/system.h"

namespace lakevec {
namespace {

// The current lease. Thread-safe.
class LeaseKeeper {
 public:
  explicit LeaseKeeper(std::function<StorageLease()> acquire) : acquire_(std::move(acquire)) {
    Keep(acquire_());
  }

  std::shared_ptr<FileSystem> Files() {
    const int64_t now = NowMillis();
    std::unique_lock lock(mutex_);
    const StorageLease old = lease_;
    if (now < renew_millis_) return old.files;
    // Other threads go on with the old lease meanwhile, unless it has expired.
    renew_millis_ = std::min(now + kRetryMillis, old.expires_millis);
    lock.unlock();
    try {
      return Keep(acquire_());
    } catch (const Error& error) {
      if (error.code() == Errc::kCancelled) throw;
      if (NowMillis() < old.expires_millis) return old.files;
      // Whatever its cause, the failure must not look like that of a missing file.
      throw Error(Errc::kIo, error.what());
    }
  }

 private:
  static constexpr int64_t kMarginMillis = 3'600'000;
  static constexpr int64_t kRetryMillis = 30'000;
  // By this machine's clock, a new lease may seem to have expired already.
  static constexpr int64_t kLeastUseMillis = 250;

  std::shared_ptr<FileSystem> Keep(StorageLease lease) {
    const int64_t now = NowMillis();
    const int64_t left = std::max(lease.expires_millis, now) - now;
    const std::lock_guard lock(mutex_);
    renew_millis_ = now + std::max({left - kMarginMillis, left / 2, kLeastUseMillis});
    lease_ = std::move(lease);
    return lease_.files;
  }

  const std::function<StorageLease()> acquire_;
  std::mutex mutex_;  // Guards all below.
  StorageLease lease_;
  int64_t renew_millis_ = 0;
};

// A file that is opened again whenever the lease has changed.
class RenewedSource final : public ByteSource {
 public:
  using Opener = std::function<std::shared_ptr<const ByteSource>(FileSystem&)>;

  static std::shared_ptr<const ByteSource> Open(const std::shared_ptr<LeaseKeeper>& keeper,
                                                Opener open) {
    auto files = keeper->Files();
    auto source = open(*files);
    if (!source->remote()) return source;  // Opening it has read it whole.
    return std::make_shared<RenewedSource>(keeper, std::move(open), std::move(files), source);
  }

  RenewedSource(std::shared_ptr<LeaseKeeper> keeper, Opener open, std::shared_ptr<FileSystem> files,
                const std::shared_ptr<const ByteSource>& source)
      : ByteSource(source->name(), source->size(), /*remote=*/true),
        keeper_(std::move(keeper)),
        open_(std::move(open)),
        files_(std::move(files)),
        source_(source) {}

  void Warm() const override { Current()->Warm(); }

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    return Current()->Read(offset, length);
  }

  std::shared_ptr<const ByteSource> Current() const {
    std::shared_ptr<FileSystem> files = keeper_->Files();
    std::unique_lock lock(mutex_);
    if (files == files_) return source_;
    lock.unlock();
    const auto source = open_(*files);
    lock.lock();
    files_ = std::move(files);
    return source_ = source;
  }

  const std::shared_ptr<LeaseKeeper> keeper_;
  const Opener open_;
  mutable std::mutex mutex_;                   // Guards all below.
  mutable std::shared_ptr<FileSystem> files_;  // What `source_` was opened on.
  mutable std::shared_ptr<const ByteSource> source_;
};

class RenewedFileSystem final : public FileSystem {
 public:
  explicit RenewedFileSystem(std::function<StorageLease()> acquire)
      : keeper_(std::make_shared<LeaseKeeper>(std::move(acquire))) {}

  std::string Resolve(std::string_view location, PathSource source) const override {
    return keeper_->Files()->Resolve(location, source);
  }
  bool remote() const override { return true; }

  std::optional<FileStatus> Stat(const std::string& path) override {
    return keeper_->Files()->Stat(path);
  }
  std::vector<std::string> List(const std::string& folder) override {
    return keeper_->Files()->List(folder);
  }
  std::map<std::string, FileStatus> ListTree(const std::string& folder) override {
    return keeper_->Files()->ListTree(folder);
  }
  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    return RenewedSource::Open(keeper_, [path](FileSystem& files) { return files.Open(path); });
  }
  std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size) override {
    return RenewedSource::Open(
        keeper_, [path, size](FileSystem& files) { return files.OpenSized(path, size); });
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    return keeper_->Files()->Create(path);
  }
  void Copy(const std::string& from, const std::string& to) override {
    keeper_->Files()->Copy(from, to);
  }
  void SyncFolder(const std::string& folder) override { keeper_->Files()->SyncFolder(folder); }
  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    return keeper_->Files()->CreateIfAbsent(path, contents);
  }
  void Overwrite(const std::string& path, std::string_view contents) override {
    keeper_->Files()->Overwrite(path, contents);
  }
  void Remove(const std::string& path) override { keeper_->Files()->Remove(path); }

 private:
  const std::shared_ptr<LeaseKeeper> keeper_;
};

}  // namespace

std::shared_ptr<FileSystem> RenewedStorage(std::function<StorageLease()> acquire) {
  return std::make_shared<RenewedFileSystem>(std::move(acquire));
}

}  // namespace lakevec
