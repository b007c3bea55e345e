// Writing, reading and searching a table through the C interface.
#include <array>
#include <numeric>

#include "test_tables.h"

namespace lakevec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(CInterface, WritesAreSeenByScansAndOldSnapshotsStay) {
  const Table table = Table::Create({path_}, Rows(Range(4), 1));
  const lakevec_commit upserted = table.Upsert(Rows({3, 9}, 2));
  EXPECT_EQ(upserted.rows, 2);
  EXPECT_EQ(table.Delete(example::Columns().Integers(kId, {0, 77}).ToStream()).rows, 1);
  const std::array<lakevec_value, 2> items = {
      {{LAKEVEC_VALUE_NUMBER, "1", 1}, {LAKEVEC_VALUE_NUMBER, "50", 2}}};
  const lakevec_value list{LAKEVEC_VALUE_LIST, items.data(), items.size()};
  EXPECT_EQ(table.DeleteWhere({"id IN ?", &list, 1}).rows, 1);
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(2, 3, 9));
  EXPECT_THAT(SortedIds(table.Scan(&kOnlyId, {"id > 2"})), ElementsAre(3, 9));
  EXPECT_STREQ(table.Scan().Schema()->children[1]->format, "+w:8");
  EXPECT_THAT(table.schema(), HasSubstr("VECTOR"));

  PointInTime at;
  at.snapshot = upserted.snapshot_id;
  EXPECT_THAT(SortedIds(Table::Open({path_}, at).Scan()), ElementsAre(0, 1, 2, 3, 9));
}

TEST_F(CInterface, SearchFindsWhatBruteForceDoes) {
  CreateOptions options;
  options.metric = "l2";
  const Table table = Table::Create({path_}, Rows(Range(300), 1), options);
  const std::vector<float> rows = Random(300, 1);
  search_.k = 1;
  const std::vector<Hit> hits = Drain(table.Search(queries_, search_));
  ASSERT_EQ(hits.size(), queries_.count);
  for (const Hit& hit : hits) {
    const auto distance = [&](int64_t id) {
      return std::inner_product(&rows[id * kDim], &rows[id * kDim] + kDim,
                                &values_[hit.query * kDim], 0.0F, std::plus(),
                                [](float a, float b) { return (a - b) * (a - b); });
    };
    EXPECT_EQ(hit.id, std::ranges::min(Range(300), {}, distance));
    EXPECT_NEAR(hit.distance, distance(hit.id), 1e-4);
  }
}

TEST_F(CInterface, AWriteWithACommitIdAppliesOnce) {
  const Table table = Table::Create({path_}, Rows(Range(4), 1));
  const auto keys = [](const Ids& ids) { return example::Columns().Integers(kId, ids).ToStream(); };
  const auto send_all = [&](const Table& to) {
    EXPECT_EQ(to.Upsert(Rows({7, 8}, 2), {}, "add").rows, 2);
    EXPECT_EQ(to.Delete(keys({0}), {}, "by key").rows, 1);
    EXPECT_EQ(to.DeleteWhere({"id = 1"}, {}, "by filter").rows, 1);
  };
  send_all(table);
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(2, 3, 7, 8));
  table.Upsert(Rows({0, 1}, 3));
  table.Delete(keys({7, 8}));
  send_all(Table::Open({path_}));
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT([&] { table.Upsert(Rows({9}, 2), {}, ""); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "commit id"));
}

}  // namespace
}  // namespace lakevec
