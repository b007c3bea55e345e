#include "lakevec/table/write/copy.h"

#include "lakevec/base/system.h"
#include "lakevec/table/compact/compactor.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/write/copy_files.h"
#include "lakevec/table/write/copy_rows.h"
#include "lakevec/table/write/staged_folder.h"

namespace lakevec {
namespace {

// Another attempt at copying files takes only those that are new, but one at copying rows starts
// again.
constexpr int kAttemptsAtFiles = 100;
constexpr int kAttemptsAtRows = 3;

// Whether the snapshot is the first of a write of lakevec's that has not returned yet.
bool IsAboutToBePublished(const Snapshot& snapshot) {
  constexpr int64_t kLongestPublishMillis = 60'000;
  return snapshot.by_lakevec() && snapshot.commit_kind == kAppendCommit &&
         NowMillis() - snapshot.time_millis < kLongestPublishMillis;
}

class TableCopier {
 public:
  TableCopier(Context& context, Table& source, const PointInTime& at,
              const TableAddress& destination)
      : context_(context),
        source_(source),
        at_(at),
        destination_(destination),
        follows_latest_(at.is_latest() && !source.pinned()) {}

  WriteResult Run(const CopyChanges& changes) {
    const VersionPtr first = Choose();
    if (changes.empty() && CanCopyFiles(*first)) {
      CopyFiles(first);
    } else {
      UntilCopied(first, kAttemptsAtRows, [&](const VersionPtr& version) {
        CheckRowsArePublished(*version);
        const RowCopier copier(context_, version, source_.side(), changes);
        Stage();
        copier.CopyTo(context_, folder_, folder_->root());
      });
    }
    const WriteResult result = Complete();
    context_.Check();
    folder_->Publish();
    return result;
  }

 private:
  VersionPtr Choose() const { return at_.is_latest() ? source_.Latest() : source_.VersionAt(at_); }

  // A copy of the rows has only those that a reader sees.
  void CheckRowsArePublished(const Version& version) const {
    if (version.UnpublishedFiles() == 0 || IsAboutToBePublished(version.snapshot.value())) return;
    Require(!follows_latest_ || !version.definition->owned(),
            "some committed rows are not visible yet, and the copy would lack them; maintain the "
            "table first");
    context_.Warn("the copy lacks the rows that no compaction had published in that snapshot");
  }

  void Stage() {
    folder_ = nullptr;  // This empties the folder of an earlier attempt.
    folder_ = std::make_shared<StagedFolder>(destination_.files, destination_.location);
  }

  // Calls `copy` with `version`, and again with a newer one each time that expiry overtakes it.
  void UntilCopied(VersionPtr version, int attempts,
                   const std::function<void(const VersionPtr&)>& copy) const {
    if (!follows_latest_) return copy(version);
    while (!UnlessExpired(*version, [&] { copy(version); })) {
      if (--attempts == 0) {
        Fail(Errc::kConflict,
             "the table's snapshots expire before one can be copied; make a tag, and copy that");
      }
      context_.Check();
      version = Choose();
    }
  }

  void CopyFiles(const VersionPtr& first) {
    Stage();
    FileCopier copier(folder_, folder_->root());
    VersionPtr copied;
    UntilCopied(first, kAttemptsAtFiles, [&](const VersionPtr& version) {
      copier.CopySnapshot(context_, *(copied = version));
    });
    copier.CopyMetadata(*copied);
    copier.CopySideIndex(context_, *copied, source_.side());
    // The copy may have caught a write between its two snapshots.
    if (follows_latest_ && copied->UnpublishedFiles() > 0 && copied->definition->owned() &&
        copied->snapshot->by_lakevec() && copied->snapshot->commit_kind == kAppendCommit) {
      Table copy(folder_->root(), PointInTime(), folder_);
      WriteTurn::Run(context_, copy,
                     [&](WriteTurn& turn) { Compactor(turn, Effort::kPublish).Run(context_); });
    }
  }

  // Builds what the copy's side index lacks.
  WriteResult Complete() const {
    Table copy(folder_->root(), PointInTime(), folder_);
    const VersionPtr version = copy.Latest();
    RefreshSideIndex(context_, [&] { return copy.Latest(); }, copy.side());
    return {version->snapshot_id(), static_cast<int64_t>(CountRows(context_, *version))};
  }

  Context& context_;
  Table& source_;
  const PointInTime& at_;
  const TableAddress& destination_;
  const bool follows_latest_;
  std::shared_ptr<StagedFolder> folder_;
};

}  // namespace

WriteResult CopyTable(Context& context, Table& source, const PointInTime& at,
                      const CopyChanges& changes, const TableAddress& destination) {
  return TableCopier(context, source, at, destination).Run(changes);
}

}  // namespace lakevec
