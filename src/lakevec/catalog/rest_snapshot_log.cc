#include "lakevec/catalog/rest_snapshot_log.h"

#include <atomic>

#include "lakevec/base/context.h"
#include "lakevec/catalog/rest_table.h"

namespace lakevec {
namespace {

class RestSnapshotLog final : public SnapshotLog {
 public:
  RestSnapshotLog(std::shared_ptr<const RestTable> server, std::unique_ptr<SnapshotLog> files)
      : server_(std::move(server)), files_(std::move(files)) {}

  std::vector<int64_t> Ids() const override {
    const int64_t latest = LatestId();
    std::vector<int64_t> ids = files_->Ids();
    // Rivals may have committed, and expired `latest`, between the two requests.
    if (!ids.empty() && ids.front() > latest && LatestId() != latest) return Ids();
    std::erase_if(ids, [&](int64_t id) { return id >= latest; });
    if (latest > 0) ids.push_back(latest);
    return ids;
  }

  int64_t EarliestId() const override {
    const int64_t earliest = files_->EarliestId();
    return earliest > 0 ? earliest : LatestId();
  }

  int64_t LatestId() const override { return IdOf(Latest()); }
  int64_t HintedLatestId() const override { return LatestId(); }

  std::optional<FileStatus> Stat(int64_t id) const override {
    const std::optional<ServedSnapshot> latest = Latest();
    if (id < IdOf(latest)) return files_->Stat(id);
    return latest && id == IdOf(latest) ? std::optional(StatusOf(*latest)) : std::nullopt;
  }

  bool IsLatest(int64_t id, const FileStatus& status) const override {
    const std::optional<ServedSnapshot> latest = Latest();
    return latest && id == IdOf(latest) && StatusOf(*latest) == status;
  }

  std::string ReadJson(int64_t id) const override {
    if (id < last_seen_id_) return files_->ReadJson(id);
    std::optional<ServedSnapshot> latest = Latest();
    if (id < IdOf(latest)) return files_->ReadJson(id);
    if (latest && id == IdOf(latest)) return std::move(latest->json);
    Fail(Errc::kNotFound, "the catalog has no snapshot {} of the table '{}'", id,
         server_->name().ToString());
  }

  std::string NameOf(int64_t id) const override { return files_->NameOf(id); }

  std::unique_ptr<SnapshotLog> WritingThrough(std::shared_ptr<FileSystem> files) const override {
    return std::make_unique<RestSnapshotLog>(server_, files_->WritingThrough(std::move(files)));
  }

  // A retry after a lost reply runs into its own first attempt. So only a success is taken on
  // trust, and after any other outcome the log is read back.
  bool TryAppend(const Snapshot& snapshot, const CommitDetails& details) override {
    const auto [accepted, reply] = server_->Commit(snapshot, details);
    if (accepted) return true;
    if (reply.error && !reply.in_doubt) throw CommitRefused(*reply.error);
    const std::optional<ServedSnapshot> latest = Latest();
    std::optional<Snapshot> found;
    if (snapshot.id == IdOf(latest)) found = latest->snapshot;
    if (snapshot.id < IdOf(latest)) found = files_->Find(snapshot.id);
    if (found) return found->IsSameCommit(snapshot);
    if (reply.error) throw Error(*reply.error);
    if (reply.in_doubt) Fail(Errc::kIo, "the catalog's reply was lost");
    if (snapshot.id > IdOf(latest)) RefuseIfBypassed(snapshot.id);
    return false;
  }

  // The server writes the hints and syncs the files. It also lets nobody overwrite a snapshot.
  void HintLatest(int64_t /*id*/) override {}
  void Sync() override {}
  bool MayBeOverwritten(int64_t /*id*/) const override { return false; }
  bool MayReuseIds() const override { return false; }

  void Withdraw(int64_t id) override {
    Fail(Errc::kInternal, "snapshot {} cannot be withdrawn from a REST catalog", id);
  }

  void Expire(int64_t earliest, int64_t first_retained) override {
    files_->Expire(earliest, first_retained);
  }

 private:
  static int64_t IdOf(const std::optional<ServedSnapshot>& served) {
    return served ? served->snapshot.id : 0;
  }
  static FileStatus StatusOf(const ServedSnapshot& served) {
    return {.etag = served.snapshot.identity()};
  }

  std::optional<ServedSnapshot> Latest() const {
    std::optional<ServedSnapshot> latest = server_->LatestSnapshot();
    last_seen_id_ = IdOf(latest);
    return latest;
  }

  // The server refuses an id for good once a writer that went by the path has made its file. A file
  // that the server is itself committing looks the same, but only for a moment.
  void RefuseIfBypassed(int64_t id) const {
    constexpr int kLooks = 5;
    for (int look = 0; look < kLooks; ++look) {
      if (!files_->Stat(id)) return;
      PauseAtRandom(std::chrono::milliseconds(400));
      if (LatestId() >= id) return;
    }
    throw CommitRefused(Error(
        Errc::kConflict,
        fmt::format("{} was written by the table's path and not through its catalog, which now "
                    "takes no commit. Stop that writer, and remove the snapshot files from that "
                    "one on, and the file LATEST; their changes are then lost",
                    NameOf(id))));
  }

  const std::shared_ptr<const RestTable> server_;
  const std::unique_ptr<SnapshotLog> files_;
  // The snapshots below this id are read from their files without asking the server.
  mutable std::atomic<int64_t> last_seen_id_ = 0;
};

}  // namespace

std::unique_ptr<SnapshotLog> OpenRestSnapshotLog(std::shared_ptr<const RestTable> server,
                                                 std::unique_ptr<SnapshotLog> files) {
  return std::make_unique<RestSnapshotLog>(std::move(server), std::move(files));
}

}  // namespace lakevec
