// A write to many buckets that outgrows its buffer, with and without room to spool.
#include <sys/resource.h>

#include <csignal>

#include "lakevec/io/disk_cache.h"
#include "lakevec/io/simulated_disk.h"
#include "lakevec/table/testing.h"

namespace lakevec {
namespace {

// Makes writes to a real file fail beyond its first `bytes`, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lower{std::min(bytes, before_.rlim_cur), before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;

 private:
  void (*handler_)(int);
  rlimit before_{};
};

class WriteBufferTest : public testing::Test {
 protected:
  static constexpr const char* kTable = "/spooled";
  static constexpr size_t kBuckets = 16;
  // What the changelog has for each key, oldest first.
  using History = std::map<int64_t, std::vector<std::pair<RowKind, float>>>;

  void SetUp() override {
    if (!MaySpill(64 << 20)) GTEST_SKIP() << "TMPDIR is in memory, or is nearly full";
  }
  ~WriteBufferTest() override {
    SetDiskCache({});
    setenv("TMPDIR", tmpdir_.c_str(), 1);
  }

  // Each batch upserts or deletes 100 of 1,000 keys, and takes 8 KB of the buffer.
  void DrawBatches(int count) {
    std::mt19937 random(count);
    for (int batch = 0; batch < count; ++batch) {
      const RowKind kind = random() % 4 == 0 ? RowKind::kDelete : RowKind::kInsert;
      Rows rows;
      while (rows.size() < 100) {
        rows[static_cast<int64_t>(random() % 1000)] =
            random() % 8 == 0 ? -1 : static_cast<float>(batch);
      }
      for (const auto& [id, value] : rows) {
        history_[id].emplace_back(kind, value);
        model_[id] = value;
        if (kind == RowKind::kDelete) model_.erase(id);
      }
      batches_.emplace_back(kind, std::move(rows));
    }
  }

  void WriteBatches(const char* buffer_size = "80 kb") {
    Table table(kTable,
                TestSchema({{"bucket", std::to_string(kBuckets)},
                            {"write-buffer-size", buffer_size},
                            {"changelog-producer", "input"}}),
                disk_);
    Write(context_, table, {}, [&](const Version& base, WriteBuffer& buffer) {
      for (const auto& each : batches_) {
        SourceOf(each.second)(*base.definition,
                              [&](Columns batch) { buffer.Add(std::move(batch), each.first); });
      }
      return 0;
    });
  }

  // Compares the rows and the changelog with the input. Returns the number of changelog files,
  // which is one for each flush of each bucket.
  size_t CheckAndCountFlushedFiles() {
    EXPECT_EQ(ReadAndVerify(kTable, disk_), model_);
    const auto version = Table(kTable, PointInTime(), disk_).Current();
    Store& store = *version->store;
    const Definition& definition = *version->definition;
    const Manifests manifests =
        store.ReadManifestList(store.snapshots().Read(1).changelog_manifest_list.value(), {});
    const std::vector<const ManifestEntry*> entries = LiveEntries(manifests);
    History logged;
    std::map<int64_t, int64_t> next_sequences;
    for (const ManifestEntry* entry : entries) {
      const Part part{store.OpenDataFile(version->definition, entry->bucket, entry->file)};
      std::vector<RowRef> rows;
      for (uint32_t row = 0; row < part.file->rows(); ++row) rows.push_back({0, row});
      const Columns columns = TakeRows(context_, definition, {&part, 1}, rows, FirstColumns(2));
      const std::vector<RawVector> vectors = VectorAddresses(*columns[1]);
      const auto stamps = part.file->ReadStamps(context_);
      for (size_t row = 0; row < rows.size(); ++row) {
        const int64_t id = std::get<int64_t>(ColumnView(*columns[0])[row]);
        logged[id].emplace_back(stamps->kinds[row],
                                vectors[row] == nullptr ? -1 : Load<float>(vectors[row]));
        EXPECT_GE(stamps->sequences[row], next_sequences[id]);
        next_sequences[id] = stamps->sequences[row] + 1;
      }
    }
    EXPECT_EQ(logged, history_);
    return entries.size();
  }

  const std::string tmpdir_ = std::filesystem::temp_directory_path();
  Runtime runtime_{ThreadPool(2), MemoryBudget(8 << 20)};
  Context context_{nullptr, runtime_};
  std::shared_ptr<SimulatedDisk> disk_ = std::make_shared<SimulatedDisk>();
  std::vector<std::pair<RowKind, Rows>> batches_;
  Rows model_;
  History history_;
};

TEST_F(WriteBufferTest, SpoolsSoThatEachBucketIsWrittenOnce) {
  DrawBatches(14);
  WriteBatches();
  EXPECT_EQ(CheckAndCountFlushedFiles(), kBuckets);
}

TEST_F(WriteBufferTest, FlushesEachBufferIfItMayNotSpill) {
  DrawBatches(14);
  setenv("TMPDIR", (tmpdir_ + "/there is no such folder").c_str(), 1);
  WriteBatches();
  EXPECT_EQ(CheckAndCountFlushedFiles(), 2 * kBuckets);
}

TEST_F(WriteBufferTest, WritesALargeBucketInSeveralParts) {
  DrawBatches(60);
  WriteBatches();
  EXPECT_THAT(CheckAndCountFlushedFiles(),
              testing::AllOf(testing::Gt(kBuckets), testing::Le(4 * kBuckets)));
}

TEST_F(WriteBufferTest, FlushesASpoolThatHasReachedTheDiskCachesSize) {
  SetDiskCache({.size = 2 << 20});
  DrawBatches(400);
  WriteBatches("1400 kb");  // The spool takes two of these, and the rest is flushed on its own.
  EXPECT_EQ(CheckAndCountFlushedFiles(), 2 * kBuckets);
}

TEST_F(WriteBufferTest, LosesNothingWhenTheSpoolsDiskFills) {
  DrawBatches(28);
  // The first, the second and the last memtable are refused.
  for (const rlim_t bytes : {10'000, 45'000, 80'000}) {
    disk_ = std::make_shared<SimulatedDisk>();
    {
      const FileSizeLimit limit(bytes);
      WriteBatches();
    }
    EXPECT_GT(CheckAndCountFlushedFiles(), kBuckets) << bytes;
  }
}

TEST_F(WriteBufferTest, AFailureWhileTheSpoolIsWrittenLeavesNoFile) {
  DrawBatches(22);
  for (int call = 10; call < 100; call += 17) {
    SCOPED_TRACE(call);
    disk_ = std::make_shared<SimulatedDisk>();
    disk_->Doom(call, SimulatedDisk::Fault::kError);
    EXPECT_THAT([&] { WriteBatches(); }, FailsWith(Errc::kIo));
    EXPECT_THAT(disk_->ListTree(kTable), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace lakevec
