// Each kernel on one core, with `of_peak`: its share of what a bare loop of multiply-adds reaches.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "lakevec/base/bytes.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

constexpr int kChains = 12;  // Independent sums, enough to hide any latency.
constexpr int kSteps = 100'000;

// Defines a function that runs `step` on registers alone, and returns the multiply-adds done.
// NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type.
#define LAKEVEC_PEAK_LOOP(name, isa, Register, constraint, per_step, step) \
  __attribute__((target(isa))) double name() {                             \
    Register sums[kChains] = {};                                           \
    Register x = {};                                                       \
    for (int i = 0; i < kSteps; ++i) {                                     \
      _Pragma("GCC unroll 12") for (Register& sum : sums) {                \
        asm volatile("" : "+" constraint(x));                              \
        sum = step;                                                        \
        asm volatile("" : "+" constraint(sum));                            \
      }                                                                    \
    }                                                                      \
    return static_cast<double>(per_step) * kChains * kSteps;               \
  }
// NOLINTEND(bugprone-macro-parentheses)

struct Peak {
  std::string_view table;
  double (*int8)();
  double (*floats)();
};

#if defined(__x86_64__)
LAKEVEC_PEAK_LOOP(Int8Avx2, "avx2", __m256i, "x", 32,
                  _mm256_add_epi16(sum, _mm256_maddubs_epi16(x, x)))
LAKEVEC_PEAK_LOOP(FloatAvx2, "avx2,fma", __m256, "x", 8, _mm256_fmadd_ps(x, x, sum))
LAKEVEC_PEAK_LOOP(Int8Avx512Bw, "avx512f,avx512bw", __m512i, "v", 64,
                  _mm512_add_epi16(sum, _mm512_maddubs_epi16(x, x)))
LAKEVEC_PEAK_LOOP(Int8Avx512, "avx512f,avx512vnni", __m512i, "v", 64,
                  _mm512_dpbusd_epi32(sum, x, x))
LAKEVEC_PEAK_LOOP(FloatAvx512, "avx512f", __m512, "v", 16, _mm512_fmadd_ps(x, x, sum))
const std::vector<Peak> kPeaks = {{"avx2", Int8Avx2, FloatAvx2},
                                  {"avx512bw", Int8Avx512Bw, FloatAvx512},
                                  {"avx512", Int8Avx512, FloatAvx512}};
#elif defined(__aarch64__)
LAKEVEC_PEAK_LOOP(Int8Neon, "arch=armv8.2-a+dotprod", int32x4_t, "w", 16,
                  vdotq_s32(sum, int8x16_t(x), int8x16_t(x)))
LAKEVEC_PEAK_LOOP(FloatNeon, "+simd", float32x4_t, "w", 4, vfmaq_f32(sum, x, x))
const std::vector<Peak> kPeaks = {{"neon", Int8Neon, FloatNeon}};
#else
const std::vector<Peak> kPeaks;
#endif

// The best of some tries, in multiply-adds a second.
double Rate(double (*loop)()) {
  double best = 0;
  for (int i = 0; i < 50; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const double done = loop();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, done / taken.count());
  }
  return best;
}

// `work` does `items` multiply-adds, or moves that many bytes.
template <typename Work>
void Add(const std::string& name, size_t items, double peak, const Work& work) {
  benchmark::RegisterBenchmark(name.c_str(), [=, own = work](benchmark::State& state) mutable {
    for (auto _ : state) own();
    const double total = static_cast<double>(items) * static_cast<double>(state.iterations());
    state.SetItemsProcessed(static_cast<int64_t>(total));
    if (peak > 0) state.counters["of_peak"] = {total / peak, benchmark::Counter::kIsRate};
  });
}

std::vector<float> Noise(size_t count) {
  std::vector<float> values(count);
  std::ranges::generate(values, [random = std::minstd_rand(1)]() mutable {
    return static_cast<float>(random() % 2001) - 1000;
  });
  return values;
}

std::vector<RawVector> Rows(const std::vector<float>& values, size_t dim) {
  std::vector<RawVector> rows;
  for (size_t at = 0; at + dim <= values.size(); at += dim) rows.push_back(&values[at]);
  return rows;
}

void AddTiles(const Kernels& kernels, const std::string& suffix, size_t dim, double peak) {
  constexpr size_t kTiles = 4;
  const size_t tile_bytes = kTileBlocks * (CodeLines(dim) + 2) * kLineBytes;
  for (const size_t count : {size_t{1}, kTileQueries}) {
    Add("Tile" + suffix + "/queries:" + std::to_string(count), kTiles * kTileRows * count * dim,
        peak,
        [=, &kernels, storage = std::vector<uint8_t>(kTiles * tile_bytes + kLineBytes, 60),
         codes = std::vector<int8_t>(count * QueryBytes(dim), 1),
         scores = Noise(kTileQueries * kTileRows)]() mutable {
          const uint8_t* rows = &storage[-reinterpret_cast<uintptr_t>(storage.data()) % kLineBytes];
          std::array<TileQuery, kTileQueries> queries{};
          for (size_t q = 0; q < count; ++q) queries[q] = {&codes[q * QueryBytes(dim)], 0, 1, 0, 0};
          std::array<uint64_t, kTileQueries> passed{};
          for (size_t t = 0; t < kTiles; ++t) {
            const Tile tile{rows + t * tile_bytes, kTileBlocks, CodeLines(dim)};
            kernels.score_tile(queries.data(), count, tile, scores.data(), kTileRows,
                               passed.data());
          }
        });
  }
}

// A sign counts as one multiply-add, so this can exceed the peak.
void AddSigns(const Kernels& kernels, const std::string& suffix, size_t dim, double peak) {
  constexpr size_t kBlocks = 18;
  constexpr size_t kRows = kBlocks * kBlockRows;
  const size_t bytes = kBlocks * (SignLines(dim) + 1) * kLineBytes;
  for (size_t count = 1; count <= kSignQueries; ++count) {
    Add("Signs" + suffix + "/" + std::to_string(count), count * kRows * dim, peak,
        [=, &kernels, storage = std::vector<uint8_t>(kLineBytes + bytes + TableBytes(dim), 60),
         scores = Noise(count * kRows)]() mutable {
          const uint8_t* rows = &storage[-reinterpret_cast<uintptr_t>(storage.data()) % kLineBytes];
          std::array<SignQuery, kSignQueries> queries;
          queries.fill({rows + bytes, 1, 0, 0, 0});
          std::array<PassedRows, kSignQueries * kBlocks> passed;
          kernels.score_signs(queries.data(), count, {rows, kBlocks, SignLines(dim)}, scores.data(),
                              kRows, passed.data());
        });
  }
}

void AddFloatKernels(const Kernels& kernels, const std::string& suffix, size_t dim, double peak) {
  constexpr size_t kRows = 60;
  static const std::vector<float> values = Noise(256 * 1024);
  static std::vector<float> out(kRows * kRows + 256 * 1024);
  static std::vector<uint8_t> codes(kRows * 1024);
  const std::vector<RawVector> rows = Rows(values, dim);
  Add("Dot" + suffix, kRows * kRows * dim, peak,
      [=, &kernels] { kernels.dot(values.data(), kRows, rows.data(), kRows, dim, out.data()); });
  Add("Rerank" + suffix, kRows * dim, peak,
      [=, &kernels] { kernels.squared_l2(values.data(), 1, rows.data(), kRows, dim, out.data()); });
  Add("Quantize" + suffix, dim, peak, [=, &kernels] {
    kernels.quantize(values.data(), &values[dim], dim, kQueryCodes,
                     reinterpret_cast<int8_t*>(codes.data()));
  });
  Add("NearestCodewords" + suffix, kRows * 256 * 4, peak, [=, &kernels] {
    kernels.nearest_codewords(values.data(), dim, kRows, {values.data(), 4, 256}, codes.data());
  });
  std::vector<uint32_t> nodes(kRows);
  std::ranges::generate(nodes, [node = 0]() mutable { return node++; });
  Add("SumLookups" + suffix, kRows * dim / 4, 0, [=, &kernels] {
    kernels.sum_lookups(values.data(), reinterpret_cast<const uint8_t*>(values.data()), dim / 4,
                        nodes.data(), kRows, out.data());
  });
}

void AddPeaks(const Peak& peak) {
  for (const auto& [name, loop] : {std::pair("int8", peak.int8), std::pair("float", peak.floats)}) {
    Add(std::string("Peak/") + name, static_cast<size_t>(loop()), 0.0, loop);
  }
  constexpr size_t kStreams = 5;
  constexpr size_t kFloats = 16 << 20;  // In each, so far beyond any cache.
  static const std::vector<float> values(kStreams * kFloats, 1);
  Add("Peak/memory", values.size() * sizeof(float), 0, [rows = Rows(values, kFloats)] {
    std::array<float, kStreams> out{};
    BestKernels().dot(values.data(), 1, rows.data(), kStreams, kFloats, out.data());
  });
}

void AddAll() {
  for (const Kernels* kernels : RunnableKernels()) {
    const auto peak = std::ranges::find(kPeaks, kernels->name, &Peak::table);
    const bool known = peak != kPeaks.end();
    if (known && kernels == &BestKernels()) AddPeaks(*peak);
    const double int8 = known ? Rate(peak->int8) : 0;
    const double floats = known ? Rate(peak->floats) : 0;
    for (const size_t dim : {128, 384, 784}) {
      const std::string suffix = std::string("/") + kernels->name + "/" + std::to_string(dim);
      AddTiles(*kernels, suffix, dim, int8);
      AddSigns(*kernels, suffix, dim, int8);
      AddFloatKernels(*kernels, suffix, dim, floats);
    }
  }
}

}  // namespace
}  // namespace lakevec

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  lakevec::AddAll();
  benchmark::RunSpecifiedBenchmarks();
}
