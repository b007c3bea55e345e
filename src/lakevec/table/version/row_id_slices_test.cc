#include "lakevec/table/version/row_id_slices.h"

#include <deque>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

using testing::ElementsAre;
constexpr std::nullopt_t kNull = std::nullopt;

class RowIdSlicesTest : public testing::Test {
 protected:
  void Add(const char* name, std::optional<int64_t> first_id, int64_t rows, int64_t sequence,
           std::vector<size_t> columns) {
    metas_.push_back(
        {.name = name, .rows = rows, .max_sequence = sequence, .first_row_id = first_id});
    files_.push_back({&metas_.back(), std::move(columns)});
  }
  std::vector<RowIdSlice> Slices() const { return SliceByRowId(files_, 3); }

  std::deque<DataFileMeta> metas_;
  std::vector<EvolvedFile> files_;
};

TEST_F(RowIdSlicesTest, TheNewestFileSuppliesAColumnAndTheOldestIsTheAnchor) {
  Add("c.parquet", 100, 5, 3, {0, 1});
  Add("b.parquet", 0, 10, 4, {1});
  Add("a.parquet", 0, 10, 1, {0, 1});
  Add("d.parquet", 0, 10, 2, {1, 2});
  Add("e.blob", 0, 3, 9, {2});
  Add("empty.parquet", kNull, 0, 9, {0});
  EXPECT_THAT(Slices(),
              ElementsAre(RowIdSlice{0, 10, 2, {2, 1, 3}}, RowIdSlice{100, 5, 0, {0, 0, kNull}}));
}

TEST_F(RowIdSlicesTest, VectorFilesCutAGroupWhereTheirWinnerChanges) {
  Add("a.parquet", 0, 10, 1, {0});
  Add("b.parquet", 10, 10, 1, {0});
  Add("1.vector.parquet", 0, 4, 1, {2});
  Add("2.vector.parquet", 4, 3, 1, {2});
  Add("3.vector.parquet", 7, 13, 1, {2});
  Add("4.vector.parquet", 0, 7, 2, {2});
  EXPECT_THAT(Slices(),
              ElementsAre(RowIdSlice{0, 7, 0, {0, kNull, 5}}, RowIdSlice{7, 3, 0, {0, kNull, 4}},
                          RowIdSlice{10, 10, 1, {1, kNull, 4}}));
}

TEST_F(RowIdSlicesTest, FilesThatDoNotLineUpAreCorrupt) {
  Add("a.parquet", 0, 10, 1, {0});
  for (const auto& [first_id, message] :
       std::vector<std::pair<std::optional<int64_t>, const char*>>{
           {0, "overlap"},
           {9, "overlap"},
           {kNull, "no first row id"},
           {INT64_MAX, "no first row id"}}) {
    files_.resize(1);
    Add("b.parquet", first_id, 5, 2, {0});
    EXPECT_THAT([&] { Slices(); }, FailsWith(Errc::kCorrupt, message));
  }
}

}  // namespace
}  // namespace lakevec
