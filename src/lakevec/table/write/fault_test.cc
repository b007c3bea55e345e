// Every storage call of every operation fails in turn, in each of three ways.
#include "lakevec/io/simulated_disk.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/write/restore.h"

namespace lakevec {
namespace {

using Fault = SimulatedDisk::Fault;

constexpr std::array kFaults = {"Error", "LostReply", "PowerCut"};
constexpr const char* kPath = "/table";
constexpr const char* kCommitId = "the batch";

const Rows kFirst = RowRange(0, 40, 1);
const Rows kBefore = Overlay(kFirst, RowRange(38, 44, 2));
const Rows kBatch = RowRange(30, 50, 3);

Schema FaultSchema(const char* changelog_producer) {
  return TestSchema({{"bucket", "2"},
                     {"snapshot.num-retained.min", "4"},
                     {"snapshot.num-retained.max", "4"},
                     {"changelog-producer", changelog_producer}});
}

struct Operation {
  const char* name;
  Rows after;
  std::function<void(Context&, Table&)> run;
  const char* changelog_producer = "none";

  bool creates() const { return name == std::string_view("Create"); }
};

void UpsertBatch(Context& context, Table& table) {
  Upsert(context, {table, kCommitId}, SourceOf(kBatch));
}

const std::array<Operation, 7> kOperations = {{
    {"Create", kBatch, UpsertBatch},
    {"Upsert", Overlay(kBefore, kBatch), UpsertBatch},
    {"UpsertUnderLookup", Overlay(kBefore, kBatch), UpsertBatch, "lookup"},
    {"Delete", RowRange(0, 30, 1),
     [](Context& context, Table& table) { Delete(context, {table, kCommitId}, SourceOf(kBatch)); }},
    {"Restore", kFirst,
     [](Context& context, Table& table) {
       Restore(context, {table, kCommitId}, {.tag = "first"});
     }},
    {"Compact", kBefore, [](Context& context, Table& table) { Compact(context, table, true); }},
    {"Expire", kBefore,
     [](Context& context, Table& table) { Expire(context, table, {1, std::nullopt, 0}); }},
}};

class FaultTest : public TableTest, public testing::WithParamInterface<std::tuple<size_t, Fault>> {
 protected:
  std::shared_ptr<SimulatedDisk> Prepare() {
    const auto disk = std::make_shared<SimulatedDisk>();
    if (operation_.creates()) return disk;
    Table table(kPath, schema_, disk);
    Upsert(context_, table, SourceOf(kFirst));
    if (operation_.after == kFirst) CreateTag(context_, table, "first", std::nullopt);
    Upsert(context_, table, SourceOf(RowRange(38, 44, 2)));
    return disk;
  }

  // Returns the code of the failure, if there is one.
  std::optional<Errc> Run(const std::shared_ptr<SimulatedDisk>& disk, bool exists) try {
    Table table = exists ? Table(kPath, PointInTime(), disk) : Table(kPath, schema_, disk);
    operation_.run(context_, table);
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }

  static int CountMarked(const std::shared_ptr<SimulatedDisk>& disk) {
    const Store store(disk, kPath);
    int count = 0;
    for (const int64_t id : store.snapshots().Ids()) {
      const Snapshot snapshot = store.snapshots().Read(id);
      const bool has_id = DecodeOperations(snapshot).front().commit_id.has_value();
      count += has_id && snapshot.commit_kind != kCompactCommit ? 1 : 0;
    }
    return count;
  }

  // Returns the rows that a fault has left, after checking that any next write would publish what
  // had landed, beneath its own rows. Many faults leave the same bytes, which are checked once.
  Rows CheckRemains(const std::shared_ptr<SimulatedDisk>& disk, const Rows& landed) {
    const auto [entry, is_new] = remains_.try_emplace(disk->contents());
    if (is_new) {
      entry->second = ReadAndVerify(kPath, disk);
      const auto other = disk->Clone();
      Table table(kPath, PointInTime(), other);
      Upsert(context_, table, SourceOf({{35, 4}}));
      EXPECT_EQ(ReadAndVerify(kPath, other), Overlay(landed, {{35, 4}}));
    }
    return entry->second;
  }

  std::map<SimulatedDisk::Contents, Rows> remains_;
  const Operation& operation_ = kOperations.at(std::get<0>(GetParam()));
  const Schema schema_ = FaultSchema(operation_.changelog_producer);
  const Fault fault_ = std::get<1>(GetParam());
};

TEST_P(FaultTest, LeavesAllOfItOrNone) {
  const auto start = Prepare();
  const Rows before = operation_.creates() ? Rows() : kBefore;
  int failures = 0;
  for (int call = 0;; ++call) {
    SCOPED_TRACE(fmt::format("call {}", call));
    const auto disk = start->Clone();
    disk->Doom(call, fault_);
    const std::optional<Errc> failure = Run(disk, !operation_.creates());
    const bool struck = disk->struck();
    disk->Restart(call);
    failures += failure ? 1 : 0;

    const bool exists = disk->Stat(std::string(kPath) + "/schema/schema-0").has_value();
    const bool landed = CountMarked(disk) > 0;
    const Rows found = exists ? CheckRemains(disk, landed ? operation_.after : before) : Rows();
    ASSERT_FALSE(HasFailure());
    if (!failure) {
      ASSERT_EQ(found, operation_.after);
    } else if (failure == Errc::kOutcomeUnknown) {
      ASSERT_THAT(found, testing::AnyOf(before, operation_.after));
    } else {
      ASSERT_EQ(failure, Errc::kIo);
      ASSERT_EQ(found, before);
      ASSERT_FALSE(landed);
    }

    ASSERT_EQ(Run(disk, exists), std::nullopt);
    ASSERT_EQ(ReadAndVerify(kPath, disk), operation_.after);
    ASSERT_EQ(CountMarked(disk), operation_.after == kBefore ? 0 : 1);
    if (!struck) break;
  }
  EXPECT_GT(failures, 20);
}

INSTANTIATE_TEST_SUITE_P(Every, FaultTest,
                         testing::Combine(testing::Range<size_t>(0, kOperations.size()),
                                          testing::Values(Fault::kError, Fault::kLostReply,
                                                          Fault::kPowerCut)),
                         [](const auto& test) {
                           return fmt::format(
                               "{}_{}", kOperations.at(std::get<0>(test.param)).name,
                               kFaults.at(static_cast<size_t>(std::get<1>(test.param))));
                         });

}  // namespace
}  // namespace lakevec
