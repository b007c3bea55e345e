// The commit protocol: its shape, its durability, and what failures and rivals do to it.
#include <set>

#include "lakevec/table/commit/commit.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/references.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/write/claim.h"
#include "lakevec/table/write/restore.h"

namespace lakevec {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class WriterTest : public TableTest {
 protected:
  // Runs `rival` once, just before the watched handle tries to create that snapshot.
  void Before(int64_t snapshot, const std::function<void()>& rival) {
    files_->before = [=, done = false](std::string_view, const std::string& path) mutable {
      if (path.ends_with(fmt::format("/snapshot-{}", snapshot)) && !std::exchange(done, true)) {
        rival();
      }
    };
  }

  void RivalUpsert(const Rows& rows) {
    Table rival(path_);
    Upsert(context_, rival, SourceOf(rows));
  }

  // "+0a" is a file added at level 0 with the source APPEND.
  std::vector<std::string> DeltaOf(int64_t id) {
    const auto store = Table(path_).store();
    std::vector<std::string> entries;
    const Manifests delta =
        store->ReadManifestList(store->snapshots().Read(id).delta_manifest_list, {});
    for (const ManifestEntry& entry : delta.at(0)->entries) {
      entries.push_back(fmt::format("{}{}{}", entry.deleted ? '-' : '+', entry.file.level,
                                    entry.file.source == kCompactedFile ? 'c' : 'a'));
      names_.insert(entry.file.name);
    }
    return entries;
  }

  std::set<std::string> names_;
};

TEST_F(WriterTest, AWriteIsAnAppendAndThenACompactThatMovesTheSameFile) {
  Create(RowRange(0, 100, 1));
  EXPECT_THAT(DeltaOf(1), ElementsAre("+0a"));
  EXPECT_THAT(DeltaOf(2), ElementsAre("-0a", "+5c"));
  EXPECT_EQ(names_.size(), 1);

  Table table(path_);
  EXPECT_EQ(Delete(context_, table, SourceOf(RowRange(95, 105, 0))).rows, 5);
  EXPECT_THAT(DeltaOf(3), ElementsAre("+0a"));
  EXPECT_THAT(DeltaOf(4), ElementsAre("-0a"));
  const Snapshot append = table.store()->snapshots().Read(3);
  const Snapshot compact = table.store()->snapshots().Read(4);
  EXPECT_EQ(append.commit_kind + compact.commit_kind, "APPENDCOMPACT");
  EXPECT_EQ(append.commit_user, compact.commit_user);
  EXPECT_EQ(append.index_manifest, table.store()->snapshots().Read(2).index_manifest);
  EXPECT_EQ(CountRows(context_, *table.VersionAt({.snapshot = 3})), 100);
  EXPECT_EQ(ReadAndVerify(path_), RowRange(0, 95, 1));
}

TEST_F(WriterTest, LevelsMergeLikeABinaryCounter) {
  Table table(path_, TestSchema({{"num-levels", "16"}}));
  for (int64_t batch = 1; batch <= 21; ++batch) {
    Upsert(context_, table, SourceOf(RowRange(10 * batch, 10 * batch + 10, 1)));
    EXPECT_EQ(table.Current()->buckets.begin()->second->runs().size(),
              std::popcount(static_cast<uint64_t>(batch)));
  }
}

TEST_F(WriterTest, ShrinkingBatchesMergeOnceTheLevelsRunOut) {
  Table table(path_, TestSchema({{"num-levels", "3"}}));
  Rows model;
  for (const int64_t size : {64, 16, 4, 2, 1}) {
    const Rows rows = RowRange(100 * size, 101 * size, 1);
    Upsert(context_, table, SourceOf(rows));
    model = Overlay(model, rows);
    EXPECT_GE(table.Current()->buckets.begin()->second->runs().back().level, 1);
  }
  EXPECT_EQ(ReadAndVerify(path_), model);
}

TEST_F(WriterTest, EverythingASnapshotNamesIsSyncedBeforeIt) {
  Create(RowRange(0, 50, 1), {{"bucket", "2"}});
  std::set<std::string> finished;
  std::set<std::string> durable;
  std::map<int64_t, std::set<std::string>> durable_at;
  files_->after = [&](std::string_view call, const std::string& path) {
    if (call == "Finish") finished.insert(path);
    for (const std::string& file : finished) {
      if (call == "SyncFolder" && ParentOf(file) == path) durable.insert(file);
    }
    if (call == "CreateIfAbsent") durable_at[std::stoi(path.substr(path.rfind('-') + 1))] = durable;
  };
  Table table(path_, PointInTime(), files_);
  const auto version = table.Current();
  References old(*version);
  old.Add(version->snapshot.value());
  Upsert(context_, table, SourceOf(RowRange(45, 55, 2)));

  ASSERT_EQ(durable_at.size(), 2);
  for (const auto& [id, synced] : durable_at) {
    References named(*version);
    named.Add(table.store()->snapshots().Read(id));
    for (const auto& [path, size] : named.files()) {
      EXPECT_TRUE(old.files().contains(path) || synced.contains(path)) << path;
    }
  }
}

TEST_F(WriterTest, AFailureBeforeTheCommitLeavesNoFile) {
  Create(RowRange(0, 40, 1), {{"bucket", "2"}});
  files_->before = [](std::string_view call, const std::string&) {
    if (call == "SyncFolder") Fail(Errc::kIo, "the disk is full");
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(context_, table, SourceOf(RowRange(30, 50, 2))); },
              FailsWith(Errc::kIo, "full"));
  EXPECT_THAT(Strays(), IsEmpty());
}

TEST_F(WriterTest, ALostReplyIsReadBack) {
  Create(RowRange(0, 10, 1));
  files_->after = [](std::string_view call, const std::string&) {
    if (call == "CreateIfAbsent") Fail(Errc::kIo, "no reply");
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf({{1, 2}})).snapshot_id, 4);
}

TEST_F(WriterTest, ACommitThatArrivesLateFindsItsFiles) {
  Create(RowRange(0, 10, 1));
  const std::string snapshot = path_ + "/snapshot/snapshot-3";
  files_->after = [&](std::string_view call, const std::string&) {
    if (call != "CreateIfAbsent") return;
    std::filesystem::rename(snapshot, folder_ / "in flight");
    Fail(Errc::kIo, "no reply");
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(context_, table, SourceOf({{1, 2}})); },
              FailsWith(Errc::kOutcomeUnknown));
  std::filesystem::rename(folder_ / "in flight", snapshot);
  RivalUpsert({{2, 3}});
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}, {2, 3}}));
}

TEST_F(WriterTest, OfTwoRacersWithOneCommitIdOneWrites) {
  Create(RowRange(0, 10, 1));
  Before(3, [&] {
    Table rival(path_);
    Upsert(context_, {rival, "once"}, SourceOf({{1, 2}}));
  });
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, {table, "once"}, SourceOf({{1, 3}, {2, 3}})).rows, 1);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}}));
  EXPECT_THAT(Strays(), IsEmpty());
}

TEST_F(WriterTest, ALostRaceRedoesOnlyTheBucketThatChanged) {
  Create(RowRange(0, 400, 1), {{"bucket", "4"}});
  std::map<std::string, int> written;  // Data files by bucket.
  files_->after = [&](std::string_view call, const std::string& path) {
    if (call == "Create" && path.ends_with(".parquet")) ++written[ParentOf(path)];
  };
  Before(3, [&] { RivalUpsert({{7, 2}}); });
  Table table(path_, PointInTime(), files_);
  Upsert(context_, table, SourceOf(RowRange(0, 20, 3)));
  EXPECT_EQ(std::ranges::count_if(written, [](const auto& bucket) { return bucket.second == 1; }),
            3);
}

TEST_F(WriterTest, ARivalsWriteToSeveralBucketsIsNeverPublishedInPart) {
  Create(RowRange(0, 20, 1), {{"bucket", "2"}});
  Before(4, [&] {
    const auto dying = std::make_shared<WatchedFiles>();
    dying->before = [](std::string_view, const std::string& path) {
      if (path.ends_with("/snapshot-5")) Fail(Errc::kIo, "the rival dies before it publishes");
    };
    Table rival(path_, PointInTime(), dying);
    EXPECT_THAT([&] { Upsert(context_, rival, SourceOf(RowRange(10, 20, 3))); },
                FailsWith(Errc::kOutcomeUnknown));
  });
  Table table(path_, PointInTime(), files_);
  Upsert(context_, table, SourceOf({{0, 2}}));
  EXPECT_EQ(ReadAndVerify(path_),
            Overlay(Overlay(RowRange(0, 10, 1), {{0, 2}}), RowRange(10, 20, 3)));
}

TEST_F(WriterTest, AFullCompactionThatIsOvertakenKeepsItsWork) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    std::filesystem::remove_all(path_);
    Rows model = RowRange(0, 2000, 1);
    Create(model);
    std::mt19937 random(seed);
    const auto meddle = [&] {
      const int64_t first = static_cast<int64_t>(random() % 2100);
      const Rows rows = RowRange(first, first + 1 + static_cast<int64_t>(random() % 60),
                                 static_cast<float>(random() % 1000));
      Table rival(path_);
      if (random() % 3 == 0) {
        Delete(context_, rival, SourceOf(rows));
        std::erase_if(model, [&](const auto& row) { return rows.contains(row.first); });
      } else {
        Upsert(context_, rival, SourceOf(rows));
        model = Overlay(model, rows);
      }
    };
    for (int i = 0; i < 5; ++i) meddle();
    std::string merged;
    files_->before = [&, losses = 0](std::string_view call, const std::string& path) mutable {
      if (call == "Create" && path.ends_with(".parquet")) {
        EXPECT_EQ(std::exchange(merged, path), "");
      }
      if (call == "CreateIfAbsent" && losses++ < 4) meddle();
    };
    Table table(path_, PointInTime(), files_);
    Compact(context_, table, /*full=*/true);
    EXPECT_TRUE(merged.ends_with(table.Current()->buckets.begin()->second->files()[0].file.name));
    EXPECT_EQ(ReadAndVerify(path_), model);
    EXPECT_THAT(Verify(context_, *table.Current()).notes, IsEmpty());
  }
}

TEST_F(WriterTest, AWriterThatRefillsAnExpiredIdSaysSoAndTakesItBack) {
  Create(RowRange(0, 10, 1),
         {{"snapshot.num-retained.min", "1"}, {"snapshot.num-retained.max", "1"}});
  Before(3, [&] { RivalUpsert({{1, 2}}); });
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(context_, table, SourceOf({{2, 3}})); },
              FailsWith(Errc::kOutcomeUnknown));
  EXPECT_THAT(table.store()->snapshots().Ids(), ElementsAre(4));
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}}));
}

TEST_F(WriterTest, ACommitWhoseBaseExpiresAtOnceHasSucceeded) {
  Create(RowRange(0, 10, 1));
  files_->after = [&](std::string_view call, const std::string&) {
    Table rival(path_);
    if (call == "CreateIfAbsent") Expire(context_, rival, {.retain_last = 1});
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf({{2, 3}})).snapshot_id, 4);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{2, 3}}));
}

TEST_F(WriterTest, ATagThatIsMadeDuringExpiryKeepsItsFiles) {
  Create(RowRange(0, 10, 1));
  RivalUpsert(RowRange(0, 10, 2));
  files_->before = [&](std::string_view call, const std::string& path) {
    Table rival(path_);
    if (call == "Remove" && path.ends_with("snapshot-1")) CreateTag(context_, rival, "late", 2);
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Expire(context_, table, {.retain_last = 1}).snapshots, 3);
  EXPECT_EQ(ReadAndVerify(path_), RowRange(0, 10, 2));
}

TEST_F(WriterTest, ExpiryRemovesNothingOutsideTheTable) {
  Create(RowRange(0, 10, 1));
  Table table(path_);
  const auto base = table.Current();
  const auto& [id, bucket] = *base->buckets.begin();
  std::vector<ManifestEntry> files = bucket->files();
  std::filesystem::copy(base->store->DataPath(*base->definition, id, files[0].file),
                        folder_ / "precious.parquet");
  files[0].file.name = "precious.parquet";
  files[0].file.external_path = path_ + "/../precious.parquet";
  const Commit commit{kOverwriteCommit, {{id, bucket->With(files, {})}}};
  ASSERT_TRUE(WriteTurn::Run(context_, table, [&](const WriteTurn& turn) {
    return TryCommit(context_, turn, *base, commit);
  }));
  Upsert(context_, table, SourceOf(RowRange(0, 10, 2)));
  EXPECT_EQ(Expire(context_, table, {1, std::nullopt, 0}).snapshots, 4);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "precious.parquet"));
}

TEST_F(WriterTest, AWriterThatLosesTheRaceIsRenumberedAndWins) {
  Create(RowRange(0, 10, 1));
  Before(3, [&] { RivalUpsert(RowRange(0, 30, 2)); });
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf(RowRange(25, 35, 3))).snapshot_id, 6);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 30, 2), RowRange(25, 35, 3)));
  const auto& files = table.Current()->buckets.begin()->second->files();
  EXPECT_GT(files.back().file.min_sequence, files.front().file.max_sequence);
  EXPECT_THAT(Strays(), IsEmpty());
}

TEST_F(WriterTest, AWriterWhoseFilesARivalPublishedHasSucceeded) {
  Create(RowRange(0, 10, 1));
  Before(4, [&] { RivalUpsert({{5, 3}}); });
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf(RowRange(4, 7, 2))).snapshot_id, 5);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{4, 2}, {5, 3}, {6, 2}}));
  EXPECT_THAT(Strays(), IsEmpty());
}

TEST_F(WriterTest, AnUpdateDoesNotReviveARowThatARivalDeleted) {
  Create(RowRange(0, 3, 1));
  Before(3, [&] {
    Table rival(path_);
    Delete(context_, rival, SourceOf({{1, 0}}));
  });
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Update(context_, table, SourceOf(RowRange(1, 3, 2))).rows, 1);
  EXPECT_EQ(ReadAndVerify(path_), (Rows{{0, 1}, {2, 2}}));
}

TEST_F(WriterTest, ASlowWriterDoesNotClaimAnExpiredSnapshotId) {
  Create(RowRange(0, 10, 1),
         {{"snapshot.num-retained.min", "1"}, {"snapshot.num-retained.max", "1"}});
  files_->before = [&, done = false](std::string_view call, const std::string&) mutable {
    if (call == "SyncFolder" && !std::exchange(done, true)) RivalUpsert({{1, 2}});
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf({{2, 3}})).snapshot_id, 6);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}, {2, 3}}));
}

// Java's rename replaces whatever is there. These tests stand in for it with a copy of the table.
class OverwriteTest : public WriterTest {
 protected:
  // Once the watched handle has made snapshot `id`, replaces it with an APPEND of `rows` that was
  // built on the snapshot before.
  void OverwriteAfter(int64_t id, const Rows& rows) {
    const std::string name = fmt::format("/snapshot/snapshot-{}", id);
    files_->before = [=, this, done = false](std::string_view, const std::string& path) mutable {
      if (!path.ends_with(name) || std::exchange(done, true)) return;
      std::filesystem::copy(path_, twin_, std::filesystem::copy_options::recursive);
      Table twin(twin_);
      Upsert(context_, twin, SourceOf(rows));
      foreign_ = twin.store()->snapshots().Read(id);
      foreign_.commit_user = "java";
      foreign_.properties.clear();
      for (const char* folder : {"/manifest", "/bucket-0"}) {
        std::filesystem::copy(twin_ + folder, path_ + folder,
                              std::filesystem::copy_options::skip_existing |
                                  std::filesystem::copy_options::recursive);
      }
    };
    files_->after = [=, this, done = false](std::string_view, const std::string& path) mutable {
      if (path.ends_with(name) && !std::exchange(done, true)) {
        LocalFileSystem()->Overwrite(path, foreign_.Encode());
      }
    };
  }

  std::string twin_ = folder_ / "twin";
  Snapshot foreign_;
};

TEST_F(OverwriteTest, AWriteWhoseAppendIsReplacedIsMadeAgainBeforeItReturns) {
  Create(RowRange(0, 10, 1));
  OverwriteAfter(3, {{1, 2}, {2, 2}});
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf({{2, 3}, {3, 3}})).snapshot_id, 5);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}, {2, 3}, {3, 3}}));
}

TEST_F(OverwriteTest, AWriteWhoseCompactIsReplacedIsPublishedBeforeItReturns) {
  Create(RowRange(0, 10, 1));
  OverwriteAfter(4, {{1, 2}, {2, 2}});
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Upsert(context_, table, SourceOf({{2, 3}, {3, 3}})).snapshot_id, 5);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{1, 2}, {2, 2}, {3, 3}}));
}

TEST_F(OverwriteTest, AnUpdateWhoseAppendIsReplacedReadsItsRowsAgain) {
  Create(RowRange(0, 10, 1));
  OverwriteAfter(3, {{20, 2}});
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Update(context_, table, SourceOf({{2, 3}, {20, 3}})).rows, 2);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(RowRange(0, 10, 1), {{2, 3}, {20, 3}}));
}

TEST_F(OverwriteTest, ARestoreThatIsReplacedIsMadeAgain) {
  Create(RowRange(0, 10, 1));
  RivalUpsert({{1, 2}});
  OverwriteAfter(5, {{2, 2}});
  Table table(path_, PointInTime(), files_);
  EXPECT_EQ(Restore(context_, table, {.snapshot = 2}).snapshot_id, 6);
  EXPECT_EQ(ReadAndVerify(path_), RowRange(0, 10, 1));
}

TEST_F(WriterTest, FilesThatArriveDuringACompactionDoNotSpoilIt) {
  Create(RowRange(0, 10, 1));
  Before(4, [&] {  // A rival appends, and dies before it publishes.
    const auto dying = std::make_shared<WatchedFiles>();
    dying->before = [](std::string_view, const std::string& path) {
      if (path.ends_with("/snapshot-5")) Fail(Errc::kIo, "the rival died");
    };
    Table rival(path_, PointInTime(), dying);
    EXPECT_ANY_THROW(Upsert(context_, rival, SourceOf({{5, 3}})));
  });
  int data_files = 0;
  files_->after = [&](std::string_view call, const std::string& path) {
    data_files += call == "Create" && path.ends_with(".parquet") ? 1 : 0;
  };
  Table table(path_, PointInTime(), files_);
  Upsert(context_, table, SourceOf(RowRange(5, 15, 2)));
  EXPECT_EQ(data_files, 2);  // Its rows, and one merge.
  const Rows published = Overlay(RowRange(0, 10, 1), RowRange(5, 15, 2));
  EXPECT_EQ(ReadAndVerify(path_), published);
  Compact(context_, table, /*full=*/false);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(published, {{5, 3}}));
}

TEST_F(WriterTest, AReleaseDuringAWriteStopsIt) {
  Create(RowRange(0, 10, 1));
  files_->before = [&, done = false](std::string_view call, const std::string&) mutable {
    Table rival(path_);
    if (call == "SyncFolder" && !std::exchange(done, true)) Release(context_, rival, true);
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(context_, table, SourceOf({{1, 2}})); },
              FailsWith(Errc::kUnsupported, "released"));
  EXPECT_EQ(table.Current()->snapshot_id(), 2);
}

TEST_F(WriterTest, CancellingCommitsNothingAndLeavesNoFile) {
  Create(RowRange(0, 10, 1));
  Context cancelled(nullptr, runtime_);
  files_->after = [&](std::string_view call, const std::string&) {
    if (call == "Finish") cancelled.Cancel();
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(cancelled, table, SourceOf({{1, 2}})); }, FailsWith(Errc::kCancelled));
  EXPECT_EQ(table.Current()->snapshot_id(), 2);
  EXPECT_THAT(Strays(), IsEmpty());
}

}  // namespace
}  // namespace lakevec
