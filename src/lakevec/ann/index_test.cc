// Building, reading and searching payloads of every type, against brute force.
#include <numeric>
#include <set>

#include "lakevec/ann/graph/graph_payload.h"
#include "lakevec/ann/testing.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {
namespace {

using enum IndexType;

struct IndexVariant {
  const char* name;
  BuildOptions options;
};

void PrintTo(const IndexVariant& variant, std::ostream* out) { *out << variant.name; }

constexpr GraphOptions kSmallGraph = {.max_degree = 24, .build_width = 40};
const std::vector<IndexVariant> kVariants = {
    {"flat", {kIvfFlat}},
    {"sq", {kIvfSq}},
    {"pq", {.type = kIvfPq, .pq = {5}}},
    {"opq4", {.type = kIvfPq, .pq = {.chunks = 10, .bits = 4, .rotate = true}}},
    {"rq1", {.type = kIvfRq, .rq_bits = 1}},
    {"rq5", {.type = kIvfRq, .rq_bits = 5}},
    {"graph", {.type = kDiskAnn, .pq = {7}, .graph = kSmallGraph}},
    {"interleaved",
     {.type = kDiskAnn,
      .pq = {.chunks = 15, .bits = 4},
      .graph = {.max_degree = 24, .build_width = 40, .halves = false, .interleaved = true}}},
};

// The search that the payload's calibration chooses for ten hits.
IndexSearch Calibrated(const Built& built, double recall) {
  const Calibration& calibration = built.calibration;
  const IndexFacts facts = built.index->facts();
  return {.width = calibration.ChooseUsualWidth(10, recall, *built.index),
          .k = 10,
          .confidence = calibration.ChooseConfidence(10, recall, facts),
          .codes = calibration.codes,
          .bias = calibration.bias,
          .rerank_margin = calibration.ChooseRerankMargin(recall, facts),
          .least_spread = calibration.spread()};
}

class EveryIndexTest : public testing::TestWithParam<std::tuple<IndexVariant, Metric>> {
 protected:
  EveryIndexTest() { options_.metric = metric_; }

  Metric metric_ = std::get<1>(GetParam());
  BuildOptions options_ = std::get<0>(GetParam()).options;
  Context context_;
  ArrayReader reader_{Clustered(6000, 1)};
  std::vector<float> values_ = NormalizedFor(metric_, Clustered(200, 2));
  Matrix queries_{values_.data(), 200, kDim};
};

TEST_P(EveryIndexTest, TheCalibratedSearchReachesItsRecallOnRowsAndOnUnlikeQueries) {
  const Built built = Build(context_, reader_, options_);
  std::vector<float> between_clusters = Gaussian(200 * kDim, 3);
  for (float& value : between_clusters) value += 3;
  between_clusters = NormalizedFor(metric_, between_clusters);
  ExactScorer scorer(metric_);
  for (const double target : {0.8, 0.95}) {
    const IndexSearch search = Calibrated(built, target);
    const size_t rerank_count = built.calibration.ChooseRerankCount(10, target, options_.type);
    EXPECT_LT(search.width, std::min<size_t>(built.index->max_width() / 2, 400));
    EXPECT_LT(rerank_count, HasCoarseCodes(options_.type) ? 600 : 20);
    for (const Matrix queries : {queries_, Matrix{between_clusters.data(), 200, kDim}}) {
      Shortlists found(queries.rows, rerank_count);
      const SearchOutcome outcome = built.index->Search(context_, queries, search, found);
      // A declined query is answered by an exact scan.
      size_t hits = 10 * outcome.declined.size();
      EXPECT_LT(outcome.declined.size(), queries.rows);
      for (size_t q = 0; q < queries.rows; ++q) {
        const std::span<const float> exact = scorer.Score(queries.Slice(q, q + 1), reader_.rows);
        std::vector<float> sorted(exact.begin(), exact.end());
        std::ranges::nth_element(sorted, sorted.begin() + 9);
        for (const Candidate candidate : found.Take(q)) {
          hits += exact[candidate.row()] <= sorted[9] ? 1 : 0;
          if (HasCoarseCodes(options_.type)) continue;
          ASSERT_NEAR(candidate.distance(), exact[candidate.row()], 0.05 * std::abs(sorted[9]));
        }
      }
      EXPECT_GE(static_cast<double>(hits) / 2000, target);
    }
  }
}

TEST_P(EveryIndexTest, NothingDependsOnThreadsBatchSizeOrMemory) {
  options_.samples_per_list = 48;  // So that the memory limit below does not cut the sample.
  const Built built = Build(context_, reader_, options_);
  const IndexSearch search = Calibrated(built, 0.9);
  const auto together = Search(context_, *built.index, queries_, 20, search);

  // For ivf-flat, too small to encode in one pass. The others would train on fewer rows.
  Runtime other{ThreadPool(3), MemoryBudget(options_.pq.chunks == 1 ? 1 << 20 : 1 << 30)};
  Context context(nullptr, other);
  const Built again = Build(context, reader_, options_);
  EXPECT_TRUE(again.bytes == built.bytes);
  EXPECT_EQ(again.calibration.ToProperties(options_.type),
            built.calibration.ToProperties(options_.type));
  other.memory.set_limit(10'000);
  for (size_t q = 0; q < queries_.rows; ++q) {
    ASSERT_EQ(Search(context, *again.index, queries_.Slice(q, q + 1), 20, search)[0], together[q]);
  }
}

// The batches are sized so that threads divide the queries finely, the lists, and the queries
// coarsely.
TEST(IvfSearch, NoFormOfCodeDependsOnHowThreadsDivideABatch) {
  Runtime runtime{ThreadPool(3), MemoryBudget(1 << 30)};
  Context context(nullptr, runtime);
  const Built built = Build(context, ArrayReader(Clustered(6000, 1)), {kIvfSq, Metric::kL2, 40});
  const std::vector<float> values = Clustered(200, 2);
  const Matrix queries{values.data(), 200, kDim};
  for (const ScanCodes codes : {ScanCodes::kSigns, ScanCodes::kBytes}) {
    // With so few deviations, many floors are above their rows' distances.
    const IndexSearch search{.width = 4,
                             .k = 10,
                             .confidence = 20,
                             .codes = codes,
                             .sign_deviations = 0.5F,
                             .rerank_margin = 0.1F};
    const auto together = Search(context, *built.index, queries, 20, search);
    for (const size_t batch : {1, 20, 50}) {
      for (size_t first = 0; first < queries.rows; first += batch) {
        ASSERT_THAT(Search(context, *built.index, queries.Slice(first, first + batch), 20, search),
                    testing::ElementsAreArray(&together[first], batch));
      }
    }
  }
}

// A shortlist with room for every row rules none out. The lists are longer than a scanner gathers
// to seed a bound, shorter, and so short that it runs out of stretches first.
TEST(IvfSearch, SignsRuleOutOnlyRowsThatCouldNotEnter) {
  constexpr size_t kRows = 8000;  // Enough for two threads to divide one query's lists.
  const std::vector<float> values = Clustered(25, 2);
  const Matrix queries{values.data(), 25, kDim};
  Bitmap excluded(kRows);
  for (size_t row = 0; row < kRows; row += 2) excluded.Set(row);
  for (const size_t lists : {2, 40, 500}) {
    Runtime runtime{ThreadPool(2), MemoryBudget(1 << 30)};
    Context context(nullptr, runtime);
    const Built built =
        BuildUncalibrated(context, ArrayReader(Clustered(kRows, 1)), {kIvfSq, Metric::kL2, lists});
    ASSERT_EQ(built.index->max_width(), lists);
    const IndexSearch search{
        .width = lists, .excluded = &excluded, .codes = ScanCodes::kSigns, .sign_deviations = 1};
    const auto all = Search(context, *built.index, queries, kRows, search);
    ASSERT_THAT(all, testing::Each(testing::SizeIs(kRows / 2)));
    // Under the second limit, lists are evicted while their rows wait to be scored.
    for (const size_t limit : {1 << 30, 100'000}) {
      runtime.memory.set_limit(limit);
      for (const auto& [batch, count] : {std::pair(25, 12), {25, 100}, {1, 1}, {1, 12}}) {
        const auto found = Search(context, *built.index, queries.Slice(0, batch), count, search);
        for (size_t q = 0; q < found.size(); ++q) {
          ASSERT_THAT(found[q], testing::ElementsAreArray(all[q].data(), count)) << lists;
        }
      }
    }
  }
}

TEST(IvfSearch, AWaveOfMillionsOfProbesGivesTheAnswersOfSmallerOnes) {
  Context context;
  const Built built =
      BuildUncalibrated(context, ArrayReader(Clustered(4800, 1)), {kIvfSq, Metric::kL2, 300});
  ASSERT_EQ(built.index->max_width(), 300);
  const std::vector<float> values = Clustered(8000, 2);
  const Matrix queries{values.data(), 8000, kDim};
  const auto together = Search(context, *built.index, queries, 3, {.width = 300});
  for (size_t first = 0; first < queries.rows; first += 2000) {
    ASSERT_THAT(
        Search(context, *built.index, queries.Slice(first, first + 2000), 3, {.width = 300}),
        testing::ElementsAreArray(&together[first], 2000));
  }
}

TEST(IvfSearch, SignsWithSafeFloorsLoseNoHit) {
  Context context;
  // Half of the rows are in clusters so tight that queries must be rounded again for them.
  std::vector<float> values = Clustered(3000, 1);
  for (size_t at = 0; at < 1500 * kDim; ++at)
    values[at] = values[2000 * kDim + at % (3 * kDim)] + values[at] / 100;
  Bitmap excluded(3000);
  for (size_t row = 0; row < 3000; row += 3) excluded.Set(row);
  for (const Metric metric : {Metric::kL2, Metric::kCosine, Metric::kInnerProduct}) {
    const ArrayReader reader(values);
    const Built built = BuildUncalibrated(context, reader, {kIvfFlat, metric, 8});
    const std::vector<float> own =
        NormalizedFor(metric, {&values[1480 * kDim], &values[1520 * kDim]});
    const Matrix queries{own.data(), 40, kDim};
    ExactScorer scorer(metric);
    for (const size_t count : {1, 10, 200}) {
      const auto found = Search(context, *built.index, queries, count,
                                {.width = 99, .excluded = &excluded, .codes = ScanCodes::kSigns});
      for (size_t q = 0; q < queries.rows; ++q) {
        const std::span<const float> exact = scorer.Score(queries.Slice(q, q + 1), reader.rows);
        std::vector<float> live;
        for (size_t row = 0; row < 3000; ++row) {
          if (!excluded.Test(row)) live.push_back(exact[row]);
        }
        std::ranges::sort(live);
        const float slack = 0.04F * (live[300] - live[0]);
        ASSERT_EQ(found[q].size(), count);
        for (const Candidate hit : found[q]) {
          ASSERT_FALSE(excluded.Test(hit.row()));
          ASSERT_NEAR(hit.distance(), exact[hit.row()], slack) << MetricName(metric) << " " << q;
          ASSERT_LE(exact[hit.row()], live[count - 1] + slack);
        }
      }
    }
  }
}

// Under inner product a long outlier's own list, whose spread is zero, comes first for every query.
TEST(IvfSearch, TheLeastSpreadKeepsTheMarginBehindAListOfOneRow) {
  Context context;
  std::vector<float> values = Clustered(3000, 1);
  std::fill_n(&values[2999 * kDim], kDim, 300);
  const ArrayReader reader(values);
  const Built built =
      Build(context, reader, {.type = kIvfRq, .metric = Metric::kInnerProduct, .rq_bits = 2});
  const std::vector<float> own = Clustered(50, 2);
  const Matrix queries{own.data(), 50, kDim};
  ExactScorer scorer(Metric::kInnerProduct);
  const auto hits_kept = [&](float least_spread) {
    const IndexSearch search{.width = built.index->max_width(),
                             .k = 10,
                             .rerank_margin = 0.6F,
                             .least_spread = least_spread};
    const auto found = Search(context, *built.index, queries, 10, search);
    size_t hits = 0;
    for (size_t q = 0; q < queries.rows; ++q) {
      const std::span<const float> exact = scorer.Score(queries.Slice(q, q + 1), reader.rows);
      std::vector<float> sorted(exact.begin(), exact.end());
      std::ranges::nth_element(sorted, sorted.begin() + 9);
      hits += std::ranges::count_if(found[q],
                                    [&](Candidate row) { return exact[row.row()] <= sorted[9]; });
    }
    return hits;
  };
  EXPECT_LT(hits_kept(0), 450);
  EXPECT_GE(hits_kept(built.calibration.spread()), 495);
}

TEST(Calibration, OnlyOneBitNamesSigns) {
  for (const auto& [bits, codes] : {std::pair("1", ScanCodes::kSigns), {"4", ScanCodes::kBytes}}) {
    const Calibration calibration = Calibration::FromProperties({{"lakevec.code-bits", bits}});
    EXPECT_EQ(calibration.codes, codes);
    EXPECT_EQ(Calibration::FromProperties(calibration.ToProperties(kIvfSq)).codes, codes);
  }
}

TEST_P(EveryIndexTest, ExcludedRowsTakeNoPlace) {
  const Built built = BuildUncalibrated(context_, reader_, options_);
  const Matrix some = queries_.Slice(0, 5);
  Bitmap excluded(6000);
  for (size_t row = 0; row < 6000; ++row) {
    if (row % 200 != 0) excluded.Set(row);
  }
  for (const size_t count : {25, 100}) {
    const IndexSearch search{built.index->max_width(), &excluded, /*first_row=*/7};
    for (const std::vector<Candidate>& found :
         Search(context_, *built.index, some, count, search)) {
      ASSERT_EQ(found.size(), std::min<size_t>(count, 30));
      for (const Candidate candidate : found) ASSERT_EQ(candidate.row() % 200, 7);
    }
  }
}

TEST_P(EveryIndexTest, AQueryWithTooFewLiveRowsIsDeclinedAndLeavesNothingBehind) {
  const Built built = Build(context_, reader_, options_);
  Bitmap excluded(6000);
  for (size_t row = 5; row < 6000; ++row) excluded.Set(row);
  IndexSearch search = Calibrated(built, 0.95);
  search.excluded = &excluded;
  Shortlists found(queries_.rows, 20);
  const SearchOutcome outcome = built.index->Search(context_, queries_, search, found);
  // A graph's walk may instead have visited every node.
  for (const uint32_t q : outcome.declined) EXPECT_TRUE(found.Take(q).empty());
  EXPECT_EQ(
      outcome.declined.size() + outcome.work.stops[static_cast<size_t>(StopReason::kExhausted)],
      queries_.rows);
}

TEST_P(EveryIndexTest, NearHitsFromOtherLevelsShortenTheSearch) {
  options_.lists =
      96;  // More than the clusters, so that a search has further to go than its first wave.
  const Built built = Build(context_, reader_, options_);
  IndexSearch search = Calibrated(built, 0.99);
  search.width = 1;
  const auto rows_scanned = [&](bool with_other_hits) {
    Shortlists found(queries_.rows, 20);
    for (size_t q = 0; q < queries_.rows && with_other_hits; ++q) {
      const float nearest = metric_ == Metric::kInnerProduct ? -1e4F : 0;
      for (uint32_t row = 6000; row < 6010; ++row) found.Offer(q, {nearest, row});
    }
    const SearchOutcome outcome = built.index->Search(context_, queries_, search, found);
    // A declined query goes on to scan every row.
    return outcome.work.rows_scanned + outcome.declined.size() * reader_.ordinals();
  };
  EXPECT_LT(rows_scanned(true), rows_scanned(false) * 3 / 4);
}

TEST_P(EveryIndexTest, RowsWithoutAUsableVectorKeepTheirOrdinals) {
  reader_.rows[0] = reader_.rows[1000] = nullptr;
  reader_.values[5 * kDim + 3] = NAN;
  reader_.values[5999 * kDim] = INFINITY;
  const Built built = BuildUncalibrated(context_, reader_, options_);
  built.index->CheckStructure(context_);
  std::multiset<uint32_t> indexed;
  const auto fetch = [&](std::span<const uint32_t> ordinals) {
    std::vector<float> rows;
    for (const uint32_t ordinal : ordinals) {
      indexed.insert(ordinal);
      std::copy_n(&reader_.values[ordinal * kDim], kDim, std::back_inserter(rows));
    }
    return NormalizedFor(metric_, rows);
  };
  built.index->CheckRows(context_, fetch);
  EXPECT_EQ(indexed.size(), 5996);
  for (const uint32_t gap : {0, 5, 1000, 5999}) EXPECT_FALSE(indexed.contains(gap));

  std::swap_ranges(&reader_.values[7 * kDim], &reader_.values[8 * kDim], &reader_.values[8 * kDim]);
  EXPECT_THAT([&] { built.index->CheckRows(context_, fetch); },
              FailsWith(Errc::kCorrupt, "is not that row's vector"));
}

INSTANTIATE_TEST_SUITE_P(All, EveryIndexTest,
                         testing::Combine(testing::ValuesIn(kVariants),
                                          testing::Values(Metric::kL2, Metric::kCosine,
                                                          Metric::kInnerProduct)),
                         [](const auto& test) {
                           return fmt::format("{}_{}", std::get<0>(test.param).name,
                                              MetricName(std::get<1>(test.param)));
                         });

// The mean squared distance from a row to what its code stands for.
double CodeError(const std::vector<float>& values, const BuildOptions& options) {
  Context context;
  const Built built = BuildUncalibrated(context, ArrayReader(values), options);
  const IvfPayload& payload = built.ivf().payload();
  std::vector<float> rotated;
  const Matrix rows =
      payload.model()->ToModelSpace({values.data(), values.size() / kDim, kDim}, rotated);
  double error = 0;
  for (size_t list = 0; list < built.ivf().lists(); ++list) {
    const auto [ids, decoded] = payload.ReadList(list);
    for (size_t i = 0; i < ids.size(); ++i) {
      error += SquaredL2(rows.row(ids[i]), &decoded.values[i * kDim], kDim);
    }
  }
  return error / static_cast<double>(rows.rows);
}

TEST(IvfCodes, EachBitHalvesTheError) {
  const std::vector<float> values = Clustered(2000, 1);
  EXPECT_EQ(CodeError(values, {kIvfFlat}), 0);
  EXPECT_LT(CodeError(values, {kIvfSq}), kDim * 1e-4);
  double previous = kDim;
  for (size_t bits = 1; bits <= 8; ++bits) {
    const double error = CodeError(values, {.type = kIvfRq, .rq_bits = bits});
    EXPECT_LT(error, previous / 2.5) << bits;
    previous = error;
  }
}

TEST(IvfCodes, TheRotationFindsStructureThatCrossesTheChunks) {
  const std::vector<float> mixing = Gaussian(5 * kDim, 3);
  const std::vector<float> causes = Gaussian(4000 * 5, 4);
  std::vector<float> values(4000 * kDim);
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = Dot(&causes[at / kDim * 5], &mixing[at % kDim * 5], 5);
  }
  EXPECT_LT(CodeError(values, {.type = kIvfPq, .pq = {.chunks = 5, .rotate = true}}),
            CodeError(values, {.type = kIvfPq, .pq = {5}}) / 10);
}

TEST(IndexBuilder, FewRowsGetOneFlatListAndNoneGetNoBytes) {
  Context context;
  ArrayReader reader(Clustered(100, 1));
  const IndexFacts facts = Build(context, reader, {kIvfSq, Metric::kL2, 64}).index->facts();
  EXPECT_EQ(facts.type, kIvfFlat);
  EXPECT_EQ(facts.lists, 1);

  std::ranges::fill(reader.rows, nullptr);
  StringSink sink;
  IndexBuilder(context, reader, {}).Write(nullptr, sink);
  EXPECT_EQ(sink.bytes, "");
}

TEST(IndexBuilder, KeepsAModelUntilTheRowsOutgrowItOrDrift) {
  Context context;
  for (const IndexVariant& variant : {kVariants[1], kVariants[3]}) {
    const Built old = Build(context, ArrayReader(Clustered(8000, 1)), variant.options);
    Predecessor predecessor{&old.ivf(), old.calibration.baseline.value(),
                            std::vector<uint32_t>(8000)};
    std::iota(predecessor.new_ordinals.begin(), predecessor.new_ordinals.end(), 0);
    const auto keeps_model = [&](size_t added, float shift) {
      std::vector<float> values = Clustered(8000, 1);
      for (const float value : Clustered(added, 5)) values.push_back(value + shift);
      const Built next = Build(context, ArrayReader(values), variant.options, &predecessor);
      return next.ivf().payload().model()->centroids == old.ivf().payload().model()->centroids;
    };
    EXPECT_TRUE(keeps_model(4000, 0));
    EXPECT_FALSE(keeps_model(4000, 4));
    EXPECT_FALSE(keeps_model(30000, 0));
  }
}

TEST(Graph, ReachesEveryNodeEvenOfEqualPointsAndWithOneEdgeEach) {
  Context context;
  std::vector<float> values = Clustered(900, 1);
  for (size_t at = 0; at < 600 * kDim; ++at) values[at] = values[at % (3 * kDim)];
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
    for (const size_t degree : {1, 2, 3, 24}) {
      const Built built = Build(context, ArrayReader(values),
                                {.type = kDiskAnn, .metric = metric, .graph = {degree}});
      built.index->CheckStructure(context);
      EXPECT_EQ(Search(context, *built.index, {values.data(), 1, kDim}, 900, {})[0].size(), 900);
    }
  }
}

TEST(Graph, UsesHalvesOnlyWhereTheyKeepNeighboursApart) {
  Context context;
  const auto halves = [&](float scale, float shift) {
    std::vector<float> values = Clustered(300, 1);
    for (float& value : values) value = value * scale + shift;
    const Built built = Build(context, ArrayReader(values), kVariants[6].options);
    return GraphPayload(SourceOfBytes(built.bytes)).header().options.halves;
  };
  EXPECT_TRUE(halves(1, 0));
  EXPECT_FALSE(halves(1e5, 0));
  EXPECT_FALSE(halves(1e-9, 0));
  EXPECT_FALSE(halves(1, 1000));
}

TEST(Graph, ASearchReadsLittleOfTheFile) {
  Context context;
  const ArrayReader reader(Clustered(6000, 1));
  const Built built = Build(context, reader, kVariants[6].options);
  ReadMeter meter;
  const ReadMeter::Scope scope(&meter);
  const auto index = OpenIndex(SourceOfBytes(built.bytes), 6000);
  EXPECT_EQ(Search(context, *index, {&reader.values[99 * kDim], 1, kDim}, 5, {30})[0][0].row(), 99);
  EXPECT_LT(meter.bytes(), built.bytes.size() / 4);
  EXPECT_GT(meter.requests(), 60);
}

TEST(Calibration, IgnoresMalformedPropertiesAndFallsBackToDefaults) {
  const Calibration calibration =
      Calibration::FromProperties({{"lakevec.rerank@10", "0.9:x"}, {"lakevec.bias", "nan"}});
  EXPECT_EQ(calibration.ChooseRerankCount(1, 0.95, kIvfSq), 11);
  EXPECT_EQ(calibration.ChooseRerankCount(100, 0.95, kIvfSq), 200);
  EXPECT_EQ(calibration.ChooseRerankCount(100, 0.95, kIvfPq), 1600);
  EXPECT_EQ(calibration.bias, 0);
}

TEST(Calibration, TheDefaultsReachTheRecallWhereFewDimensionsMakeListsOverlap) {
  Context context;
  for (const size_t dim : {3, 12}) {
    const ArrayReader reader(Gaussian(20'000 * dim, 1), dim);
    const Built built =
        BuildUncalibrated(context, reader, {.type = kIvfFlat, .metric = Metric::kL2});
    const std::vector<float> values = Gaussian(200 * dim, 2);
    const Matrix queries{values.data(), 200, dim};
    const auto found = Search(context, *built.index, queries, 10, Calibrated(built, 0.95));
    const auto all = Search(context, *built.index, queries, 10, {built.index->max_width()});
    size_t hits = 0;
    for (size_t q = 0; q < queries.rows; ++q) {
      hits += std::ranges::count_if(
          all[q], [&](Candidate hit) { return std::ranges::count(found[q], hit) > 0; });
    }
    EXPECT_GE(static_cast<double>(hits) / 2000, 0.95) << dim;
  }
}

TEST(Calibration, ErrsTowardsMoreWorkBeyondWhatWasMeasured) {
  const Calibration calibration = Calibration::FromProperties(
      {{"lakevec.confidence@10", "0.9:20,0.95:40"}, {"lakevec.confidence@100", "0.9:10,0.95:30"}});
  const auto confidence = [&](size_t k, double recall) {
    return calibration.ChooseConfidence(k, recall, {.type = kIvfSq, .dim = 128});
  };
  EXPECT_DOUBLE_EQ(confidence(10, 0.95), 40);
  EXPECT_EQ(confidence(1, 0.5), 20);
  EXPECT_GT(confidence(1000, 0.95), 30);
  EXPECT_GT(confidence(10, 0.99), 5 * 40);
  for (const IndexType type : {kIvfSq, kDiskAnn}) {
    for (const double recall : {0.5, 0.9, 0.95, 0.99}) {
      EXPECT_GT(Calibration().ChooseConfidence(10, recall, {.type = type, .dim = 128}),
                LeastConfidence(recall, type));
    }
  }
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

class DamageTest : public testing::TestWithParam<IndexVariant> {};

TEST_P(DamageTest, GivesAnErrorOrAnAnswerButNeverACrash) {
  Context context;
  const ArrayReader reader(Clustered(1100, 1));
  BuildOptions options = GetParam().options;
  options.lists = 4;
  const std::string good = BuildUncalibrated(context, reader, options).bytes;
  int searches = 0;
  const auto search = [&](const std::string& bytes, uint32_t ordinals = 1100) {
    const auto index = OpenIndex(SourceOfBytes(bytes), ordinals);
    const ScanCodes codes = ++searches % 2 == 0 ? ScanCodes::kSigns : ScanCodes::kBytes;
    Search(context, *index, {reader.values.data(), 1, kDim}, 5,
           {.width = index->max_width(), .codes = codes});
  };
  for (size_t size = 0; size < good.size(); size += 1 + size / 3) {
    EXPECT_THAT([&] { search(good.substr(0, size)); }, FailsWith(Errc::kCorrupt, "payload"));
  }
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 900; ++trial) {
    std::string bytes = good;
    const std::array<size_t, 3> reach = {64, 6000, good.size()};
    bytes[random() % reach[trial % 3]] ^= static_cast<char>(1 + random() % 255);
    try {
      search(bytes);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 200);
  EXPECT_THAT([&] { search(good, 1000); }, FailsWith(Errc::kCorrupt, "have only 1000"));
}

INSTANTIATE_TEST_SUITE_P(All, DamageTest, testing::ValuesIn(kVariants),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace lakevec
