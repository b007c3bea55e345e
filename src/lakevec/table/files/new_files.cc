#include "lakevec/table/files/new_files.h"

#include <chrono>
#include <utility>

#include "lakevec/base/context.h"
#include "lakevec/base/error.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"

namespace lakevec {

// Less than this is synced too quickly to be worth a thread.
constexpr uint64_t kMinBytesToStartSync = 8 << 20;
constexpr std::chrono::milliseconds kSyncPollInterval(50);

// Creates its file on first use, and leaves syncing to NewFiles::Sync. Creating a folder waits for
// all pending disk writes, so delaying the creation lets those writes overlap with index training.
class NewFiles::DeferredSink final : public ByteSink {
 public:
  DeferredSink(NewFiles& owner, std::string path) : owner_(owner), path_(std::move(path)) {}

  void Append(std::string_view bytes) override {
    EnsureCreated().Append(bytes);
    size_ += bytes.size();
  }

  void Finish() override {
    if (!EnsureCreated().Seal()) return;
    const std::lock_guard lock(owner_.mutex_);
    owner_.unsynced_.push_back(std::move(file_));
    owner_.unsynced_bytes_ += size_;
  }

 private:
  ByteSink& EnsureCreated() {
    if (!file_) file_ = owner_.files_.Create(path_);
    return *file_;
  }

  NewFiles& owner_;
  std::string path_;
  std::unique_ptr<ByteSink> file_;
  uint64_t size_ = 0;
};

NewFiles::NewFiles(FileSystem& files) : files_(files), uuid_(RandomUuid()) {}

NewFiles::~NewFiles() {
  is_abandoned_ = true;
  started_syncs_.clear();  // This waits for the file that each is syncing.
  // A file that cannot be removed becomes an orphan, which expiry removes later.
  CleanUp([&] {
    const std::vector<std::string> paths(paths_.begin(), paths_.end());
    ParallelIo(files_.remote(), paths.size(), [&](size_t i) { files_.Remove(paths[i]); });
  });
}

std::string NewFiles::Name(std::string_view prefix) {
  const std::lock_guard lock(mutex_);
  return fmt::format("{}{}-{:06}", prefix, uuid_, names_++);
}

void NewFiles::Track(const std::string& path) {
  const std::lock_guard lock(mutex_);
  paths_.insert(path);
}

std::unique_ptr<ByteSink> NewFiles::Create(const std::string& path) {
  Track(path);
  return std::make_unique<DeferredSink>(*this, path);
}

void NewFiles::Write(const std::string& path, std::string_view contents) {
  const auto sink = Create(path);
  sink->Append(contents);
  sink->Finish();
}

void NewFiles::Copy(const std::string& from, const std::string& to) {
  Track(to);
  files_.Copy(from, to);
}

void NewFiles::Discard(const std::string& path) {
  if (!Has(path)) return;
  files_.Remove(path);
  const std::lock_guard lock(mutex_);
  paths_.erase(path);
}

bool NewFiles::Has(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return paths_.contains(path);
}

void NewFiles::Sync() {
  const std::lock_guard lock(mutex_);
  for (const auto& started : started_syncs_) {
    while (started.wait_for(kSyncPollInterval) == std::future_status::timeout) CheckCancellation();
    started.get();
  }
  for (; !unsynced_.empty(); unsynced_.pop_back()) {
    CheckCancellation();
    unsynced_.back()->Finish();
  }
  unsynced_bytes_ = 0;
}

// A sealed file is already being written back, but may get no further than the disk's own cache.
// The next sync of anything on that disk would then wait for all of it.
void NewFiles::StartSync() {
  const std::lock_guard lock(mutex_);
  if (unsynced_bytes_ < kMinBytesToStartSync) return;
  const auto sinks = std::make_shared<decltype(unsynced_)>(std::exchange(unsynced_, {}));
  unsynced_bytes_ = 0;
  // If the system has no thread to spare, std::async leaves the work to Sync.
  started_syncs_.push_back(std::async([this, sinks] {
    for (; !sinks->empty() && !is_abandoned_; sinks->pop_back()) sinks->back()->Finish();
  }));
}

void NewFiles::AddFolders(std::set<std::string>& folders) {
  const std::lock_guard lock(mutex_);
  for (const std::string& path : paths_) folders.insert(ParentOf(path));
}

void NewFiles::Keep() {
  const std::lock_guard lock(mutex_);
  paths_.clear();
}

}  // namespace lakevec
