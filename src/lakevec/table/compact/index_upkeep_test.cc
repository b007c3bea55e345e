#include "lakevec/table/compact/index_upkeep.h"

#include "lakevec/ann/ivf/ivf_index.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/version/level_vectors.h"

namespace lakevec {
namespace {

class IndexUpkeepTest : public TableTest {
 protected:
  std::shared_ptr<const Bucket> OnlyBucket() {
    return Table(path_).Current()->buckets.begin()->second;
  }

  // The bucket as it would be had its payloads never been built, and then mended.
  std::shared_ptr<const Bucket> Rebuild(const Bucket& bucket, NewFiles& new_files) {
    std::vector<IndexFileMeta> files = bucket.index_files();
    std::erase_if(files,
                  [&](const IndexFileMeta& file) { return IsPayload(*bucket.definition(), file); });
    const auto bare = bucket.With(bucket.files(), files);
    return UpdateIndex(context_, *bare, *bare->reader().Stored(context_), bare,
                       IndexScope::kAllLevels, new_files);
  }
};

TEST_F(IndexUpkeepTest, OrdinalsRunAcrossFilesAndSkipNullAndDeletedRows) {
  Create(Overlay(RowRange(0, 300, 1), {{0, -1}, {150, -1}}), {{"target-file-size", "400 b"}});
  Table table(path_);
  Delete(context_, table, SourceOf({{7, 0}, {299, 0}}));
  NewFiles new_files(*files_);
  const auto bucket = Rebuild(*OnlyBucket(), new_files);

  ASSERT_EQ(bucket->coverage().segments().size(), 1);
  const Segment& segment = bucket->coverage().segments()[0];
  EXPECT_GT(segment.sources.parts.size(), 10);
  EXPECT_EQ(segment.file->rows, 296);
  EXPECT_EQ(segment.file->global.value().first_row, 0);
  EXPECT_EQ(segment.file->global.value().last_row, 299);

  const auto tree = bucket->reader().Stored(context_);
  const LevelVectors vectors(ResolveVectorField(*bucket->definition()), *tree, segment.sources);
  const auto index = std::dynamic_pointer_cast<const IvfIndex>(segment.payload->Open(context_));
  const std::vector<int64_t> ordinals = index->payload().ReadList(0).ids;
  const std::vector<float> rows = index->payload().ReadList(0).rows.values;
  for (size_t i = 0; i < ordinals.size(); ++i) {
    const RowRef row = vectors.RowOf(ordinals[i]);
    const Columns id =
        TakeRows(context_, *bucket->definition(), tree->parts, {&row, 1}, std::vector<size_t>{0});
    EXPECT_EQ(std::get<int64_t>(ColumnView(*id[0])[0]), ordinals[i]);
    EXPECT_EQ(rows[2 * i + 1], ordinals[i]);
  }
  for (const uint32_t gap : {0, 7, 150, 299}) {
    EXPECT_THAT(ordinals, testing::Not(testing::Contains(gap)));
  }
}

TEST_F(IndexUpkeepTest, SourcesAreOrderedByNameAndMustHaveRows) {
  Create(RowRange(0, 20, 1), {{"target-file-size", "160 b"}});
  const auto bucket = OnlyBucket();
  std::vector<ManifestEntry> files = bucket->files();
  ASSERT_EQ(files.size(), 2);
  files[0].file.name = "data-2.parquet";
  files[1].file.name = "data-10.parquet";
  const auto renamed = bucket->With(files, bucket->index_files());
  EXPECT_THAT(SourcesOf(*renamed, renamed->runs()[0]).parts, testing::ElementsAre(1, 0));
  EXPECT_EQ(renamed->coverage().segments().size(),
            0);  // The payload lists other names, so it is stale.

  EXPECT_THAT(
      [&] { LevelVectors(ResolveVectorField(*bucket->definition()), LsmTree(), {{.level = 5}}); },
      FailsWith(Errc::kInvalidArgument, "0 rows"));
}

TEST_F(IndexUpkeepTest, TwoPayloadsForOneLevelAreBothStale) {
  Create(RowRange(0, 20, 1));
  const auto bucket = OnlyBucket();
  std::vector<IndexFileMeta> twice = {bucket->index_files()[0], bucket->index_files()[0]};
  twice[1].name += "-copy";
  EXPECT_EQ(bucket->With(bucket->files(), twice)->coverage().segments().size(), 0);
}

TEST_F(IndexUpkeepTest, ALevelOfNullVectorsGetsAnEmptyPayload) {
  Create(RowRange(0, 5, -1));
  const auto bucket = OnlyBucket();
  const IndexFileMeta& file = *bucket->coverage().segments().at(0).file;
  EXPECT_EQ(file.size, 0);
  EXPECT_EQ(file.global.value().index_meta, "");
  EXPECT_EQ(ReadAndVerify(path_), RowRange(0, 5, -1));
}

TEST_F(IndexUpkeepTest, AFailedBuildFailsTheWriteAndLeavesNoFile) {
  Create(RowRange(0, 10, 1));
  files_->before = [](std::string_view call, const std::string& path) {
    if (call == "Finish" && path.find("/index/") != path.npos) Fail(Errc::kIo, "the disk is full");
  };
  Table table(path_, PointInTime(), files_);
  EXPECT_THAT([&] { Upsert(context_, table, SourceOf(RowRange(20, 22, 1))); },
              FailsWith(Errc::kIo, "disk is full"));
  EXPECT_EQ(files_->List(path_ + "/index").size(), 1);
  EXPECT_EQ(files_->List(path_ + "/bucket-0").size(), 1);
  EXPECT_EQ(table.Current()->snapshot_id(), 2);
}

TEST_F(IndexUpkeepTest, APayloadOfAnotherMetricIsRefusedUntilCompactRebuildsIt) {
  Create(RowRange(0, 10, 1));
  Schema changed = TestSchema();
  changed.id = 1;
  changed.options[MetricKey("v")] = "cosine";
  files_->CreateIfAbsent(path_ + "/schema/schema-1", changed.Encode());
  EXPECT_THAT([&] { OnlyBucket()->coverage().segments().at(0).payload->Open(context_); },
              FailsWith(Errc::kCorrupt, "is for l2 in 2 dimensions, but the table has cosine"));
  Table table(path_);
  Compact(context_, table, /*full=*/false);
  EXPECT_EQ(ReadAndVerify(path_), RowRange(0, 10, 1));
}

TEST_F(IndexUpkeepTest, AMergeKeepsTheModelOfItsLargestLevel) {
  const auto every = [](int64_t step, int64_t first) {
    Rows rows;
    for (int64_t id = first; id < 12000; id += step) {
      rows[id] = static_cast<float>(id * 7919 % 10007);
    }
    return rows;
  };
  const auto centroids = [&] {
    const auto index = OnlyBucket()->coverage().segments().at(0).payload->Open(context_);
    return dynamic_cast<const IvfIndex&>(*index).payload().model()->centroids;
  };
  Create(every(2, 0));
  const std::vector<float> trained = centroids();
  Table table(path_);
  Upsert(context_, table, SourceOf(every(5, 1)));
  Compact(context_, table, /*full=*/true);
  EXPECT_EQ(OnlyBucket()->runs().size(), 1);
  EXPECT_EQ(centroids(), trained);
  EXPECT_EQ(ReadAndVerify(path_), Overlay(every(2, 0), every(5, 1)));
}

}  // namespace
}  // namespace lakevec
