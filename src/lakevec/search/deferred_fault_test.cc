// Every storage call fails in turn, of work that runs on other threads than the caller's.
#include <arrow/table.h>

#include <thread>

#include "lakevec/io/simulated_disk.h"
#include "lakevec/search/search.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/testing.h"

namespace lakevec {
namespace {

using Fault = SimulatedDisk::Fault;

class DeferredFault : public TableTest, public testing::WithParamInterface<Fault> {
 protected:
  static constexpr const char* kPlace = "/table";

  void Load(const Schema& schema) {
    Table table(kPlace, schema, start_);
    Upsert(context_, table, SourceOf(loaded_));
  }

  // Runs `work` with each call doomed in turn, and then `check` after a restart. The table must
  // then verify, and hold `last_rows` if those are given.
  void AtEveryCall(const std::function<void(Table&)>& work,
                   const std::function<void(Table&, const Rows& found)>& check,
                   const std::optional<Rows>& last_rows = std::nullopt) {
    for (int call = 0, struck = 1; struck != 0; ++call) {
      SCOPED_TRACE(fmt::format("call {}", call));
      const auto disk = start_->Clone();
      {
        Table table(kPlace, PointInTime(), disk);
        disk->Doom(call, GetParam());
        work(table);
      }
      struck = static_cast<int>(disk->struck());
      disk->Restart(call);
      Table table(kPlace, PointInTime(), disk);
      check(table, ReadAndVerify(kPlace, disk));
      ASSERT_FALSE(HasFailure());
      const Rows rows = ReadAndVerify(kPlace, disk);
      ASSERT_EQ(rows, last_rows.value_or(rows));
      ExpectSearchFinds(table, rows);
    }
  }

  void ExpectSearchFinds(Table& table, const Rows& rows) {
    const std::array<float, 2> origin{};
    const auto hits =
        Search(context_, table, Matrix{origin.data(), 1, 2}, {.k = 1000, .columns = {{"v"}}});
    Rows found;
    for (const RawVector hit : VectorAddresses(*hits->column(0)->chunk(0))) {
      const auto [value, key] = lakevec::Load<std::array<float, 2>>(hit);
      found[static_cast<int64_t>(key)] = value;
    }
    EXPECT_EQ(hits->num_rows(), rows.size());
    EXPECT_EQ(found, rows);
  }

  // Returns the code of the failure, if there is one.
  std::optional<Errc> TryUpsert(Table& table, int64_t key) try {
    Context context(nullptr, runtime_);
    Upsert(context, {table, std::to_string(key)}, SourceOf({{key, 2}}));
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }

  static void ExpectOutcome(std::optional<Errc> failure, const Rows& found, int64_t key) {
    if (failure != Errc::kOutcomeUnknown) {
      EXPECT_EQ(found.at(key), failure ? 1 : 2) << key;
    }
  }

  static void AwaitBackground(Table& table) {
    Table::Background& tasks = table.background();
    while (tasks.pile_merges.is_busy() || tasks.due_merges.is_busy() || tasks.side_index.is_busy())
      std::this_thread::yield();
  }

  const Rows loaded_ = RowRange(0, 200, 1);
  const std::shared_ptr<SimulatedDisk> start_ = std::make_shared<SimulatedDisk>();
};

TEST_P(DeferredFault, AMergeLosesNoRow) {
  Load(TestSchema({{"lakevec.write-merge-size", "10 kb"},
                   {"lakevec.merge-delay", "0"},
                   {"compaction.size-ratio", "100000"}}));
  std::optional<Errc> failure;
  int failed_merges = 0;
  AtEveryCall(
      [&](Table& table) {
        failure = TryUpsert(table, 7);
        AwaitBackground(table);
        failed_merges += table.background().due_merges.TakeFailure() ? 1 : 0;
      },
      [&](Table& table, const Rows& found) {
        ExpectOutcome(failure, found, 7);
        EXPECT_EQ(Overlay(found, {{7, 1}}), loaded_);
        EXPECT_EQ(TryUpsert(table, 8), std::nullopt);
        AwaitBackground(table);
        EXPECT_EQ(table.Latest()->buckets.begin()->second->runs().size(), 1);
      });
  EXPECT_GT(failed_merges, 10);
}

TEST_P(DeferredFault, EachWriteOfASharedCommitLearnsItsOwnOutcome) {
  Load(TestSchema());
  std::array<std::optional<Errc>, 5> failures;
  AtEveryCall(
      [&](Table& table) {
        std::vector<std::jthread> threads;
        for (int64_t key = 0; key < std::ssize(failures); ++key)
          threads.emplace_back([&, key] { failures.at(key) = TryUpsert(table, key); });
      },
      [&](Table& table, const Rows& found) {
        for (int64_t key = 0; key < std::ssize(failures); ++key) {
          ExpectOutcome(failures.at(key), found, key);
          EXPECT_EQ(TryUpsert(table, key), std::nullopt);
        }
      },
      Overlay(loaded_, RowRange(0, failures.size(), 2)));
}

TEST_P(DeferredFault, ASideIndexHidesNoRow) {
  Schema schema = TestSchema();
  std::erase_if(schema.options, [](const auto& option) {
    return option.first.find("pk-vector") != std::string::npos;
  });
  Load(schema);
  const auto add_index = [&](Table& table) {
    AddSideIndex(
        context_, [&] { return table.Latest(); }, table.side(), {"v", "l2"}, /*replace=*/true);
  };
  std::optional<Errc> failure;
  AtEveryCall(
      [&](Table& table) {
        try {
          add_index(table);
        } catch (const Error& error) {
          EXPECT_THAT(error.code(), testing::AnyOf(Errc::kIo, Errc::kOutcomeUnknown));
        }
        failure = TryUpsert(table, 7);
      },
      [&](Table& table, const Rows& found) {
        ExpectOutcome(failure, found, 7);
        ExpectSearchFinds(table, found);
        add_index(table);
        EXPECT_EQ(table.side().Latest(*table.Latest())->columns().size(), 1);
      });
}

INSTANTIATE_TEST_SUITE_P(Every, DeferredFault,
                         testing::Values(Fault::kError, Fault::kLostReply, Fault::kPowerCut));

}  // namespace
}  // namespace lakevec
