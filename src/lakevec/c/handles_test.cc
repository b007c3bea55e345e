// The lifetimes, threads, tasks, memory limits and warnings of the C interface's handles.
#include <thread>

#include "test_tables.h"

namespace lakevec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(CInterface, HandlesAndStreamsOutliveWhatMadeThem) {
  Stream rows;
  Stream hits;
  Batch batch;
  {
    const Task task(2);
    const Table table = Changed({path_, Runtime(2, 64 << 20)}, 70);
    rows = table.Scan(nullptr, {}, task);
    hits = table.Search(queries_, search_, task);
    batch = table.Scan().Next();
  }
  EXPECT_EQ(SortedIds(std::move(rows)).size(), 60);
  EXPECT_EQ(Drain(std::move(hits)).size(), 200);
  EXPECT_NE(example::Values<int64_t>(batch, 0)[0] % 7, 0);
}

TEST_F(CInterface, ThreadsShareHandles) {
  const Table table = Changed({path_});
  const Plan plan = table.PlanSplits();
  const Worker worker({path_}, plan.schema);
  const std::vector<Hit> expected = Drain(table.Search(queries_, search_));
  const Task task(0);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      EXPECT_EQ(Drain(worker.Open(plan.splits).Search(queries_, search_, task)), expected);
    });
  }
}

TEST_F(CInterface, ATaskCountsItsWorkAndCanBeCancelled) {
  Changed({path_});
  const Runtime runtime(1, 64 << 20);
  const Table table = Table::Open({path_, runtime});
  const Task cold(0);
  const Task warm(0);
  table.Search(queries_, search_, cold);
  table.Search(queries_, search_, warm);
  EXPECT_GT(cold.work().cache_misses, 0);
  EXPECT_EQ(warm.work().cache_misses, 0);
  EXPECT_GT(warm.work().cache_hits, 0);
  EXPECT_EQ(warm.work().rows_scanned, cold.work().rows_scanned);
  EXPECT_GT(runtime.cached_bytes(), 0);

  Stream rows = table.Scan(nullptr, {}, warm);
  warm.Cancel();
  EXPECT_THAT([&] { rows.Next(); }, FailsWith(LAKEVEC_CANCELLED));
  EXPECT_THAT([&] { table.Upsert(Rows({-1}, 1), warm); }, FailsWith(LAKEVEC_CANCELLED));
  EXPECT_THAT(SortedIds(table.Scan(nullptr, {"id < 0"})), testing::IsEmpty());

  const std::jthread canceller([&] { cold.Cancel(); });
  const auto endless = [&] {
    while (true) table.Search(queries_, search_, cold);
  };
  EXPECT_THAT(endless, FailsWith(LAKEVEC_CANCELLED));
}

TEST_F(CInterface, TheMemoryLimitRefusesAndEvicts) {
  const std::vector<Hit> expected = Drain(Changed({path_}).Search(queries_, search_));
  const Runtime small(2, 100 << 10);
  const Table table = Table::Open({path_, small});
  EXPECT_EQ(Drain(table.Search(queries_, search_)), expected);
  EXPECT_LE(small.cached_bytes(), 100 << 10);
  search_.k = 3000;
  EXPECT_THAT([&] { table.Search(queries_, search_); }, FailsWith(LAKEVEC_OUT_OF_MEMORY, "limit"));
}

TEST_F(CInterface, AJoinOutlivesItsTableAndCanBeCancelled) {
  search_.k = 2;
  const Task task(0);
  Stream joined;
  Stream cancelled;
  {
    const Table table = Changed({path_, Runtime(2, 64 << 20)}, 70);
    joined = table.Join(Rows({100, 200}, 5), {}, search_);
    cancelled = table.Join(Rows({100}, 5), {}, search_, task);
  }
  EXPECT_THAT(SortedIds(std::move(joined)), ElementsAre(100, 100, 200, 200));
  task.Cancel();
  EXPECT_THAT([&] { cancelled.Next(); }, FailsWith(LAKEVEC_CANCELLED));
}

TEST_F(CInterface, AWarningHandlerRunsOnTheCallingThreadAndLivesAsLongAsItsStreams) {
  const auto warnings = std::make_shared<std::vector<std::string>>();
  const auto place = [&] {
    return Place{
        .location = path_,
        .on_warning = [warnings, caller = std::this_thread::get_id()](const std::string& text) {
          EXPECT_EQ(std::this_thread::get_id(), caller);
          warnings->push_back(text);
          throw std::runtime_error("this must not fail the call");
        }};
  };
  EXPECT_THAT([&] { Table::Open(place()); }, FailsWith(LAKEVEC_NOT_FOUND));
  EXPECT_EQ(warnings.use_count(), 1);
  Stream rows;
  {
    const Table table = Changed(place(), 70);
    table.Release();
    EXPECT_THAT(*warnings, ElementsAre(HasSubstr("the vector index was dropped")));
    rows = table.Scan();
  }
  EXPECT_EQ(warnings.use_count(), 2);
  rows = {};
  EXPECT_EQ(warnings.use_count(), 1);
}

TEST_F(CInterface, APlaceOfAbi2HasItsWarningsPrinted) {
  Changed({path_}, 70);
  lakevec_place place{.struct_size = offsetof(lakevec_place, warnings), .location = path_.c_str()};
  place.warnings.warn = [](void*, const char*) { ADD_FAILURE() << "this is beyond struct_size"; };
  const auto table = internal::Own(lakevec_table_free, lakevec_open, &place, nullptr);
  testing::internal::CaptureStderr();
  EXPECT_EQ(lakevec_release(table.get(), nullptr, 0, nullptr, nullptr), LAKEVEC_OK);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::StartsWith("lakevec: warning: the vector index was dropped"));
}

}  // namespace
}  // namespace lakevec
