#include "lakevec/table/version/merge_on_read.h"

#include <random>

#include "lakevec/table/testing.h"

namespace lakevec {
namespace {

class MergeOnReadTest : public TableTest, public testing::WithParamInterface<const char*> {
 protected:
  void ExpectSameAsMergingEverything(const Bucket& bucket) {
    LsmTree afresh = *bucket.reader().Stored(context_);
    MergeOnRead(context_, bucket.definition(), afresh, nullptr);
    const auto inherited = bucket.reader().Visible(context_);
    ASSERT_EQ(inherited->parts.size(), afresh.parts.size());
    for (size_t i = 0; i < afresh.parts.size(); ++i) {
      const Part& part = inherited->parts[i];
      ASSERT_EQ(part.file->rows(), afresh.parts[i].file->rows());
      for (uint32_t row = 0; row < part.file->rows(); ++row) {
        ASSERT_EQ(part.Hides(row), afresh.parts[i].Hides(row)) << "row " << row << " of part " << i;
      }
    }
  }
};

TEST_P(MergeOnReadTest, InheritingGivesWhatAFullMergeDoes) {
  Schema schema{.primary_keys = {"id"}, .options = {{"bucket", "1"}, {"merge-engine", GetParam()}}};
  if (std::string_view(GetParam()) == "partial-update") {
    schema.options["partial-update.remove-record-on-delete"] = "true";
  }
  schema.AddField("id", DataType::Parse("BIGINT NOT NULL"));
  schema.AddField("v", DataType::FloatVector(2));
  MarkOwned(schema.options);
  Table table(path_, schema);
  Upsert(context_, table, SourceOf(RowRange(0, 4000, 0)));

  std::mt19937 random(7);
  std::vector<Snapshot> history;
  VersionPtr version = table.Latest();
  for (int step = 1; step <= 40; ++step) {
    Rows rows;
    for (int i = 0; i < 20; ++i)
      rows[random() % 300 * 14] = random() % 4 == 0 ? -1 : static_cast<float>(step);
    if (step % 3 == 0) {
      Delete(context_, table, SourceOf(rows));
    } else {
      Upsert(context_, table, SourceOf(rows));
    }
    history.push_back(table.Latest()->snapshot.value());
    // Going back in time takes files away, which brings the rows that they hid back.
    const Snapshot& next = step % 4 == 0 ? history[random() % history.size()] : history.back();
    version = Version::Load(version->store, version->definition, next, version.get());
    if (step % 5 != 0) ExpectSameAsMergingEverything(*version->buckets.begin()->second);
  }
}

INSTANTIATE_TEST_SUITE_P(Engines, MergeOnReadTest,
                         testing::Values("deduplicate", "partial-update"));

}  // namespace
}  // namespace lakevec
