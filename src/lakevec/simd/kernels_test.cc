#include "lakevec/simd/kernels.h"

#include <sys/mman.h>

#include <cmath>
#include <numeric>

#include "lakevec/base/bytes.h"
#include "lakevec/base/testing.h"
#include "lakevec/simd/half.h"
#include "lakevec/simd/kernel_tables.h"

namespace lakevec {

// From emulated_vnni_test.cc.
void ScoreTileEmulatedVnni(const TileQuery* queries, size_t query_count, const Tile& tile,
                           float* scores, size_t stride, uint64_t* passed);

namespace {

constexpr std::array<size_t, 14> kDims = {1, 2, 3, 7, 8, 15, 16, 17, 127, 128, 129, 300, 784, 4096};

std::vector<Kernels> TablesUnderTest() {
  std::vector<Kernels> tables;
  for (const Kernels* table : RunnableKernels()) tables.push_back(*table);
  Kernels& emulated = tables.emplace_back(kPortableKernels);
  emulated.name = "emulated_vnni";
  emulated.score_tile = ScoreTileEmulatedVnni;
  return tables;
}

// A copy of some floats at an odd address, which ends one byte before an unreadable page.
class Fenced {
 public:
  explicit Fenced(std::span<const float> values)
      : size_(RoundUp(values.size_bytes() + 1, 65536) + 65536),
        start_(static_cast<char*>(
            mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        data_(start_ + size_ - 65536 - values.size_bytes() - 1) {
    mprotect(start_ + size_ - 65536, 65536, PROT_NONE);
    std::memcpy(data_, values.data(), values.size_bytes());
  }
  ~Fenced() { munmap(start_, size_); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;

  RawVector Row(size_t row, size_t dim) const { return data_ + row * dim * sizeof(float); }

 private:
  size_t size_;
  char* start_;
  char* data_;
};

class KernelsTest : public testing::TestWithParam<Kernels> {};

TEST_P(KernelsTest, DistancesMatchDoublesAndIgnoreTheShapeOfTheCall) {
  const Kernels& kernels = GetParam();
  constexpr size_t kQueries = 9;
  constexpr size_t kRows = 11;
  for (const size_t dim : kDims) {
    const std::vector<float> queries = Gaussian(kQueries * dim, 1);
    const std::vector<float> values = Gaussian(kRows * dim, 2);
    const Fenced fenced(values);
    std::vector<RawVector> rows(kRows);
    for (size_t r = 0; r < kRows; ++r) rows[r] = fenced.Row(r, dim);
    std::vector<float> l2(kQueries * kRows);
    std::vector<float> dots(kQueries * kRows);
    std::vector<float> norms(kRows);
    kernels.squared_l2(queries.data(), kQueries, rows.data(), kRows, dim, l2.data());
    kernels.dot(queries.data(), kQueries, rows.data(), kRows, dim, dots.data());
    kernels.squared_norms(rows.data(), kRows, dim, norms.data());

    const double tolerance = 1e-5 * static_cast<double>(dim);
    for (size_t i = 0; i < l2.size(); ++i) {
      const float* query = &queries[i / kRows * dim];
      const float* row = &values[i % kRows * dim];
      double distance = 0;
      double dot = 0;
      double norm = 0;
      for (size_t j = 0; j < dim; ++j) {
        distance += std::pow(double{query[j]} - row[j], 2);
        dot += double{query[j]} * row[j];
        norm += double{row[j]} * row[j];
      }
      ASSERT_NEAR(l2[i], distance, tolerance) << dim;
      ASSERT_NEAR(dots[i], dot, tolerance) << dim;
      ASSERT_NEAR(norms[i % kRows], norm, tolerance) << dim;
      float alone = 0;
      kernels.squared_l2(query, 1, &rows[i % kRows], 1, dim, &alone);
      ASSERT_EQ(alone, l2[i]) << dim;
    }
  }
}

// Shapes that strain the 16-bit sums: all of one sign, all in one lane, one spike, tiny.
std::vector<float> AwkwardVector(size_t dim, uint32_t kind) {
  std::vector<float> vector = Gaussian(dim, kind);
  for (size_t j = 0; j < dim; ++j) {
    const std::array shapes = {vector[j],
                               1.0F,
                               -1.0F,
                               j % 4 < 2 ? 1.0F : 0.0F,
                               j < 2 ? 1e6F : vector[j],
                               1e-25F,
                               0.0F,
                               j < 8 ? -1.0F : 0.0F};
    vector[j] = shapes[kind % shapes.size()];
  }
  return vector;
}

TEST_P(KernelsTest, QuantizingRoundsToTheNearestCodeWithinTheLaneLimits) {
  for (const size_t dim : kDims) {
    for (uint32_t kind = 0; kind < 16; ++kind) {
      const auto [range, limit] =
          kind < 8 ? std::pair(kRowCodes, 255) : std::pair(kQueryCodes, 128);
      const std::vector<float> vector = AwkwardVector(dim, kind);
      const std::vector<float> center = kind % 8 == 0 ? Gaussian(dim, 99) : std::vector<float>(dim);
      std::vector<int8_t> codes(dim + 1, 42);
      const Quantized quantized =
          GetParam().quantize(vector.data(), center.data(), dim, range, codes.data());
      ASSERT_EQ(codes[dim], 42);
      std::vector<int> lanes(2 * CeilDiv(dim, kBandDims));
      double norm = 0;
      for (size_t j = 0; j < dim; ++j) {
        const int8_t code = codes[j];
        ASSERT_LE(std::abs(code), range.max_code);
        ASSERT_NEAR(code * double{quantized.step}, vector[j] - center[j], quantized.step * 0.501);
        lanes[j / kBandDims * 2 + j / 2 % 2] += code * code;
        norm += std::pow(code * double{quantized.step}, 2);
      }
      ASSERT_LE(std::ranges::max(lanes), limit * limit) << dim << " " << kind;
      ASSERT_NEAR(quantized.squared_norm, norm, norm * 1e-5 + 1e-37);
    }
  }
}

TEST_P(KernelsTest, AVectorThatIsNotFiniteQuantizesToNaN) {
  for (const float bad : {NAN, INFINITY}) {
    const std::array<float, 5> vector = {1, 2, bad, 4, 5};
    const std::array<float, 5> center{};
    std::array<int8_t, 5> codes{1};
    EXPECT_TRUE(std::isnan(GetParam()
                               .quantize(vector.data(), center.data(), 5, kRowCodes, codes.data())
                               .squared_norm));
    EXPECT_THAT(codes, testing::Each(0));
  }
}

// A full tile of awkward rows, and queries for it.
struct TileCase {
  TileCase(const Kernels& kernels, size_t dims)
      : dim(dims),
        padded(PaddedDims(dim)),
        lines(CodeLines(dim)),
        rows(kTileRows * padded, 1),
        packed(kTileBlocks * (lines + 2) * kLineBytes),
        codes(kTileQueries * QueryBytes(dim), 77) {
    const std::vector<float> origin(dim);
    biases[5] = NAN;
    for (uint32_t r = 0; r < kTileRows; ++r) {
      int8_t* row = &rows[r * padded];
      kernels.quantize(AwkwardVector(dim, r).data(), origin.data(), dim, kRowCodes, row);
      uint8_t* block = &packed[r / kBlockRows * (lines + 2) * kLineBytes];
      PackRow(row, dim, r % kBlockRows, block);
      uint8_t* step = block + lines * kLineBytes + r % kBlockRows * sizeof(float);
      std::memcpy(step, &steps[r], sizeof(float));
      std::memcpy(step + kLineBytes, &biases[r], sizeof(float));
    }
    for (uint32_t q = 0; q < kTileQueries; ++q) {
      int8_t* query = &codes[q * QueryBytes(dim)];
      kernels.quantize(AwkwardVector(dim, q).data(), origin.data(), dim, kQueryCodes, query);
      queries[q] = {query, -kRowZero * PackQuery(dim, query), -0.3F, 1.5F, 0.75F};
    }
  }

  float Expected(size_t q, size_t r) const {
    const int8_t* query = queries[q].codes;
    const int dot = std::inner_product(query, query + dim, &rows[r * padded], 0);
    return static_cast<float>(dot) * steps[r] * -0.3F + biases[r] + 1.5F;
  }

  size_t dim;
  size_t padded;
  size_t lines;
  std::vector<int8_t> rows;
  std::vector<uint8_t> packed;
  std::vector<int8_t> codes;
  std::array<TileQuery, kTileQueries> queries{};
  std::vector<float> steps = Gaussian(kTileRows, 3);
  std::vector<float> biases = Gaussian(kTileRows, 4);
};

TEST_P(KernelsTest, TilesGiveExactIntegerProductsInEveryShape) {
  for (const size_t dim : kDims) {
    const TileCase all(GetParam(), dim);
    for (size_t shape = 0; shape < kTileQueries * kTileBlocks; ++shape) {
      const size_t count = 1 + shape / kTileBlocks;
      const Tile tile{all.packed.data(), 1 + shape % kTileBlocks, all.lines, all.packed.data(),
                      shape % 4};
      std::vector<float> scores(kTileQueries * 100);
      std::array<uint64_t, kTileQueries> passed{};
      passed.fill(~0ULL);
      GetParam().score_tile(all.queries.data(), count, tile, scores.data(), 100, passed.data());
      for (size_t q = 0; q < count; ++q) {
        uint64_t expected_bits = 0;
        for (size_t r = 0; r < tile.blocks * kBlockRows; ++r) {
          if (r == 5) continue;
          const float expected = all.Expected(q, r);
          ASSERT_EQ(scores[q * 100 + r], expected)
              << "dim " << all.dim << " query " << q << " row " << r;
          if (expected <= 0.75F) expected_bits |= uint64_t{1} << r;
        }
        ASSERT_EQ(passed[q], expected_bits);
      }
    }
  }
}

struct RoundedForSigns {
  RoundedForSigns(const Kernels& kernels, std::span<const float> query, const float* center)
      : codes(WideDims(query.size()), 77),
        tables(TableBytes(query.size()), 77),
        rounding(kernels.round_for_signs(query.data(), center, query.size(), codes.data(),
                                         tables.data())) {}

  std::vector<int16_t> codes;
  std::vector<uint8_t> tables;
  SignRounding rounding;
};

TEST_P(KernelsTest, WideCodesAreTheNearestAndTheirProductsAreExact) {
  for (const size_t dim : kDims) {
    for (uint32_t kind = 0; kind < 8; ++kind) {
      const std::vector<float> query = AwkwardVector(dim, kind);
      const std::vector<float> center = kind == 0 ? Gaussian(dim, 99) : std::vector<float>(dim);
      const auto [codes, tables, rounding] = RoundedForSigns(GetParam(), query, center.data());
      std::vector<int8_t> row(dim);
      GetParam().quantize(query.data(), center.data(), dim, kRowCodes, row.data());
      double squares = 0;
      int64_t product = 0;
      for (size_t j = 0; j < dim; ++j) {
        ASSERT_NEAR(codes[j] * double{rounding.step}, query[j] - center[j], rounding.step * 0.51);
        squares += std::pow(codes[j] * double{rounding.step}, 2);
        product += int64_t{codes[j]} * row[j];
      }
      ASSERT_THAT(std::span(codes).subspan(dim), testing::Each(0));
      ASSERT_NEAR(rounding.length, std::sqrt(squares), 1e-5 * std::sqrt(squares));
      ASSERT_LE(std::ranges::max(tables), kMaxTableEntry);
      std::vector<int8_t> negated(dim);
      std::ranges::transform(row, negated.begin(), std::negate());
      const std::vector<int8_t> zeros(dim);
      const std::array<const int8_t*, 6> rows = {row.data(), zeros.data(),   negated.data(),
                                                 row.data(), negated.data(), row.data()};
      const std::vector<int16_t> none(dim);
      const std::array queries = {codes.data(), codes.data(), codes.data(),
                                  none.data(),  codes.data(), codes.data()};
      std::array<int32_t, rows.size()> products{};
      GetParam().dot_wide_codes(queries.data(), rows.data(), rows.size(), dim, products.data());
      ASSERT_THAT(products, testing::ElementsAre(product, 0, -product, 0, -product, product));
    }
  }
}

TEST_P(KernelsTest, AQueryThatIsNotFiniteHasEmptyTables) {
  for (const float bad : {NAN, INFINITY}) {
    const std::array<float, 3> center{};
    const RoundedForSigns rounded(GetParam(), std::array{1.0F, bad, 3.0F}, center.data());
    EXPECT_THAT(rounded.codes, testing::Each(0));
    EXPECT_THAT(rounded.tables, testing::Each(0));
    EXPECT_EQ(rounded.rounding.unit, 0);
  }
}

TEST_P(KernelsTest, AQueryThatIsZeroWhereverThereAreSignsHasEmptyTables) {
  const std::vector<float> center(1536);
  std::vector<float> query = center;
  query.back() = 3;
  const RoundedForSigns rounded(GetParam(), query, center.data());
  EXPECT_EQ(rounded.codes.back(), kMaxWideCode);
  EXPECT_THAT(rounded.tables, testing::Each(0));
  EXPECT_LT(rounded.rounding.unit, rounded.rounding.step);
}

// An entry with one bit set differs from the entry without it by that dimension's value.
std::vector<int> CoarseQuery(const RoundedForSigns& query, size_t dim) {
  const auto& [codes, tables, rounding] = query;
  std::vector<int> coarse(dim);
  for (size_t j = 0; j < std::min(dim, SignDims(dim)); ++j) {
    const uint8_t* table = &tables[j / 8 * kTableEntries + j / 4 % 2 * tables.size() / 2];
    coarse[j] = table[1 << j % 4] - table[0];
    EXPECT_NEAR(coarse[j] * double{rounding.unit}, codes[j] * double{rounding.step},
                0.501 * rounding.unit);
  }
  return coarse;
}

// The indexes of the scores that passed, ascending.
std::vector<size_t> PassedIndexes(std::span<const PassedRows> passed) {
  std::vector<size_t> indexes;
  for (auto [first, bits] : passed) {
    EXPECT_NE(bits, 0);
    for (; bits != 0; bits &= bits - 1) indexes.push_back(first + std::countr_zero(bits));
  }
  std::ranges::sort(indexes);
  return indexes;
}

// The factors are small whole numbers, so that no table has anything to round.
TEST_P(KernelsTest, SignsGiveTheProductWithTheCoarseQuery) {
  constexpr size_t kBlocks = 6;
  for (const size_t dim : kDims) {
    const size_t lines = SignLines(dim);
    const std::vector<float> origin(dim);
    std::vector<uint8_t> packed(kBlocks * (lines + 1) * kLineBytes);
    std::vector<std::vector<int8_t>> rows(kBlocks * kBlockRows, std::vector<int8_t>(WideDims(dim)));
    for (uint32_t r = 0; r < rows.size(); ++r) {
      GetParam().quantize(AwkwardVector(dim, r).data(), origin.data(), dim, kRowCodes,
                          rows[r].data());
      uint8_t* block = &packed[r / kBlockRows * (lines + 1) * kLineBytes];
      PackSigns(rows[r].data(), dim, r % kBlockRows, block);
      const uint32_t factors =
          PackSignFactors(static_cast<float>(1 + r % 3), r == 5 ? NAN : static_cast<float>(r));
      std::memcpy(block + lines * kLineBytes + r % kBlockRows * 4, &factors, 4);
    }
    for (uint32_t shape = 0; shape < kBlocks * kSignQueries; ++shape) {
      const size_t blocks = 1 + shape % kBlocks;
      std::vector<RoundedForSigns> rounded;
      std::vector<SignQuery> queries;
      for (uint32_t q = 0; q <= shape / kBlocks; ++q) {
        const auto& own =
            rounded.emplace_back(GetParam(), AwkwardVector(dim, (shape + q) % 6), origin.data());
        queries.push_back(
            {own.tables.data(), 2, -static_cast<float>(own.rounding.total), 7.0F + q, 30.0F - q});
      }
      std::vector<float> scores(queries.size() * rows.size());
      std::vector<PassedRows> passed(queries.size() * blocks);
      passed.resize(GetParam().score_signs(queries.data(), queries.size(),
                                           {packed.data(), blocks, lines, packed.data(), shape},
                                           scores.data(), rows.size(), passed.data()));
      std::vector<size_t> within;
      for (size_t q = 0; q < queries.size(); ++q) {
        const std::vector<int> coarse = CoarseQuery(rounded[q], dim);
        for (size_t r = 0, at = q * rows.size(); r < blocks * kBlockRows; ++r, ++at) {
          int product = 0;
          for (size_t j = 0; j < dim; ++j) product += rows[r][j] < 0 ? -coarse[j] : coarse[j];
          const float expected =
              r == 5 ? NAN : product * static_cast<int>(1 + r % 3) + queries[q].offset + r;
          ASSERT_THAT(scores[at], testing::NanSensitiveFloatEq(expected)) << dim << " " << r;
          if (expected <= queries[q].bound) within.push_back(at);
        }
      }
      ASSERT_EQ(PassedIndexes(passed), within) << dim << " " << shape;
    }
  }
}

TEST(SignFactors, TheStepIsTheNearestAndTheBiasNeverRises) {
  for (const float scale : {1e-30F, 1.0F, 1e30F}) {
    for (const float normal : Gaussian(1000, 1)) {
      const float value = scale * normal;
      const uint32_t factors = PackSignFactors(std::abs(value), value);
      const auto step = std::bit_cast<float>(factors & kStepBits);
      ASSERT_EQ(step, RoundSignStep(step));
      ASSERT_NEAR(step, std::abs(value), std::abs(value) / 256);
      const auto bias = std::bit_cast<float>(factors << 16);
      ASSERT_LE(bias, value);
      ASSERT_NEAR(bias, value, std::abs(value) / 128);
    }
  }
}

TEST(SignFactors, ExtremesStayInOrder) {
  const auto stored = [](float bias) {
    return std::bit_cast<float>(PackSignFactors(1, bias) << 16);
  };
  using Limits = std::numeric_limits<float>;
  for (const float bias : {0.0F, Limits::denorm_min(), -Limits::denorm_min(), Limits::max(),
                           Limits::lowest(), INFINITY, -INFINITY}) {
    EXPECT_LE(stored(bias), bias);
    EXPECT_EQ(PackSignFactors(1, bias) & kStepBits, std::bit_cast<uint32_t>(1.0F));
  }
  EXPECT_THAT(stored(NAN), testing::IsNan());
  EXPECT_EQ(RoundSignStep(0), 0);
  EXPECT_EQ(RoundSignStep(INFINITY), INFINITY);
}

TEST_P(KernelsTest, SelectionAgreesWithPlainLoops) {
  for (const size_t count : {16, 48, 80, 1024}) {
    std::vector<float> values = Gaussian(count, count);
    values[3] = NAN;
    std::vector<uint32_t> expected;
    std::vector<float> expected_minima(32, INFINITY);
    for (uint32_t i = 0; i < count; ++i) {
      if (values[i] <= values[7]) expected.push_back(i);
      expected_minima[i % 32] = std::fmin(expected_minima[i % 32], values[i]);
    }
    std::vector<uint32_t> found(count);
    found.resize(GetParam().find_at_most(values.data(), count, values[7], found.data()));
    EXPECT_EQ(found, expected);
    std::vector<float> minima(32);
    GetParam().fold_minima(values.data(), count, 32, minima.data());
    EXPECT_EQ(minima, expected_minima);
  }
}

TEST_P(KernelsTest, FindingNoneSomeOrAllWritesNothingPastTheCount) {
  constexpr uint32_t kUntouched = 7777;
  for (const size_t count : {16, 64, 80, 176}) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 1);
    for (size_t wanted = 0; wanted <= count; ++wanted) {
      std::vector<uint32_t> found(count + kBlockRows, kUntouched);
      const auto bound = static_cast<float>(wanted);
      ASSERT_EQ(GetParam().find_at_most(values.data(), count, bound, found.data()), wanted);
      for (uint32_t i = 0; i < wanted; ++i) ASSERT_EQ(found[i], i);
      ASSERT_THAT(std::span(found).subspan(count), testing::Each(kUntouched));
    }
  }
}

TEST_P(KernelsTest, CodesAreMultipliedAsByAPlainLoop) {
  for (size_t dim = 1; dim < 150; ++dim) {
    std::vector<int8_t> a(dim);
    std::vector<int8_t> b(dim);
    for (size_t j = 0; j < dim; ++j) {
      a[j] = static_cast<int8_t>(j * 37);
      b[j] = static_cast<int8_t>(128 + j * j);
    }
    ASSERT_EQ(GetParam().dot_codes(a.data(), b.data(), dim),
              std::inner_product(a.begin(), a.end(), b.begin(), 0))
        << dim;
  }
}

TEST_P(KernelsTest, CountsOfSmallerValuesArePlacesInTheSortedOrder) {
  for (const size_t count : {16, 48, 320}) {
    std::vector<float> values = Gaussian(count, 1);
    values[3] = values[11];
    values[5] = INFINITY;
    std::vector<float> sorted = values;
    std::ranges::sort(sorted);
    std::vector<uint32_t> ranks(count);
    GetParam().count_smaller(values.data(), count, ranks.data());
    for (size_t i = 0; i < count; ++i) {
      ASSERT_EQ(ranks[i], std::ranges::lower_bound(sorted, values[i]) - sorted.begin());
    }
  }
}

TEST_P(KernelsTest, CodewordsAreScoredAndChosenAsByPlainLoops) {
  constexpr size_t kVectors = 23;
  for (const size_t count : {16, 256}) {
    for (const size_t dims : {1, 4, 7}) {
      std::vector<float> values = Gaussian(dims * count, 1);
      for (size_t j = 0; j < dims; ++j) values[j * count + 9] = values[j * count + 2];
      const Codewords codewords{values.data(), dims, count};
      const std::vector<float> vectors = Gaussian(kVectors * 10, 2);
      std::vector<uint8_t> codes(kVectors);
      GetParam().nearest_codewords(vectors.data(), 10, kVectors, codewords, codes.data());
      for (size_t i = 0; i < kVectors; ++i) {
        std::vector<float> l2(count);
        std::vector<float> dots(count);
        GetParam().codeword_squared_l2(&vectors[i * 10], codewords, l2.data());
        GetParam().codeword_dot(&vectors[i * 10], codewords, dots.data());
        for (size_t c = 0; c < count; ++c) {
          double distance = 0;
          double dot = 0;
          for (size_t j = 0; j < dims; ++j) {
            distance += std::pow(double{vectors[i * 10 + j]} - values[j * count + c], 2);
            dot += double{vectors[i * 10 + j]} * values[j * count + c];
          }
          ASSERT_NEAR(l2[c], distance, 1e-4);
          ASSERT_NEAR(dots[c], dot, 1e-4);
        }
        ASSERT_LE(l2[codes[i]], std::ranges::min(l2) * 1.0001);
        ASSERT_NE(codes[i], 9);  // It equals a lower one.
      }
    }
  }
}

TEST_P(KernelsTest, LookupsAreSummedForAnyRowLength) {
  for (const size_t bytes : {1, 5, 8, 16, 37, 196}) {
    const std::vector<float> table = Gaussian(256 * bytes, 1);
    std::vector<uint8_t> codes(9 * bytes);
    std::ranges::generate(codes, [random = std::mt19937(2)]() mutable { return random(); });
    const std::vector<uint32_t> rows = {8, 0, 3, 3, 7, 1, 5};
    std::vector<float> sums(rows.size());
    GetParam().sum_lookups(table.data(), codes.data(), bytes, rows.data(), rows.size(),
                           sums.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      double sum = 0;
      for (size_t j = 0; j < bytes; ++j) sum += table[256 * j + codes[rows[i] * bytes + j]];
      ASSERT_NEAR(sums[i], sum, 1e-4);
      float alone = 0;
      GetParam().sum_lookups(table.data(), codes.data(), bytes, &rows[i], 1, &alone);
      ASSERT_EQ(alone, sums[i]);
    }
  }
}

TEST_P(KernelsTest, EveryHalfWidensExactlyAndRoundsToTheNearestEven) {
  constexpr size_t kFinite = 0x7C00;
  std::vector<uint16_t> halves(kFinite - 1);  // An odd number, for the tail.
  std::iota(halves.begin(), halves.end(), 0x8001);
  std::vector<float> floats(halves.size());
  GetParam().widen_halves(halves.data(), halves.size(), floats.data());
  for (size_t i = 0; i < halves.size(); ++i) {
    const int exponent = halves[i] >> 10 & 31;
    const int digits = (halves[i] & 1023) + (exponent > 0 ? 1024 : 0);
    ASSERT_EQ(floats[i], -std::ldexp(digits, std::max(exponent, 1) - 25));
    ASSERT_EQ(ToHalf(floats[i]), halves[i]);
    if (i == 0) continue;
    const float middle = (floats[i - 1] + floats[i]) / 2;
    ASSERT_EQ(ToHalf(middle), halves[i] & ~1);
    ASSERT_EQ(ToHalf(std::nextafter(middle, -INFINITY)), halves[i]);
  }
  EXPECT_EQ(FromHalf(ToHalf(65519)), 65504);
  EXPECT_EQ(FromHalf(ToHalf(65520)), INFINITY);
}

TEST_P(KernelsTest, HadamardMultipliesByItsMatrix) {
  const std::vector<float> before = Gaussian(kHadamardSize * kRunRows, 1);
  std::vector<float> after = before;
  GetParam().hadamard(after.data());
  for (size_t at = 0; at < after.size(); ++at) {
    double sum = 0;
    for (size_t j = 0; j < kHadamardSize; ++j) {
      const double sign = std::popcount(at / kRunRows & j) % 2 == 0 ? 1 : -1;
      sum += sign * before[j * kRunRows + at % kRunRows];
    }
    ASSERT_NEAR(after[at], sum, 1e-4);
  }
}

TEST_P(KernelsTest, OneVectorIsScaledAndMultipliedByTheHadamardMatrix) {
  for (size_t size = kBlockRows; size <= 1024; size *= 2) {
    const std::vector<float> before = Gaussian(size, 1);
    const std::vector<float> factors = Gaussian(size, 2);
    std::vector<float> after = before;
    GetParam().scale_and_mix(after.data(), factors.data(), size);
    for (size_t i = 0; i < size; ++i) {
      double sum = 0;
      for (size_t j = 0; j < size; ++j)
        sum += (std::popcount(i & j) % 2 == 0 ? 1.0 : -1.0) * before[j] * factors[j];
      ASSERT_NEAR(after[i], sum, 1e-4);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Tables, KernelsTest, testing::ValuesIn(TablesUnderTest()),
                         [](const auto& test) { return test.param.name; });

}  // namespace

// Keeps addresses out of the tests' names.
void PrintTo(const Kernels& kernels, std::ostream* out) {
  *out << kernels.name;
}  // NOLINT(misc-use-internal-linkage)

}  // namespace lakevec
