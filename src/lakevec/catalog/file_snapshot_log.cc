#include "lakevec/catalog/file_snapshot_log.h"

#include <algorithm>
#include <limits>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

class FileSnapshotLog final : public SnapshotLog {
 public:
  FileSnapshotLog(std::shared_ptr<FileSystem> reads, std::shared_ptr<FileSystem> writes,
                  std::string folder)
      : reads_(std::move(reads)), writes_(std::move(writes)), folder_(std::move(folder)) {}

  std::vector<int64_t> Ids() const override {
    return ListNumberedFiles(*reads_, folder_, "snapshot-");
  }

  int64_t EarliestId() const override {
    const int64_t hint = ReadHint(EarliestHintPath());
    if (hint > 0 && Stat(hint)) return hint;
    const std::vector<int64_t> ids = Ids();
    return ids.empty() ? 0 : ids.front();
  }

  int64_t LatestId() const override {
    const int64_t hint = HintedLatestId();
    // The successor is tested first: the other way round, expiry could remove both in between.
    if (hint > 0 && !Stat(hint + 1) && Stat(hint)) return hint;
    const std::vector<int64_t> ids = Ids();
    const int64_t newest = ids.empty() ? 0 : ids.back();
    if (newest >= hint) return newest;
    // A listing that runs beside commits and expiry can miss every snapshot.
    if (HintedLatestId() != hint) return LatestId();
    // A hint is written after its snapshot, so one just ahead of the files means that the last
    // write has been lost. One that is far ahead is only a wrong hint.
    if (newest == 0 || hint - newest <= 2) {
      Fail(Errc::kCorrupt, "{} is missing; to go on without it, remove {}", NameOf(hint),
           LatestHintPath());
    }
    return newest;
  }

  int64_t HintedLatestId() const override { return ReadHint(LatestHintPath()); }
  std::optional<FileStatus> Stat(int64_t id) const override { return reads_->Stat(NameOf(id)); }
  // Snapshot id + 1 may be absent because it expired, but then snapshot id is too.
  bool IsLatest(int64_t id, const FileStatus& status) const override {
    return !Stat(id + 1) && Stat(id) == status;
  }
  std::string ReadJson(int64_t id) const override { return ReadFile(NameOf(id)); }
  std::string NameOf(int64_t id) const override {
    return fmt::format("{}/snapshot-{}", folder_, id);
  }

  std::unique_ptr<SnapshotLog> WritingThrough(std::shared_ptr<FileSystem> files) const override {
    return std::make_unique<FileSnapshotLog>(reads_, std::move(files), folder_);
  }

  // A reply can be lost, and a retry below this layer can run into its own first attempt. So only
  // a success is taken on trust, and any other outcome is checked by reading the file back.
  bool TryAppend(const Snapshot& snapshot, const CommitDetails& /*details*/) override {
    std::optional<Error> failure;
    try {
      if (writes_->CreateIfAbsent(NameOf(snapshot.id), snapshot.Encode())) return true;
    } catch (const NoAtomicCreate&) {
      throw;
    } catch (...) {
      failure = CurrentError();
    }
    const std::optional<Snapshot> found = Find(snapshot.id);
    if (!found && failure) throw Error(*failure);  // The request may yet arrive.
    if (found != snapshot) return false;
    Sync();
    return true;
  }

  void HintLatest(int64_t id) override try {
    if (id == 1) writes_->Overwrite(EarliestHintPath(), "1");
    writes_->Overwrite(LatestHintPath(), std::to_string(id));
  } catch (const Error&) {
    return;
  }

  // Java and pypaimon write a draft, test once more that the name is free, and then rename. So a
  // writer that can still overwrite the snapshot has its draft in the folder by now.
  bool MayBeOverwritten(int64_t id) const override {
    const std::string name = fmt::format("snapshot-{}", id);
    return std::ranges::any_of(reads_->List(folder_), [&](const std::string& file) {
      return file.ends_with(".tmp") && file.find(name) != std::string::npos;
    });
  }

  bool MayReuseIds() const override { return true; }
  void Sync() override { writes_->SyncFolder(folder_); }
  void Withdraw(int64_t id) override { writes_->Remove(NameOf(id)); }

  void Expire(int64_t earliest, int64_t first_retained) override {
    for (int64_t id = earliest; id < first_retained; ++id) writes_->Remove(NameOf(id));
    writes_->Overwrite(EarliestHintPath(), std::to_string(first_retained));
    Sync();
  }

 private:
  std::string EarliestHintPath() const { return folder_ + "/EARLIEST"; }
  std::string LatestHintPath() const { return folder_ + "/LATEST"; }
  std::string ReadFile(const std::string& path) const {
    return std::string(reads_->Open(path)->ReadAll().bytes);
  }

  int64_t ReadHint(const std::string& path) const try {
    const int64_t id = ParseInt(Trim(ReadFile(path))).value_or(0);
    return id > 0 && id < std::numeric_limits<int64_t>::max() ? id : 0;
  } catch (const Error& error) {
    if (error.code() != Errc::kNotFound && error.code() != Errc::kIo) throw;
    return 0;  // Listing the folder then gives the answer, or the error.
  }

  const std::shared_ptr<FileSystem> reads_;
  const std::shared_ptr<FileSystem> writes_;
  const std::string folder_;
};

}  // namespace

std::unique_ptr<SnapshotLog> OpenFileSnapshotLog(const std::shared_ptr<FileSystem>& files,
                                                 const std::string& table_root) {
  return std::make_unique<FileSnapshotLog>(files, files, table_root + "/snapshot");
}

std::vector<int64_t> ListNumberedFiles(FileSystem& files, const std::string& folder,
                                       std::string_view prefix) {
  std::vector<int64_t> numbers;
  for (const std::string& name : files.List(folder)) {
    if (!name.starts_with(prefix)) continue;
    if (const auto number = ParseInt(name.substr(prefix.size()))) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace lakevec
