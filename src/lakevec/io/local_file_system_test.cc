#include <unistd.h>

#include <thread>

#include "lakevec/base/context.h"
#include "lakevec/base/testing.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

TEST(LocalFileSystem, ExactlyOneRacerCreatesAFile) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem();
  Runtime runtime{ThreadPool(8), MemoryBudget(0)};
  std::vector<char> won(16);
  Context(nullptr, runtime).ParallelFor(won.size(), [&](size_t i) {
    won[i] = static_cast<char>(files->CreateIfAbsent(folder / "a/b/file", std::to_string(i)));
  });
  EXPECT_EQ(std::ranges::count(won, 1), 1);
  EXPECT_EQ(ReadFile(folder / "a/b/file"), std::to_string(std::ranges::find(won, 1) - won.begin()));
  EXPECT_THAT(files->List(folder / "a/b"), testing::ElementsAre("file"));
}

TEST(LocalFileSystem, AFileStaysOnlyIfItIsFinished) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem();
  const std::string large(3 << 20, 'x');
  files->Create(folder / "abandoned")->Append(large);
  const auto sink = files->Create(folder / "finished");
  for (const std::string& piece : {std::string("head"), large, std::string("tail")}) {
    sink->Append(piece);
  }
  sink->Finish();

  EXPECT_THAT(files->List(folder / ""), testing::ElementsAre("finished"));
  const auto source = files->Open(folder / "finished");
  EXPECT_TRUE(source->ReadAll().bytes == "head" + large + "tail");
  EXPECT_THAT([&] { source->Read(source->size() - 1, 2); }, FailsWith(Errc::kCorrupt, "finished"));
  EXPECT_THAT([&] { files->Open(folder / "abandoned"); }, FailsWith(Errc::kNotFound, "abandoned"));
}

TEST(LocalFileSystem, ASealedFileCanBeReadAndOnlySomeWaitToBeFinished) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem();
  for (const std::string round : {"first", "second"}) {
    std::vector<std::unique_ptr<ByteSink>> waiting;
    for (int i = 0; i < 40; ++i) {
      const std::string path = folder / fmt::format("{}/{}", round, i);
      auto sink = files->Create(path);
      sink->Append(path);
      if (sink->Seal()) waiting.push_back(std::move(sink));
      EXPECT_EQ(ReadFile(path), path);
    }
    ASSERT_EQ(waiting.size(), 16);
    waiting.front()->Finish();
    waiting.clear();
    EXPECT_EQ(files->List(folder / round).size(), 40 - 15);
  }
}

TEST(LocalFileSystem, CreatingSurvivesTheRemovalOfItsNewFolder) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem();
  for (int round = 0; round < 50; ++round) {
    const std::string bucket = folder / std::to_string(round);
    const std::jthread rival([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && rmdir(bucket.c_str()) != 0) std::this_thread::yield();
    });
    files->Create(bucket + "/file")->Finish();
    EXPECT_THAT(files->List(bucket), testing::ElementsAre("file"));
  }
}

TEST(LocalFileSystem, FilesBeyondTheLimitOfMappingsAreRead) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem(/*max_mappings=*/1);
  files->Overwrite(folder / "file", std::string(1 << 20, 'x') + "end");
  auto first = files->Open(folder / "file");
  const auto second = files->Open(folder / "file");
  EXPECT_FALSE(first->Map().bytes.empty());
  EXPECT_TRUE(second->Map().bytes.empty());
  EXPECT_EQ(second->Read(1 << 20, 3).bytes, "end");
  first.reset();
  EXPECT_FALSE(files->Open(folder / "file")->Map().bytes.empty());
  std::filesystem::resize_file(folder / "file", 10);
  EXPECT_THAT([&] { second->Read(5, 10); }, FailsWith(Errc::kCorrupt, "file has 10 bytes"));
}

}  // namespace
}  // namespace lakevec
