// Searches, whole and divided, against brute force over a plain map.
#include "lakevec/search/search.h"

#include <arrow/array/array_base.h>
#include <arrow/table.h>

#include <random>

#include "lakevec/search/divided.h"
#include "lakevec/table/testing.h"
#include "lakevec/table/write/alter.h"

namespace lakevec {
namespace {

using Ids = std::vector<int64_t>;
using Point = std::array<float, 2>;

Ids IdsOf(const arrow::Table& hits) {
  Ids ids;
  const auto column = hits.GetColumnByName("id");
  for (const Column& chunk : column->chunks()) {
    const ColumnView view(*chunk);
    for (int64_t i = 0; i < chunk->length(); ++i) ids.push_back(std::get<int64_t>(view[i]));
  }
  return ids;
}

// Two buckets, each with an indexed level that has deletions, and a small level above it.
class SearchTest : public TableTest {
 protected:
  void SetUp() override {
    const auto draw = [&](int64_t step) {
      Rows rows;
      for (int64_t id = 0; id < 5000; id += step) rows[id] = Coordinate();
      return rows;
    };
    Create(rows_ = draw(1), {{"bucket", "2"}});
    table_.emplace(path_);
    const Rows changed = Overlay(draw(37), {{74, -1}});
    Upsert(context_, *table_, SourceOf(changed));
    rows_ = Overlay(rows_, changed);
    DeleteWhere(context_, *table_, {"id BETWEEN 1000 AND 1200"});
    rows_.erase(rows_.find(1000), rows_.find(1201));
  }

  float Coordinate() { return std::uniform_real_distribution<float>(0, 5000)(random_); }

  Ids BruteForce(Point query, size_t k, int64_t first_id = 0) const {
    std::vector<std::pair<double, int64_t>> ranked;
    for (const auto& [id, value] : rows_) {
      if (value < 0 || id < first_id) continue;
      ranked.emplace_back(std::hypot(value - query[0], static_cast<float>(id) - query[1]), id);
    }
    std::ranges::sort(ranked);
    Ids ids;
    for (size_t i = 0; i < std::min(k, ranked.size()); ++i) ids.push_back(ranked[i].second);
    return ids;
  }

  Ids Find(const Point& query, const SearchRequest& request) {
    return IdsOf(*Search(context_, *table_, Matrix{query.data(), 1, 2}, request));
  }

  std::mt19937 random_{5};
  Rows rows_;
  std::optional<Table> table_;
};

TEST_F(SearchTest, FindsWhatBruteForceDoesUnderAnyFilter) {
  size_t found = 0;
  size_t wanted = 0;
  for (const int64_t first_id : {0, 500, 2500, 4900, 4995, 5000}) {
    SearchRequest request{.where = Where{fmt::format("id >= {}", first_id)}};
    for (int trial = 0; trial < 10; ++trial) {
      const Point query = {Coordinate(), Coordinate()};
      const Ids truth = BruteForce(query, 10, first_id);
      request.exact = true;
      EXPECT_EQ(Find(query, request), truth);
      request.exact = false;
      const Ids hits = Find(query, request);
      EXPECT_EQ(hits.size(), truth.size());
      EXPECT_THAT(hits, testing::Each(testing::Ge(first_id)));
      for (const int64_t id : hits) found += std::ranges::count(truth, id);
      wanted += truth.size();
    }
  }
  EXPECT_GE(found, wanted * 95 / 100);
}

TEST_F(SearchTest, WorkersGiveTheLocalAnswer) {
  const VersionPtr version = table_->Current();
  const std::vector<std::string> encoded =
      PlanSplits(context_, version, table_->side(), std::nullopt, std::nullopt);
  const std::vector<std::string_view> splits(encoded.begin(), encoded.end());
  ASSERT_EQ(splits.size(), 2);
  SplitOpener opener;
  const auto open = [&](std::span<const std::string_view> some) {
    return opener.Open({version->store, version->definition, table_->side().folder()}, some);
  };
  std::vector<float> values(40);
  for (float& value : values) value = Coordinate();
  const Matrix queries{values.data(), 20, 2};
  SearchRequest request{.where = Where{"id < 3000"}};
  const auto local = Search(context_, *table_, queries, request);

  request.shortlist = PlanShortlist(open(splits), request);
  std::vector<WorkerCandidates> parts;
  for (const std::string_view& split : splits) {
    const std::string sent = FindCandidates(context_, open({&split, 1}), queries, request).Encode();
    parts.push_back(WorkerCandidates::Decode(sent));
  }
  const WorkerCandidates merged = WorkerCandidates::Merge(parts);
  EXPECT_TRUE(FetchHits(context_, open(splits), queries, request, merged)->Equals(*local));
  EXPECT_THAT([&] { FetchHits(context_, open({splits.data(), 1}), queries, request, merged); },
              FailsWith(Errc::kInvalidArgument, "is missing"));
}

TEST_F(SearchTest, TakesItsSegmentsFromTheScope) {
  const Point query = {Coordinate(), Coordinate()};
  SearchScope scope = SearchScope::Of(*table_->Current());
  scope.shards[0].segments = {};
  Explanation explanation;
  Search(context_, scope, Matrix{query.data(), 1, 2}, {}, &explanation);
  std::set<int32_t> buckets_with_levels;
  for (const SearchStep& step : explanation.steps) {
    if (step.level) buckets_with_levels.insert(step.bucket.value());
  }
  EXPECT_THAT(buckets_with_levels, testing::ElementsAre(1));
}

TEST_F(SearchTest, SearchesTheVectorFieldThatTheRequestNames) {
  AddColumn(context_, *table_, "w", DataType::FloatVector(3));
  const std::array<float, 6> values = {1, 0, 0, 0, 5, 0};
  Upsert(context_, *table_, [&](const Definition&, const std::function<void(Columns)>& emit) {
    emit({BuildColumn({TypeKind::kBigInt}, std::array<Datum, 2>{int64_t{1}, int64_t{2}}), nullptr,
          GatherVectors(std::array<RawVector, 2>{values.data(), &values[3]}, 3)});
  });
  // Row 2 is nearer by cosine, which is this column's metric, and row 1 by the index's L2.
  const std::array<float, 3> query = {0.1F, 0.2F, 0};
  const auto hits = Search(context_, *table_, Matrix{query.data(), 1, 3}, {.vector = "w"});
  EXPECT_THAT(IdsOf(*hits), testing::ElementsAre(2, 1));
  EXPECT_THAT(hits->ColumnNames(), testing::ElementsAre("id", kDistanceColumn));
}

TEST_F(SearchTest, NamesWhatIsWrongWithARequest) {
  const std::vector<std::pair<SearchRequest, std::string>> cases = {
      {{.k = 0}, "k is 0"},
      {{.recall = 1.5}, "recall is 1.5"},
      {{.recall = 0.9, .nprobe = 4}, "at most one of"},
      {{.l_search = 10}, "the index is ivf-sq"},
      {{.options = {{"ivf.nprobes", "4"}}}, "did you mean 'ivf.nprobe'"},
      {{.shortlist = 3}, "at least k"},
      {{.vector = "id"}, "only VECTOR<FLOAT>"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { Find({0, 0}, wrong.first); },
                FailsWith(Errc::kInvalidArgument, wrong.second));
  }
  EXPECT_THAT([&] { Find({0, NAN}, {}); }, FailsWith(Errc::kInvalidArgument, "element 1"));
}

}  // namespace
}  // namespace lakevec
