// The payloads that upstream's own tests use.
#include <nlohmann/json.hpp>
#include <numeric>

#include "lakevec/ann/graph/graph_index.h"
#include "lakevec/ann/testing.h"
#include "lakevec/ann/train/hadamard_rotation.h"

namespace lakevec {
namespace {

using Json = nlohmann::json;

class GoldenTest : public FixtureTest {
 protected:
  Json Expected(const char* key) const {
    return Json::parse(Fixture("payloads/expected.json"))[key];
  }

  std::vector<std::pair<Json, std::string>> Files(std::string_view prefix) const {
    std::vector<std::pair<Json, std::string>> files;
    for (const Json& fixture : Expected("fixtures")) {
      const std::string name = fixture["file"];
      if (name.starts_with(prefix)) files.emplace_back(fixture, Fixture("payloads/" + name));
    }
    return files;
  }

  // `ids` has the id of each ordinal.
  void CheckSearches(const Json& fixture, const Index& index, const std::vector<int64_t>& ids,
                     const char* nprobe_key, double tolerance) {
    for (const Json& search : fixture["searches"]) {
      SCOPED_TRACE(fixture["file"].dump() + search["query"].dump());
      Bitmap excluded(ids.size());
      const std::vector<int64_t> allowed = search.value("allowed_ids", ids);
      for (size_t i = 0; i < ids.size(); ++i) {
        if (std::ranges::count(allowed, ids[i]) == 0) excluded.Set(i);
      }
      const std::vector<float> query = search["query"];
      const auto found = Search(context_, index, {query.data(), 1, query.size()}, search["top_k"],
                                {.width = search[nprobe_key], .excluded = &excluded})[0];
      ASSERT_EQ(found.size(), search["ids"].size());
      for (size_t i = 0; i < found.size(); ++i) {
        const float distance = search["distances"][i];
        EXPECT_EQ(ids[found[i].row()], search["ids"][i].get<int64_t>());
        EXPECT_NEAR(found[i].distance(), distance, tolerance * (distance + 0.01));
      }
    }
  }

  Context context_;
};

TEST_F(GoldenTest, IvfFilesAreSearchedAsUpstreamDoes) {
  const auto files = Files("ivf");
  EXPECT_EQ(files.size(), 5);
  std::vector<int64_t> ids(100);
  std::iota(ids.begin(), ids.end(), 0);
  for (const auto& [fixture, bytes] : files) {
    CheckSearches(fixture, *OpenIndex(SourceOfBytes(bytes), 100), ids, "nprobe", 0.02);
  }
}

TEST_F(GoldenTest, IvfFilesAreRebuiltByteForByteFromTheirModelsAndRows) {
  for (const auto& [fixture, bytes] : Files("ivf")) {
    const IvfPayload payload(SourceOfBytes(bytes));
    const IvfModel& model = *payload.model();
    std::vector<size_t> list_of(100, model.lists());
    for (size_t list = 0; list < model.lists(); ++list) {
      for (const int64_t id : payload.ReadList(list).ids) list_of[id] = list;
    }
    const Grouping lists(100, model.lists(), [&](size_t id) { return list_of[id]; });
    const std::vector<uint32_t> input_ids = fixture["input_ids"];
    std::string written = EncodeIvfHead(model, lists);
    for (uint32_t list = 0; list < model.lists(); ++list) {
      std::string encoded;
      for (const uint32_t id : lists[list]) {
        const std::vector<float> row =
            fixture["input_vectors"][std::ranges::find(input_ids, id) - input_ids.begin()];
        encoded.append(model.row_bytes(), '\0');
        model.Encode({row.data(), 1, model.dim}, {&list, 1}, &*encoded.end() - model.row_bytes());
      }
      written += EncodeIvfList(model, lists[list], encoded.data());
    }
    ASSERT_EQ(written.size(), bytes.size());
    // The factors that end each list of ivf-rq may differ in their last bits.
    for (size_t list = model.lists(), end = bytes.size();
         model.type() == IndexType::kIvfRq && list-- > 0;) {
      const size_t rows = lists[list].size();
      for (size_t at = end - 5 * rows * sizeof(float); at < end; at += sizeof(float)) {
        EXPECT_NEAR(Load<float>(&written[at]), Load<float>(&bytes[at]), 1e-5);
        written.replace(at, sizeof(float), bytes, at, sizeof(float));
      }
      end -= 16 + rows * (1 + model.row_bytes());
    }
    EXPECT_TRUE(written == bytes) << fixture["file"];
  }
}

TEST_F(GoldenTest, GraphsAreSearchedAsUpstreamDoesAndWrittenBackByteForByte) {
  const auto files = Files("diskann");
  EXPECT_EQ(files.size(), 4);
  for (const auto& [fixture, bytes] : files) {
    const GraphPayload payload(SourceOfBytes(bytes));
    const GraphHeader& header = payload.header();
    const std::vector<int64_t> ids = payload.ReadIds();
    EXPECT_THAT(
        ids, testing::UnorderedElementsAreArray(fixture["input_ids"].get<std::vector<int64_t>>()));
    // A table's ordinals cannot be negative, so the ids' ranks stand in for them.
    std::vector<int64_t> sorted = ids;
    std::ranges::sort(sorted);
    std::vector<uint32_t> ranks;
    for (const int64_t id : ids) ranks.push_back(std::ranges::find(sorted, id) - sorted.begin());
    CheckSearches(fixture, GraphIndex(payload, ranks), sorted, "l_search", 1e-5);

    std::vector<uint32_t> neighbors(header.options.max_degree);
    std::vector<float> vector(header.dim);
    StringSink sink;
    WriteGraph(context_,
               {header, payload.quantizer(), ids,
                std::span(payload.codes(), header.nodes * payload.quantizer().code_bytes()),
                [&](uint32_t node) { return payload.ReadNeighbors(node, neighbors.data()); },
                [&](uint32_t node) {
                  payload.DecodeVector(payload.ReadVector(node), vector.data());
                  return vector.data();
                }},
               sink);
    EXPECT_TRUE(sink.bytes == bytes) << fixture["file"];
  }
}

TEST_F(GoldenTest, TheHadamardRotationIsUpstreamsAndCanBeUndone) {
  for (const Json& check : Expected("rq_rotation_checks")) {
    const HadamardRotation rotation(check["dimension"],
                                    std::stoull(check["seed"].get<std::string>(), nullptr, 16));
    std::vector<RunColumn> run(rotation.size());
    std::vector<RunColumn> scratch = run;
    run[0][5] = 4096;
    const std::vector<RunColumn> before = run;
    rotation.Apply(run, scratch);
    ASSERT_EQ(run.size(), check["rotated_e0_times_4096"].size());
    for (size_t j = 0; j < run.size(); ++j) EXPECT_EQ(run[j][5], check["rotated_e0_times_4096"][j]);
    rotation.Undo(run, scratch);
    EXPECT_EQ(run, before);
  }
}

}  // namespace
}  // namespace lakevec
