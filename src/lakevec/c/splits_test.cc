// Searches and index builds that are divided among workers, through the C interface.
#include <array>

#include "test_tables.h"

namespace lakevec {
namespace {

using testing::HasSubstr;

TEST_F(CInterface, WorkersGiveTheLocalAnswer) {
  const Table table = Changed({path_});
  search_.where.sql = "id > 500";
  const std::vector<Hit> local = Drain(table.Search(queries_, search_));
  ASSERT_EQ(local.size(), 200);
  const Plan plan = table.PlanSplits();
  const Splits all = Worker({path_}, plan.schema).Open(plan.splits);
  EXPECT_EQ(Drain(all.Search(queries_, search_)), local);

  search_.shortlist = all.Shortlist(search_);
  std::vector<std::string> found;
  for (const std::string& split : plan.splits) {
    found.push_back(Worker({path_}, plan.schema).Open({split}).FindCandidates(queries_, search_));
  }
  const std::string merged = Merge({Merge({found[2], found[0]}), found[1], found[0]});
  EXPECT_EQ(Drain(all.Fetch(queries_, search_, merged)), local);

  const lakevec_bytes whole{merged.data(), merged.size()};
  const std::array<size_t, 2> sizes = {1, 19};
  const auto pieces = internal::Strings(lakevec_divide, &whole, sizes.data(), sizes.size());
  const Vectors first{values_.data(), 1, kDim};
  EXPECT_EQ(Drain(all.Fetch(first, search_, pieces[0])), std::vector(&local[0], &local[10]));
  const std::string located = all.Locate(first, search_, pieces[0]).at(0);
  const lakevec_bytes view{located.data(), located.size()};
  EXPECT_THAT(internal::Strings(lakevec_split_to_json, &view)[0], HasSubstr("\"scores\""));

  std::array<lakevec_split_size, 3> measured{};
  internal::Call(lakevec_measure, all.get(), &search_, measured.data());
  EXPECT_EQ(measured[0].rows + measured[1].rows + measured[2].rows, 4200);
  EXPECT_GT(measured[0].payload_bytes, measured[0].rows * kDim);
  EXPECT_EQ(measured[0].scanned_bytes, 0);
}

TEST_F(CInterface, AWorkerNamesTheVectorColumn) {
  const Worker worker({path_}, Changed({path_}, 70).schema());
  EXPECT_THAT(worker.vector_field(), testing::FieldsAre("v", kDim, "l2"));
  Sized<lakevec_vector_field> field;
  EXPECT_EQ(lakevec_worker_vector_field(nullptr, &field, nullptr), LAKEVEC_INVALID_ARGUMENT);
  EXPECT_EQ(lakevec_worker_vector_field(worker.get(), nullptr, nullptr), LAKEVEC_INVALID_ARGUMENT);
}

TEST_F(CInterface, ASideIndexIsBuiltAtOnceOrByWorkers) {
  CreateOptions create;
  create.index = "none";
  create.buckets = 3;
  Table::Create({path_}, Rows(Range(3000), 1), create);
  const Place place{.location = path_, .index_dir = path_ + "/elsewhere"};
  const Table table = Table::Open(place);
  search_.vector = "v";
  search_.metric = "l2";
  const std::vector<int64_t> exact = SortedIds(table.Search(queries_, search_));

  IndexOptions index;
  index.metric = "l2";
  index.side = 1;
  table.AddIndex(index);
  EXPECT_THAT(table.VectorInfo(), HasSubstr(R"("metric":"l2","index":"ivf-sq")"));
  EXPECT_THAT(Table::Open({path_}).VectorInfo("v"), HasSubstr(R"("index":null)"));

  index.replace = 1;
  index.index = "ivf-flat";
  const Plan plan = table.PlanIndex(index, 1);
  ASSERT_EQ(plan.splits.size(), 3);
  const Worker worker(place, plan.schema);
  std::vector<std::string> segments;
  for (const std::string& split : plan.splits) segments.push_back(worker.BuildSegment(split));
  EXPECT_THAT([&] { table.CommitIndex({"{"}, index); }, FailsWith(LAKEVEC_CORRUPT));
  table.CommitIndex(segments, index);
  EXPECT_THAT(table.VectorInfo(), HasSubstr("ivf-flat"));
  search_.nprobe = 9999;
  EXPECT_EQ(SortedIds(worker.Open(table.PlanSplits({}, "v").splits).Search(queries_, search_)),
            exact);
  search_.metric = "cosine";
  EXPECT_THAT([&] { table.Search(queries_, search_); }, FailsWith(LAKEVEC_INVALID_ARGUMENT));
}

}  // namespace
}  // namespace lakevec
