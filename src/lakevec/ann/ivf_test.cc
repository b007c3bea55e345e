// Building, reading and searching IVF payloads, against brute force.
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "lakevec/ann/ivf_builder.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

constexpr size_t kDim = 21;

// Overlapping clusters far from the origin, around the same centers for every seed.
std::vector<float> Clustered(size_t rows, uint32_t seed) {
  const std::vector<float> centers = Gaussian(40 * kDim, 0);
  std::vector<float> values = Gaussian(rows * kDim, seed);
  for (size_t i = 0; i < values.size(); ++i) values[i] += 3 + 1.5F * centers[i % centers.size()];
  return values;
}

class ArrayReader final : public VectorReader {
 public:
  explicit ArrayReader(std::vector<float> all)
      : values(std::move(all)), rows(values.size() / kDim) {
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = &values[i * kDim];
  }
  size_t dim() const override { return kDim; }
  uint32_t ordinals() const override { return rows.size(); }
  void Read(Context& /*context*/, const Visit& visit) const override {
    for (size_t first = 0; first < rows.size(); first += 999) {
      visit(first, std::span(rows).subspan(first, std::min<size_t>(999, rows.size() - first)));
    }
  }

  std::vector<float> values;
  std::vector<RawVector> rows;
};

struct Built {
  std::string bytes;
  std::unique_ptr<IvfIndex> index;
  Calibration calibration;
};

std::unique_ptr<IvfIndex> Open(const std::string& bytes, uint32_t ordinals) {
  return std::make_unique<IvfIndex>(MemorySource("payload", Blob::Own(bytes)), ordinals);
}

Built Build(Context& context, const VectorReader& reader, IvfOptions options,
            const Predecessor* predecessor = nullptr) {
  IvfBuilder builder(context, reader, options);
  StringSink sink;
  builder.Write(predecessor, sink);
  Built built{sink.bytes, Open(sink.bytes, reader.ordinals())};
  built.calibration = builder.Measure(*built.index);
  return built;
}

std::vector<std::vector<Candidate>> Search(Context& context, const IvfIndex& index, Matrix queries,
                                           size_t count, const IvfSearch& search) {
  Shortlists shortlists(queries.rows, count);
  index.Search(context, queries, search, shortlists);
  std::vector<std::vector<Candidate>> all;
  for (size_t q = 0; q < queries.rows; ++q) {
    const std::span<Candidate> found = shortlists.Close(q);
    std::ranges::sort(found, std::less());
    all.emplace_back(found.begin(), found.end());
  }
  return all;
}

class EveryIndexTest : public testing::TestWithParam<std::tuple<IndexType, Metric>> {
 protected:
  EveryIndexTest() {
    for (size_t q = 0; q < queries_.rows && metric_ == Metric::kCosine; ++q) {
      Normalize(&values_[q * kDim], kDim);
    }
  }

  Metric metric_ = std::get<1>(GetParam());
  IvfOptions options_{std::get<0>(GetParam()), metric_};
  Context context_;
  ArrayReader reader_{Clustered(6000, 1)};
  std::vector<float> values_ = Clustered(200, 2);
  Matrix queries_{values_.data(), 200, kDim};
};

TEST_P(EveryIndexTest, TheCalibratedWidthReachesItsRecall) {
  const Built built = Build(context_, reader_, options_);
  const Calibration calibration = Calibration::FromProperties(built.calibration.ToProperties());
  ExactScorer scorer(metric_);
  for (const double target : {0.8, 0.95}) {
    const size_t nprobe = calibration.ChooseProbes(10, target, built.index->lists());
    EXPECT_LT(nprobe, built.index->lists() / 2);
    const auto found = Search(context_, *built.index, queries_, 10 * calibration.refine, {nprobe});
    size_t hits = 0;
    for (size_t q = 0; q < queries_.rows; ++q) {
      const std::span<const float> exact = scorer.Score(queries_.Slice(q, q + 1), reader_.rows);
      std::vector<float> sorted(exact.begin(), exact.end());
      std::ranges::sort(sorted);
      for (const Candidate candidate : found[q]) {
        hits += exact[candidate.row()] <= sorted[9] ? 1 : 0;
        ASSERT_NEAR(candidate.distance(), exact[candidate.row()], 0.05 * std::abs(sorted[9]));
      }
    }
    EXPECT_GE(static_cast<double>(hits) / 2000, target);
  }
}

TEST_P(EveryIndexTest, NothingDependsOnThreadsBatchSizeOrMemory) {
  const Built built = Build(context_, reader_, options_);
  const auto together = Search(context_, *built.index, queries_, 20, {5});

  Runtime other{ThreadPool(3), MemoryBudget(1 << 20)};  // Too small to encode in one pass.
  Context context(nullptr, other);
  const Built again = Build(context, reader_, options_);
  EXPECT_TRUE(again.bytes == built.bytes);
  other.memory.set_limit(10'000);
  for (size_t q = 0; q < queries_.rows; ++q) {
    ASSERT_EQ(Search(context, *again.index, queries_.Slice(q, q + 1), 20, {5})[0], together[q]);
  }
}

TEST_P(EveryIndexTest, OneProbeStillFillsTheShortlistUnderAFilter) {
  const Built built = Build(context_, reader_, options_);
  Bitmap excluded(6000);
  for (size_t row = 0; row < 6000; ++row) {
    if (row % 200 != 0) excluded.Set(row);
  }
  const RowFilter filter(excluded, built.index->lists());
  for (const size_t count : {25, 100}) {
    for (const auto& found :
         Search(context_, *built.index, queries_, count, {.filter = &filter, .first_row = 7})) {
      ASSERT_EQ(found.size(), std::min<size_t>(count, 30));
      for (const Candidate candidate : found) ASSERT_EQ(candidate.row() % 200, 7);
    }
  }
}

TEST_P(EveryIndexTest, RowsWithoutAUsableVectorKeepTheirOrdinals) {
  reader_.rows[0] = reader_.rows[1000] = nullptr;
  reader_.values[5 * kDim + 3] = NAN;
  reader_.values[5999 * kDim] = INFINITY;
  const Built built = Build(context_, reader_, options_);
  std::set<uint32_t> indexed;
  for (size_t list = 0; list < built.index->lists(); ++list) {
    const std::vector<float> rows = built.index->payload().ReadRows(list);
    const float* decoded = rows.data();
    for (const uint32_t ordinal : built.index->ReadOrdinals(list)) {
      indexed.insert(ordinal);
      float* given = &reader_.values[ordinal * kDim];
      if (metric_ == Metric::kCosine) Normalize(given, kDim);
      for (size_t j = 0; j < kDim; ++j) {
        ASSERT_NEAR(*decoded++, given[j], options_.type == IndexType::kIvfSq ? 0.03 : 0);
      }
    }
  }
  EXPECT_EQ(indexed.size(), 5996);
  for (const uint32_t gap : {0, 5, 1000, 5999}) EXPECT_FALSE(indexed.contains(gap));
}

INSTANTIATE_TEST_SUITE_P(All, EveryIndexTest,
                         testing::Combine(testing::Values(IndexType::kIvfFlat, IndexType::kIvfSq),
                                          testing::Values(Metric::kL2, Metric::kCosine,
                                                          Metric::kInnerProduct)),
                         [](const auto& test) {
                           return fmt::format("{}_{}",
                                              IndexTypeName(std::get<0>(test.param)).substr(4),
                                              MetricName(std::get<1>(test.param)));
                         });

TEST(IvfBuilder, FewRowsGetOneFlatListAndNoneGetNoBytes) {
  Context context;
  ArrayReader reader(Clustered(100, 1));
  const Built built = Build(context, reader, {IndexType::kIvfSq, Metric::kL2, 64});
  EXPECT_EQ(built.index->payload().model().type, IndexType::kIvfFlat);
  EXPECT_EQ(built.index->lists(), 1);

  std::ranges::fill(reader.rows, nullptr);
  StringSink sink;
  IvfBuilder(context, reader, {}).Write(nullptr, sink);
  EXPECT_EQ(sink.bytes, "");
}

TEST(IvfBuilder, KeepsAModelUntilTheRowsOutgrowItOrDrift) {
  Context context;
  const Built old = Build(context, ArrayReader(Clustered(8000, 1)), {});
  Predecessor predecessor{old.index.get(), old.calibration.baseline.value(),
                          std::vector<uint32_t>(8000)};
  std::iota(predecessor.new_ordinals.begin(), predecessor.new_ordinals.end(), 0);
  const auto keeps_model = [&](size_t added, float shift) {
    std::vector<float> values = Clustered(8000, 1);
    for (const float value : Clustered(added, 5)) values.push_back(value + shift);
    return Build(context, ArrayReader(values), {}, &predecessor)
               .index->payload()
               .model()
               .centroids == old.index->payload().model().centroids;
  };
  EXPECT_TRUE(keeps_model(4000, 0));
  EXPECT_FALSE(keeps_model(4000, 4));
  EXPECT_FALSE(keeps_model(30000, 0));
}

TEST(CentroidIndex, IsExactEvenWhereRoundingCannotTellCentroidsApart) {
  for (const float offset : {0.0F, 1000.0F}) {
    std::vector<float> centroids = Gaussian(300 * kDim, 1);
    std::vector<float> points = Gaussian(200 * kDim, 2);
    for (size_t i = 0; i < 150 * kDim; ++i) centroids[i] += offset;
    for (size_t i = 0; i < 100 * kDim; ++i) points[i] += offset;
    const ArrayReader rows(centroids);
    const Matrix matrix{points.data(), 200, kDim};
    for (const size_t count : {1, 7}) {
      std::vector<Candidate> nearest(200 * count);
      CentroidIndex(Metric::kL2, {centroids.data(), 300, kDim}).Nearest(matrix, count, nearest);
      ExactScorer scorer(Metric::kL2);
      for (size_t i = 0; i < 200; ++i) {
        const auto exact = scorer.Score(matrix.Slice(i, i + 1), rows.rows);
        std::vector<float> sorted(exact.begin(), exact.end());
        std::ranges::sort(sorted);
        for (size_t n = 0; n < count; ++n) {
          ASSERT_EQ(exact[nearest[i * count + n].row()], sorted[n]);
        }
      }
    }
  }
}

TEST(IvfPayload, DamageGivesAnErrorOrAnAnswerButNeverACrash) {
  Context context;
  const ArrayReader reader(Clustered(1100, 1));
  for (const IndexType type : {IndexType::kIvfFlat, IndexType::kIvfSq}) {
    const std::string good = Build(context, reader, {type, Metric::kL2, 4}).bytes;
    const auto search = [&](const std::string& bytes) {
      Search(context, *Open(bytes, 1100), {reader.values.data(), 2, kDim}, 5, {4});
    };
    for (size_t size = 0; size < good.size(); size += 1 + size / 3) {
      EXPECT_THAT([&] { search(good.substr(0, size)); }, FailsWith(Errc::kCorrupt, "payload"));
    }
    std::mt19937 random(1);
    int refused = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::string bytes = good;
      bytes[random() % (trial % 2 == 0 ? 64 : 2000)] ^= static_cast<char>(1 + random() % 255);
      try {
        search(bytes);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 400);
    EXPECT_THAT([&] { Open(good, 1000)->ReadOrdinals(0); },
                FailsWith(Errc::kCorrupt, "have only 1000"));
  }
}

using GoldenPayloadTest = FixtureTest;

TEST_F(GoldenPayloadTest, SearchesAsUpstreamDoesAndWritesTheSameBytes) {
  Context context;
  int checked = 0;
  const auto expected = nlohmann::json::parse(Fixture("payloads/expected.json"));
  for (const auto& fixture : expected["fixtures"]) {
    const std::string file = fixture["file"];
    if (file != "ivf_flat_v1.bin" && file != "ivf_sq_v1.bin") continue;
    const std::string bytes = Fixture("payloads/" + file);
    const auto index = Open(bytes, 1000);
    for (const auto& search : fixture["searches"]) {
      Bitmap excluded(1000);
      for (int id = 0; id < 1000 && search.contains("allowed_ids"); ++id) {
        if (std::ranges::count(search["allowed_ids"].get<std::vector<int>>(), id) == 0) {
          excluded.Set(id);
        }
      }
      const RowFilter filter(excluded, index->lists());
      const std::vector<float> query = search["query"];
      const auto found = Search(context, *index, {query.data(), 1, 2}, search["top_k"],
                                {.nprobe = search["nprobe"], .filter = &filter})[0];
      ASSERT_EQ(found.size(), search["ids"].size());
      for (size_t i = 0; i < found.size(); ++i, ++checked) {
        EXPECT_EQ(found[i].row(), search["ids"][i]);
        EXPECT_NEAR(found[i].distance(), search["distances"][i].get<float>(),
                    0.02 * found[i].distance());
      }
    }

    const IvfModel& model = index->payload().model();
    std::vector<size_t> list_of(1000, model.lists());
    for (size_t list = 0; list < model.lists(); ++list) {
      for (const uint32_t id : index->ReadOrdinals(list)) list_of[id] = list;
    }
    const Grouping ids(1000, model.lists(), [&](size_t id) { return list_of[id]; });
    StringSink sink;
    WriteIvfHead(model, ids, sink);
    for (size_t list = 0; list < model.lists(); ++list) {
      const std::vector<float> rows = index->payload().ReadRows(list);
      std::string encoded(ids[list].size() * model.row_bytes(), '\0');
      for (size_t i = 0; i < ids[list].size(); ++i) {
        model.EncodeRow(list, &rows[2 * i], &encoded[i * model.row_bytes()]);
      }
      WriteIvfList(model, ids[list], encoded, sink);
    }
    EXPECT_EQ(sink.bytes, bytes) << file;
  }
  EXPECT_GE(checked, 8);
}

}  // namespace
}  // namespace lakevec
