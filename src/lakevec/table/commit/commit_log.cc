#include "lakevec/table/commit/commit_log.h"

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/format/operations.h"
#include "lakevec/io/checksum.h"
#include "lakevec/table/side/side_folder.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// A snapshot holds fewer ids than this in place.
constexpr size_t kRecentCommitIds = 16;
// Files merge only up to this size, 3 MiB, so that no write has to wait long for that.
constexpr size_t kMostCommitIdsInFile = 65'536;

// Says which commits are remembered: by default those of a week, and any whose snapshot remains.
class CommitIdRetention {
 public:
  explicit CommitIdRetention(const Version& version)
      : store_(*version.store), set_(version.definition->options.commit_id_retention_millis) {}

  bool Keeps(int64_t time_millis) {
    constexpr int64_t kHourMillis = 3'600'000;
    if (NowMillis() - time_millis < set_.value_or(7 * 24 * kHourMillis)) return true;
    // An id's time is a little before its snapshot's.
    return !set_ && time_millis + kHourMillis >= EarliestSnapshotMillis();
  }

 private:
  int64_t EarliestSnapshotMillis() {
    if (earliest_millis_ < 0) {
      const int64_t id = store_.snapshots().EarliestId();
      const std::vector<Snapshot> earliest = ReadSnapshots(store_, id, id);
      earliest_millis_ = earliest.empty() ? 0 : earliest[0].time_millis;  // It has just expired.
    }
    return earliest_millis_;
  }

  const Store& store_;
  const std::optional<int64_t> set_;
  int64_t earliest_millis_ = -1;  // Read when first needed.
};

std::string CommitIdPath(const Store& store, const std::string& name) {
  return store.Path(fmt::format("{}/{}", kCommitIdFolder, name));
}

// Format version 1 kept each id only in its write's own snapshots. A table's next commit moves them
// to the list.
CommitIds GatherFromSnapshots(const Store& store, int64_t last) {
  constexpr const char* kPublishedIdProperty = "lakevec.published-commit-id";
  constexpr const char* kCommitRowsProperty = "lakevec.commit-rows";
  CommitIds ids;
  for (const Snapshot& snapshot : ReadSnapshots(store, store.snapshots().EarliestId(), last)) {
    for (const char* property : {kCommitIdProperty, kPublishedIdProperty}) {
      if (const std::optional<std::string> id = snapshot.Text(property)) {
        ids.recent.push_back({HashCommitId(*id), snapshot.time_millis,
                              snapshot.Number(kCommitRowsProperty).value_or(0)});
      }
    }
  }
  return ids;
}

CommitIds RememberedAt(const Version& version) {
  const std::optional<Snapshot> own = FindLastOwnSnapshot(version);
  if (!own) return {};
  std::optional<CommitIds> ids = CommitIds::Decode(*own);
  if (!ids) ids = GatherFromSnapshots(*version.store, own->id);
  CommitIdRetention retention(version);
  std::erase_if(ids->files, [&](const auto& file) { return !retention.Keeps(file.newest_millis); });
  std::erase_if(ids->recent,
                [&](const auto& commit) { return !retention.Keeps(commit.time_millis); });
  return std::move(*ids);
}

}  // namespace

struct CommitLog::Contents {
  Blob blob;

  size_t size() const { return blob.bytes.size() / sizeof(LandedCommit); }
  LandedCommit operator[](size_t i) const {
    return Load<LandedCommit>(&blob.bytes[i * sizeof(LandedCommit)]);
  }
  size_t MemoryBytes() const { return blob.bytes.size(); }

  std::optional<LandedCommit> Find(const CommitIdHash& hash) const {
    size_t first = 0;
    for (size_t end = size(); first < end;) {
      const size_t middle = (first + end) / 2;
      if ((*this)[middle].hash < hash) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    return first < size() && (*this)[first].hash == hash ? std::optional((*this)[first])
                                                         : std::nullopt;
  }
};

std::shared_ptr<const CommitLog::Contents> CommitLog::Read(Context& context, const Store& store,
                                                           const CommitIdFile& file) try {
  std::unique_lock lock(mutex_);
  const auto slot =
      files_.try_emplace(file.name, std::make_shared<Cached<Contents>>()).first->second;
  lock.unlock();
  return slot->Get(context.memory(), [&] {
    const std::string path = CommitIdPath(store, file.name);
    auto contents = std::make_shared<Contents>(Contents{store.files().Open(path)->ReadAll()});
    if (Crc32(contents->blob.bytes) != file.checksum)
      Fail(Errc::kCorrupt, "{}: its checksum is wrong", path);
    return contents;
  });
} catch (const Error& error) {
  if (!IsDamage(error)) throw;
  Fail(error.code(),
       "{}; so it is not known which commit ids have landed. To forget them all, set "
       "lakevec.commit-id.time-retained to 0 for one write",
       error.what());
}

std::optional<int64_t> CommitLog::Find(Context& context, const Version& version,
                                       const std::string& commit_id) {
  Require(!commit_id.empty() && commit_id.size() <= kMaxCommitIdBytes &&
              Printable(commit_id) == commit_id,
          "a commit id must be 1 to {} bytes of text, without a control character",
          kMaxCommitIdBytes);
  const CommitIds ids = RememberedAt(version);
  const CommitIdHash hash = HashCommitId(commit_id);
  const auto recent = std::ranges::find(ids.recent, hash, &LandedCommit::hash);
  if (recent != ids.recent.end()) return recent->rows;

  std::vector<std::optional<LandedCommit>> found(ids.files.size());
  ParallelIo(version.store->remote(), found.size(),
             [&](size_t i) { found[i] = Read(context, *version.store, ids.files[i])->Find(hash); });
  for (const std::optional<LandedCommit>& commit : found) {
    if (commit && CommitIdRetention(version).Keeps(commit->time_millis)) return commit->rows;
  }
  return std::nullopt;
}

// Moves the recent ids to a file, together with the newest files that are no larger than what has
// been gathered. So an id is written again only a few times.
void CommitLog::Spill(Context& context, const Version& base, CommitIds& ids, NewFiles& new_files) {
  std::vector<LandedCommit> all = std::exchange(ids.recent, {});
  CommitIdRetention retention(base);
  for (; !ids.files.empty(); ids.files.pop_back()) {
    const auto commits = static_cast<size_t>(ids.files.back().commits);
    if (commits > all.size() || commits + all.size() > kMostCommitIdsInFile) break;
    const auto older = Read(context, *base.store, ids.files.back());
    for (size_t i = 0; i < older->size(); ++i) {
      if (retention.Keeps((*older)[i].time_millis)) all.push_back((*older)[i]);
    }
  }
  std::ranges::sort(all, {}, &LandedCommit::hash);
  const std::string_view bytes = AsBytes<LandedCommit>(all);
  ids.files.push_back({new_files.Name(kCommitIdFilePrefix), std::ssize(all),
                       std::ranges::max(all, {}, &LandedCommit::time_millis).time_millis,
                       Crc32(bytes)});
  new_files.Write(CommitIdPath(*base.store, ids.files.back().name), bytes);

  const std::lock_guard lock(mutex_);
  std::erase_if(files_, [&](const auto& known) {
    return std::ranges::count(ids.files, known.first, &CommitIdFile::name) == 0;
  });
}

CommitIds CommitLog::Advance(Context& context, const Version& base,
                             std::span<const NamedWrite> writes, NewFiles& new_files) {
  CommitIds ids = RememberedAt(base);
  for (const auto& [commit_id, rows] : writes)
    ids.recent.push_back({HashCommitId(commit_id), NowMillis(), rows});
  if (ids.recent.size() >= kRecentCommitIds) Spill(context, base, ids, new_files);
  return ids;
}

int64_t LastSnapshotWithCommitIds(const Version& latest) {
  if (!latest.snapshot) return 0;
  const bool is_own = latest.snapshot->by_lakevec();
  return is_own || RememberedAt(latest).empty() ? latest.snapshot_id()
                                                : FindLastOwnSnapshot(latest)->id;
}

}  // namespace lakevec
