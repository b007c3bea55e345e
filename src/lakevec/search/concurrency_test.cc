// Writers, readers and upkeep at once, in threads. ThreadSanitizer runs these.
#include <arrow/table.h>

#include <thread>

#include "lakevec/io/simulated_disk.h"
#include "lakevec/search/search.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/upkeep/expire.h"

namespace lakevec {
namespace {

constexpr int64_t kWriters = 3;
constexpr int64_t kKeysEach = 8;
constexpr int kRounds = 12;
constexpr int64_t kStill = 10'000;  // Keys from here on never change.

class Concurrency : public testing::TestWithParam<bool> {
 protected:
  // Keys are a vector's second element, so these are the writers' own.
  static void CheckNoBatchIsTorn(Context& context, Table& table) {
    const std::array<float, 2> origin{};
    const SearchRequest request{.k = kWriters * kKeysEach, .columns = {{"v"}}};
    const auto hits = Search(context, table, Matrix{origin.data(), 1, 2}, request);
    std::map<int64_t, std::set<float>> values;
    std::set<float> keys;
    for (const RawVector hit : VectorAddresses(*hits->column(0)->chunk(0))) {
      const auto [value, key] = Load<std::array<float, 2>>(hit);
      values[static_cast<int64_t>(key) / kKeysEach].insert(value);
      keys.insert(key);
    }
    EXPECT_EQ(keys.size(), request.k);
    for (int64_t writer = 0; writer < kWriters; ++writer) EXPECT_EQ(values[writer].size(), 1);
  }

  TemporaryFolder folder_;
  const std::string path_ = folder_ / "table";
  Runtime runtime_{ThreadPool(3), MemoryBudget(8 << 20)};
  const std::shared_ptr<FileSystem> files_ =
      GetParam() ? std::make_shared<SimulatedDisk>(/*remote=*/true) : LocalFileSystem();
};

TEST_P(Concurrency, NoUpdateIsLostAndNoBatchIsSeenInPart) {
  const Rows still = RowRange(kStill, kStill + 2500, 0);
  Table shared(path_, TestSchema({{"bucket", "2"}, {"snapshot.time-retained", "1 s"}}), files_);
  Context loading(nullptr, runtime_);
  Upsert(loading, shared, SourceOf(Overlay(still, RowRange(0, kWriters * kKeysEach, 0))));
  Table following(path_, PointInTime(), files_);
  following.Follow(std::chrono::milliseconds(40), runtime_);

  std::atomic<int64_t> writing = kWriters;
  std::vector<std::function<void(Context&)>> jobs;
  for (int64_t writer = 0; writer < kWriters; ++writer) {
    jobs.emplace_back([&, writer](Context& context) {
      const std::shared_ptr<void> done(nullptr, [&](void*) { --writing; });
      Table own(path_, PointInTime(), files_);
      for (int round = 1; round <= kRounds; ++round) {
        const Rows rows =
            RowRange(writer * kKeysEach, (writer + 1) * kKeysEach, static_cast<float>(round));
        Upsert(context, {writer < 2 ? shared : own, fmt::format("{} {}", writer, round)},
               SourceOf(rows));
      }
    });
  }
  for (Table* table : {&shared, &shared, &following}) {
    jobs.emplace_back([&, table](Context& context) {
      for (; writing > 0; PauseAtRandom(std::chrono::milliseconds(10)))
        CheckNoBatchIsTorn(context, *table);
    });
  }
  jobs.emplace_back([&](Context& context) {
    for (Table own(path_, PointInTime(), files_); writing > 0;
         PauseAtRandom(std::chrono::milliseconds(200))) {
      Compact(context, own, /*full=*/true);
      Expire(context, own, {});
    }
  });

  std::vector<std::thread> threads;
  for (const auto& job : jobs) {
    threads.emplace_back([&] {
      Context context(nullptr, runtime_);
      EXPECT_NO_THROW(job(context));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(ReadAndVerify(path_, files_),
            Overlay(still, RowRange(0, kWriters * kKeysEach, kRounds)));
}

TEST_P(Concurrency, SharedCommitsAndBackgroundWorkLoseNoRow) {
  constexpr int64_t kBatch = 20;
  const Properties options = {{"lakevec.write-merge-size", "1 kb"},
                              {"lakevec.merge-delay", "20 ms"},
                              {"compaction.size-ratio", "700"}};
  Rows expected = RowRange(kStill, kStill + 2500, 0);
  // Batches overlap the writer's last, so merges are carried over deletes.
  const auto batch = [](int64_t writer, int round) {
    const int64_t first = writer * 1000 + round * kBatch / 2;
    return RowRange(first, first + kBatch, static_cast<float>(round));
  };
  {
    Table table(path_, TestSchema(options), files_);
    Context loading(nullptr, runtime_);
    Upsert(loading, table, SourceOf(expected));
    std::vector<std::jthread> threads;
    for (int64_t writer = 0; writer < 2 * kWriters; ++writer) {
      threads.emplace_back([&, writer] {
        Context context(nullptr, runtime_);
        for (int round = 0; round < kRounds; ++round) {
          const WriteTarget target(table, fmt::format("{} {}", writer, round));
          EXPECT_EQ(Upsert(context, target, SourceOf(batch(writer, round))).rows, kBatch);
          const std::array query{static_cast<float>(round),
                                 static_cast<float>(batch(writer, round).begin()->first)};
          const auto hits =
              Search(context, table, Matrix{query.data(), 1, 2}, {.k = 1, .columns = {{"v"}}});
          EXPECT_EQ((Load<std::array<float, 2>>(VectorAddresses(*hits->column(0)->chunk(0))[0])),
                    query);
        }
      });
      for (int round = 0; round < kRounds; ++round)
        expected = Overlay(expected, batch(writer, round));
    }
  }
  EXPECT_EQ(ReadAndVerify(path_, files_), expected);
}

INSTANTIATE_TEST_SUITE_P(On, Concurrency, testing::Bool(),
                         [](const auto& test) { return test.param ? "RemoteStorage" : "Disk"; });

}  // namespace
}  // namespace lakevec
