#include "lakevec/ann/train/product_quantizer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/ann/core/transpose.h"

namespace lakevec {
namespace {

constexpr int kTrainingRounds = 8;

// Moves each codeword to the mean of its points, and returns the codes that have none.
std::vector<size_t> Recenter(Matrix points, std::span<const uint8_t> codes, size_t count,
                             float* codewords) {
  std::vector<double> sums(count * points.dim);
  std::array<uint32_t, 256> sizes{};
  for (size_t i = 0; i < points.rows; ++i) {
    ++sizes[codes[i]];
    for (size_t j = 0; j < points.dim; ++j) sums[codes[i] * points.dim + j] += points.row(i)[j];
  }
  std::vector<size_t> unused;
  for (size_t c = 0; c < count; ++c) {
    if (sizes[c] == 0) unused.push_back(c);
    for (size_t at = c * points.dim; sizes[c] > 0 && at < (c + 1) * points.dim; ++at) {
      codewords[at] = static_cast<float>(sums[at] / sizes[c]);
    }
  }
  return unused;
}

// Puts the unused codewords on the points that are served worst.
void Reseed(Matrix points, std::span<const uint8_t> codes, std::span<const size_t> unused,
            float* codewords) {
  Shortlists worst(1, unused.size());
  for (uint32_t i = 0; i < points.rows; ++i) {
    float error = 0;
    for (size_t j = 0; j < points.dim; ++j) {
      const float difference = points.row(i)[j] - codewords[codes[i] * points.dim + j];
      error += difference * difference;
    }
    if (error > 0) worst.Offer(0, {-error, i});
  }
  const size_t* code = unused.data();
  for (const Candidate point : worst.Take(0)) {
    std::copy_n(points.row(point.row()), points.dim, codewords + *code++ * points.dim);
  }
}

}  // namespace

ProductQuantizer::ProductQuantizer(std::vector<uint32_t> borders, size_t bits,
                                   std::vector<float> codebook)
    : borders_(std::move(borders)),
      bits_(bits),
      codebook_(std::move(codebook)),
      transposed_(codebook_.size()) {
  for (size_t chunk = 0; chunk < chunks(); ++chunk) TransposeChunk(chunk);
}

void ProductQuantizer::TransposeChunk(size_t chunk) {
  Transpose<sizeof(float)>(&codebook_[start(chunk)], codewords(), Chunk(chunk).dims,
                           &transposed_[start(chunk)]);
}

std::vector<uint32_t> ProductQuantizer::EvenBorders(size_t dim, size_t chunks) {
  std::vector<uint32_t> borders;
  for (size_t i = 0; i <= chunks; ++i) {
    borders.push_back(i * (dim / chunks) + std::min(i, dim % chunks));
  }
  return borders;
}

ProductQuantizer ProductQuantizer::Train(Context& context, Matrix sample,
                                         const PqOptions& options) {
  const std::vector<uint32_t> borders = EvenBorders(sample.dim, options.chunks);
  std::vector<float> seeds;
  for (size_t chunk = 0; chunk < options.chunks; ++chunk) {
    for (size_t code = 0; code < size_t{1} << options.bits; ++code) {
      const float* row = sample.row(code % sample.rows);
      seeds.insert(seeds.end(), row + borders[chunk], row + borders[chunk + 1]);
    }
  }
  ProductQuantizer quantizer(borders, options.bits, std::move(seeds));
  if (sample.rows > quantizer.codewords()) quantizer.Fit(context, sample, kTrainingRounds);
  return quantizer;
}

void ProductQuantizer::Fit(Context& context, Matrix sample, int rounds) {
  context.ParallelFor(chunks(), [&](size_t chunk) { FitChunk(context, sample, chunk, rounds); });
}

void ProductQuantizer::FitChunk(Context& context, Matrix sample, size_t chunk, int rounds) {
  const size_t dims = Chunk(chunk).dims;
  std::vector<float> values(sample.rows * dims);
  for (size_t i = 0; i < sample.rows; ++i) {
    std::copy_n(sample.row(i) + borders_[chunk], dims, &values[i * dims]);
  }
  const Matrix points{values.data(), sample.rows, dims};
  float* own = &codebook_[start(chunk)];
  std::vector<uint8_t> codes(points.rows);
  for (int round = 0; round < rounds; ++round) {
    context.Check();
    BestKernels().nearest_codewords(points.data, dims, points.rows, Chunk(chunk), codes.data());
    const std::vector<size_t> unused = Recenter(points, codes, codewords(), own);
    if (!unused.empty()) Reseed(points, codes, unused, own);
    TransposeChunk(chunk);
  }
}

void ProductQuantizer::Encode(Matrix rows, uint8_t* codes) const {
  const size_t bytes = code_bytes();
  std::fill_n(codes, rows.rows * bytes, 0);
  std::vector<uint8_t> nearest(rows.rows);
  for (size_t chunk = 0, bit = 0; chunk < chunks(); ++chunk, bit += bits_) {
    BestKernels().nearest_codewords(rows.data + borders_[chunk], rows.dim, rows.rows, Chunk(chunk),
                                    nearest.data());
    for (size_t i = 0; i < rows.rows; ++i) codes[i * bytes + bit / 8] |= nearest[i] << bit % 8;
  }
}

void ProductQuantizer::Decode(const uint8_t* codes, size_t stride, float* row) const {
  for (size_t chunk = 0, bit = 0; chunk < chunks(); ++chunk, bit += bits_) {
    const size_t code = codes[bit / 8 * stride] >> bit % 8 & (codewords() - 1);
    const size_t dims = Chunk(chunk).dims;
    const float* codeword = &codebook_[start(chunk) + code * dims];
    for (size_t j = 0; j < dims; ++j) *row++ = codeword[j];
  }
}

void ProductQuantizer::FillTable(Metric metric, const float* query, float* table) const {
  const Kernels& kernels = BestKernels();
  const bool dot = metric == Metric::kInnerProduct;
  std::vector<float> probe(query, query + dim());
  if (dot) std::ranges::transform(probe, probe.begin(), std::negate());
  const auto score = [&](size_t chunk, float* out) {
    (dot ? kernels.codeword_dot : kernels.codeword_squared_l2)(&probe[borders_[chunk]],
                                                               Chunk(chunk), out);
  };
  for (size_t byte = 0; byte < code_bytes(); ++byte, table += 256) {
    if (bits_ == 8) {
      score(byte, table);
      continue;
    }
    std::array<float, 16> low{};
    std::array<float, 16> high{};
    score(2 * byte, low.data());
    if (2 * byte + 1 < chunks()) score(2 * byte + 1, high.data());
    for (size_t h = 0; h < 16; ++h) {
      for (size_t l = 0; l < 16; ++l) table[16 * h + l] = low[l] + high[h];
    }
  }
}

}  // namespace lakevec
