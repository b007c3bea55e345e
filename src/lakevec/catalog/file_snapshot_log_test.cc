#include "lakevec/catalog/file_snapshot_log.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

class FileSnapshotLogTest : public testing::Test {
 protected:
  static Snapshot Numbered(int64_t id, const std::string& user = "us") {
    return {.id = id,
            .base_manifest_list = "base",
            .delta_manifest_list = "delta",
            .commit_user = user,
            .commit_kind = std::string(kAppendCommit)};
  }
  void AppendUpTo(int64_t last) {
    for (int64_t id = 1; id <= last; ++id) ASSERT_TRUE(log_->TryAppend(Numbered(id), {}));
    log_->HintLatest(last);
  }

  TemporaryFolder folder_;
  std::string root_ = folder_ / "table";
  std::shared_ptr<FileSystem> files_ = LocalFileSystem();
  std::unique_ptr<SnapshotLog> log_ = OpenFileSnapshotLog(files_, root_);
};

TEST_F(FileSnapshotLogTest, StartsEmpty) {
  EXPECT_EQ(log_->LatestId(), 0);
  EXPECT_EQ(log_->EarliestId(), 0);
  EXPECT_EQ(log_->Find(1), std::nullopt);
  EXPECT_THAT([&] { log_->Read(1); }, FailsWith(Errc::kNotFound, "snapshot-1"));
}

TEST_F(FileSnapshotLogTest, OnlyOneWriterGetsAnId) {
  AppendUpTo(1);
  EXPECT_FALSE(log_->TryAppend(Numbered(1, "rival"), {}));
  // A retry that meets its own first attempt has won.
  EXPECT_TRUE(log_->TryAppend(Numbered(1), {}));
  EXPECT_EQ(log_->Read(1), Numbered(1));
}

TEST_F(FileSnapshotLogTest, WrongHintsDoNotMislead) {
  AppendUpTo(12);
  for (const char* hint : {"3", "", "junk", "-1", "1000"}) {
    files_->Overwrite(root_ + "/snapshot/LATEST", hint);
    EXPECT_EQ(log_->LatestId(), 12) << hint;
  }
  log_->HintLatest(13);
  EXPECT_THAT([&] { log_->LatestId(); }, FailsWith(Errc::kCorrupt, "snapshot-13 is missing"));
}

TEST_F(FileSnapshotLogTest, ExpiresTheOldest) {
  AppendUpTo(11);
  log_->Expire(1, 9);
  EXPECT_THAT(log_->Ids(), testing::ElementsAre(9, 10, 11));
  EXPECT_EQ(log_->EarliestId(), 9);
}

TEST_F(FileSnapshotLogTest, SeesAnotherEnginesDraft) {
  AppendUpTo(2);
  files_->Overwrite(root_ + "/snapshot/.snapshot-2.f81d.tmp", "{}");
  EXPECT_TRUE(log_->MayBeOverwritten(2));
  EXPECT_FALSE(log_->MayBeOverwritten(1));
}

}  // namespace
}  // namespace lakevec
