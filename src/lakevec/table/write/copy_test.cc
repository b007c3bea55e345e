// Every storage call of a copy, and of a restore that mends a table, fails in turn.
#include "lakevec/table/write/copy.h"

#include "lakevec/io/simulated_disk.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/restore.h"

namespace lakevec {
namespace {

class CopyFaultTest : public TableTest, public testing::WithParamInterface<SimulatedDisk::Fault> {
 protected:
  static constexpr const char* kSource = "/source";
  static constexpr const char* kCopy = "/copy";

  CopyFaultTest() {
    Table table(kSource, TestSchema({{"bucket", "2"}}), disk_);
    Upsert(context_, table, SourceOf(tagged_));
    CreateTag(context_, table, "first", std::nullopt);
    Upsert(context_, table, SourceOf(RowRange(38, 44, 2)));
    SetOptions(context_, table, {{"owner", "me"}}, {});
  }

  // Runs `operation` once for each storage call that it makes, on a disk on which that call fails.
  // `check` then gets the disk, and whether the operation succeeded.
  using Disk = std::shared_ptr<SimulatedDisk>;
  void FailEachCall(const std::function<void(const Disk&)>& operation,
                    const std::function<void(const Disk&, bool)>& check) {
    int failures = 0;
    for (int call = 0; !HasFailure(); ++call) {
      SCOPED_TRACE(fmt::format("call {}", call));
      const Disk disk = disk_->Clone();
      disk->Doom(call, GetParam());
      const bool succeeded = Succeeds([&] { operation(disk); });
      const bool struck = disk->struck();
      disk->Restart(call);
      failures += succeeded ? 0 : 1;
      check(disk, succeeded);
      if (!struck) break;
    }
    EXPECT_GT(failures, 20);
  }

  static bool Succeeds(const std::function<void()>& step) try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }

  static bool Opens(const char* path, const Disk& disk) {
    return Succeeds([&] { const Table table(path, PointInTime(), disk); });
  }

  void CheckCopy(const CopyChanges& changes) {
    const auto copy = [&](const Disk& disk) {
      Table source(kSource, PointInTime(), disk);
      CopyTable(context_, source, {}, changes, {kCopy, disk});
    };
    FailEachCall(copy, [&](const Disk& disk, bool succeeded) {
      if (!succeeded && GetParam() != SimulatedDisk::Fault::kPowerCut) {
        EXPECT_THAT(disk->List(kCopy), testing::IsEmpty());
      }
      if (!succeeded && !Opens(kCopy, disk)) return;
      EXPECT_EQ(ReadAndVerify(kCopy, disk), Overlay(tagged_, RowRange(38, 44, 2)));
      const Table opened(kCopy, PointInTime(), disk);
      const Store& store = *opened.store();
      EXPECT_EQ(store.ReadSchema(store.LatestSchemaId()).options.at("owner"), "me");
    });
  }

  const Rows tagged_ = RowRange(0, 40, 1);
  const Disk disk_ = std::make_shared<SimulatedDisk>();
};

TEST_P(CopyFaultTest, ACopyOfFilesIsWholeOrDoesNotOpen) { CheckCopy({}); }

TEST_P(CopyFaultTest, ACopyOfRowsIsWholeOrDoesNotOpen) { CheckCopy({.buckets = 3}); }

TEST_P(CopyFaultTest, AFailedMendCanBeRepeated) {
  const Store store(disk_, kSource);
  disk_->Remove(store.ManifestPath(store.snapshots().Read(4).delta_manifest_list));
  const PointInTime first{.tag = "first"};
  const auto mend = [&](const Disk& disk) {
    Table table(kSource, first, disk);
    Restore(context_, table, first);
  };
  FailEachCall(mend, [&](const Disk& disk, bool succeeded) {
    if (!succeeded) mend(disk);
    // An interrupted mend may have left the damaged snapshots to expiry.
    Table table(kSource, PointInTime(), disk);
    if (!succeeded) Expire(context_, table, {.retain_last = 1});
    EXPECT_EQ(ReadAndVerify(kSource, disk), tagged_);
  });
}

INSTANTIATE_TEST_SUITE_P(Every, CopyFaultTest,
                         testing::Values(SimulatedDisk::Fault::kError,
                                         SimulatedDisk::Fault::kLostReply,
                                         SimulatedDisk::Fault::kPowerCut));

}  // namespace
}  // namespace lakevec
