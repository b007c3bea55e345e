// Both the principal axes and each Procrustes step are found by Jacobi's method, a plane at a time.
// That needs no linear algebra library, and the result is orthogonal wherever it stops.
#include "lakevec/ann/train/rotation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lakevec/ann/core/transpose.h"
#include "lakevec/ann/train/product_quantizer.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

constexpr size_t kMaxSampleRows = 8192;

// A sweep costs the cube of the dimension, so wider vectors get fewer.
int Sweeps(size_t dim, int most) {
  return static_cast<int>(std::clamp<double>(4e9 / std::pow(dim, 3), 1, most));
}

std::vector<float> Identity(size_t dim) {
  std::vector<float> matrix(dim * dim);
  for (size_t i = 0; i < dim; ++i) matrix[i * dim + i] = 1;
  return matrix;
}

// The transpose of `a`, times `b`.
std::vector<float> Correlate(Context& context, Matrix a, Matrix b) {
  constexpr size_t kSlab = 256;  // Rows at a time, so that one side stays in the cache.
  const size_t dim = a.dim;
  std::vector<float> total(dim * dim);
  std::vector<float> left(dim * kSlab);
  std::vector<float> right(dim * kSlab);
  for (size_t first = 0; first < a.rows; first += kSlab) {
    const size_t count = std::min(kSlab, a.rows - first);
    Transpose<sizeof(float)>(a.row(first), count, dim, left.data());
    Transpose<sizeof(float)>(b.row(first), count, dim, right.data());
    const std::vector<float> part =
        Rotate(context, {right.data(), dim, count}, {left.data(), dim, count});
    std::ranges::transform(total, part, total.begin(), std::plus());
  }
  return total;
}

// Turns every pair of rows of both square matrices by angle(i, j), which may look at those two
// rows. The pairs meet as in a round-robin tournament, so those of one round can run in parallel.
template <typename Angle>
void Sweep(Context& context, size_t dim, float* matrix, float* rotation, Angle angle) {
  const size_t rounds = RoundUp(dim, 2) - 1;
  for (size_t round = 0; round < rounds; ++round) {
    context.ParallelRanges(CeilDiv(dim, 2), CeilDiv(65536, dim), [&](size_t begin, size_t end) {
      for (size_t pair = begin; pair < end; ++pair) {
        const size_t i = (round + pair) % rounds;
        const size_t j = pair == 0 ? rounds : (round + rounds - pair) % rounds;
        if (j == dim) continue;
        const double turn = angle(i, j);
        const auto cosine = static_cast<float>(std::cos(turn));
        const auto sine = static_cast<float>(std::sin(turn));
        for (float* rows : {matrix, rotation}) {
          float* __restrict a = rows + i * dim;
          float* __restrict b = rows + j * dim;
          for (size_t at = 0; at < dim; ++at) {
            const float turned = cosine * a[at] + sine * b[at];
            b[at] = cosine * b[at] - sine * a[at];
            a[at] = turned;
          }
        }
      }
    });
  }
}

// Returns the principal axes as a rotation. They are dealt to the chunks by falling variance,
// alternately forward and backward, so that all chunks get a similar share of the variance.
std::vector<float> BalancedAxes(Context& context, Matrix sample, size_t chunks) {
  const size_t dim = sample.dim;
  std::vector<float> covariance = Correlate(context, sample, sample);
  std::vector<float> axes = Identity(dim);
  const Matrix rows{covariance.data(), dim, dim};
  for (int sweep = Sweeps(dim, 5); sweep > 0; --sweep) {
    Sweep(context, dim, covariance.data(), axes.data(), [&](size_t i, size_t j) {
      const float gap = SquaredNorm(rows.row(i), dim) - SquaredNorm(rows.row(j), dim);
      // Two angles make the rows orthogonal. Take the smaller, since the larger also swaps the
      // rows, which would upset the round-robin order.
      const float overlap = 2 * Dot(rows.row(i), rows.row(j), dim);
      return std::atan2(gap < 0 ? -overlap : overlap, std::abs(gap)) / 2;
    });
  }
  std::vector<std::pair<float, size_t>> order;
  for (size_t i = 0; i < dim; ++i) order.emplace_back(-SquaredNorm(rows.row(i), dim), i);
  std::ranges::sort(order);
  std::vector<float> dealt(dim * dim);
  for (size_t rank = 0; rank < dim; ++rank) {
    const size_t lap = rank / chunks;
    const size_t chunk = lap % 2 == 0 ? rank % chunks : chunks - 1 - rank % chunks;
    std::copy_n(&axes[order[rank].second * dim], dim, &dealt[(chunk * (dim / chunks) + lap) * dim]);
  }
  return dealt;
}

// One starting point for OPQ: a rotation, and a quantizer that is fitted to the rotated sample.
class OpqTrial {
 public:
  OpqTrial(Context& context, Matrix sample, const PqOptions& options, std::vector<float> rotation)
      : context_(context),
        sample_(sample),
        rotation_(std::move(rotation)),
        rotated_(RotateSample()),
        quantizer_(ProductQuantizer::Train(context, AsMatrix(rotated_), options)) {}

  const std::vector<float>& rotation() const { return rotation_; }
  float Error() const { return SquaredL2(rotated_.data(), Decoded().data(), rotated_.size()); }

  // Turns the rows toward their codewords, and then moves the codewords toward the rows.
  void Improve() {
    const size_t dim = sample_.dim;
    std::vector<float> m = Correlate(context_, AsMatrix(rotated_), AsMatrix(Decoded()));
    Sweep(context_, dim, m.data(), rotation_.data(), [&](size_t i, size_t j) {
      return std::atan2(m[j * dim + i] - m[i * dim + j], m[i * dim + i] + m[j * dim + j]);
    });
    rotated_ = RotateSample();
    quantizer_.Fit(context_, AsMatrix(rotated_), 1);
  }

 private:
  Matrix AsMatrix(const std::vector<float>& values) const {
    return {values.data(), sample_.rows, sample_.dim};
  }

  std::vector<float> RotateSample() const {
    return Rotate(context_, {rotation_.data(), sample_.dim, sample_.dim}, sample_);
  }

  std::vector<float> Decoded() const {
    std::vector<float> decoded(rotated_.size());
    context_.ParallelRanges(sample_.rows, 128, [&](size_t begin, size_t end) {
      const size_t bytes = quantizer_.code_bytes();
      std::vector<uint8_t> codes((end - begin) * bytes);
      quantizer_.Encode(AsMatrix(rotated_).Slice(begin, end), codes.data());
      for (size_t i = begin; i < end; ++i) {
        quantizer_.Decode(&codes[(i - begin) * bytes], 1, &decoded[i * sample_.dim]);
      }
    });
    return decoded;
  }

  Context& context_;
  Matrix sample_;
  std::vector<float> rotation_;
  std::vector<float> rotated_;
  ProductQuantizer quantizer_;
};

}  // namespace

void Rotate(Matrix rotation, Matrix rows, float* out) {
  std::vector<RawVector> axes(rotation.rows);
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = rotation.row(i);
  BestKernels().dot(rows.data, rows.rows, axes.data(), axes.size(), rows.dim, out);
}

std::vector<float> Rotate(Context& context, Matrix rotation, Matrix rows) {
  std::vector<float> out(rows.rows * rotation.rows);
  context.ParallelRanges(rows.rows, 48, [&](size_t begin, size_t end) {
    Rotate(rotation, rows.Slice(begin, end), &out[begin * rotation.rows]);
  });
  return out;
}

std::vector<float> TrainRotation(Context& context, Matrix sample, const PqOptions& options) {
  const size_t dim = sample.dim;
  sample.rows = std::min(sample.rows, kMaxSampleRows);
  // The two trials hold five square matrices and four forms of the sample between them.
  const Reservation memory(context.memory(), (5 * dim + 4 * sample.rows) * dim * sizeof(float),
                           "training the rotation");
  // Center the sample, and scale it so that fourth powers of its values stay within float32.
  const std::vector<float> mean = Mean(sample);
  std::vector<float> values(sample.rows * dim);
  float largest = std::numeric_limits<float>::min();
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = sample.data[at] - mean[at % dim];
    largest = std::max(largest, std::abs(values[at]));
  }
  for (float& value : values) value /= largest;
  sample.data = values.data();

  // Start from both the identity and the principal axes. The identity can be better where adjacent
  // dimensions are correlated.
  OpqTrial given(context, sample, options, Identity(dim));
  OpqTrial principal(context, sample, options, BalancedAxes(context, sample, options.chunks));
  OpqTrial& best = given.Error() <= principal.Error() ? given : principal;
  for (int round = Sweeps(dim, 16); round > 0; --round) best.Improve();
  return best.rotation();
}

}  // namespace lakevec
