#include "lakevec/base/context.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

Runtime& FourThreads() {
  static Runtime runtime{ThreadPool(4), MemoryBudget(1 << 20)};
  return runtime;
}

TEST(Context, NestedLoopsRunEachTaskOnce) {
  Context context(nullptr, FourThreads());
  std::vector<std::atomic<int>> runs(5000);
  context.ParallelFor(50, [&](size_t outer) {
    context.ParallelRanges(100, 7, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) ++runs[outer * 100 + i];
    });
  });
  for (const auto& count : runs) ASSERT_EQ(count, 1);
}

TEST(Context, ATasksFailureReachesTheCaller) {
  Context context(nullptr, FourThreads());
  const auto task = [](size_t i) {
    if (i == 33) Fail(Errc::kCorrupt, "task {}", i);
  };
  EXPECT_THAT([&] { context.ParallelFor(1000, task); }, FailsWith(Errc::kCorrupt, "task 33"));
}

TEST(Context, TheObserverRunsOnTheCallersThreadAndCancels) {
  const auto caller = std::this_thread::get_id();
  Context context(
      [&](const Progress& progress) {
        EXPECT_EQ(std::this_thread::get_id(), caller);
        EXPECT_EQ(progress.stage, "spinning");
        return false;
      },
      FourThreads());
  context.BeginStage("spinning");
  const auto forever = [&](size_t) {
    while (true) context.Check();
  };
  EXPECT_THAT([&] { context.ParallelFor(4, forever); }, FailsWith(Errc::kCancelled));
}

}  // namespace
}  // namespace lakevec
