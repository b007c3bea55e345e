#include "lakevec/ann/scan/signed_rows.h"

#include <cmath>
#include <numbers>

namespace lakevec {
namespace {

constexpr size_t kQueriesPerSignTask = 256;

// The variance of rounding to a whole number.
constexpr double kRoundingVariance = 1.0 / 12;

// The dimensions that have signs, without the padding.
size_t SampledDims(size_t dim) { return std::min(dim, SignDims(dim)); }

// For a normally distributed row, the variance of a dot product that is estimated from its signs.
// The unit is the square of the signs' step times the length of the other vector. In that unit the
// scaled signs have a squared length of `share`, of which the row itself explains share^2 * 2 / pi.
double SignVariance(size_t dim) {
  const double share = static_cast<double>(SampledDims(dim)) / static_cast<double>(dim);
  return share * (1 - share * 2 / std::numbers::pi);
}

}  // namespace

SignQueries::SignQueries(Context& context, Matrix queries, std::span<const float> center)
    : queries_(queries),
      stride_(TableBytes(queries.dim) + WideDims(queries.dim) * sizeof(int16_t)),
      memory_(std::make_unique_for_overwrite<uint8_t[]>(queries.rows * stride_ + kCacheLine)),
      first_(&memory_[-reinterpret_cast<uintptr_t>(memory_.get()) % kCacheLine]),
      roundings_(queries.rows) {
  context.ParallelRanges(queries.rows, kQueriesPerSignTask, [&](size_t begin, size_t end) {
    for (size_t q = begin; q < end; ++q) {
      uint8_t* const own = first_ + q * stride_;
      roundings_[q] = BestKernels().round_for_signs(
          queries.row(q), center.data(), queries.dim,
          reinterpret_cast<int16_t*>(own + TableBytes(queries.dim)), own);
    }
  });
}

SignedRows::SignedRows(Metric metric, Matrix rows, std::span<const float> center,
                       std::span<const float> origin, std::span<const float> biases)
    : metric_(metric),
      dim_(rows.dim),
      signs_(rows.rows, SignLines(dim_), /*factor_lines=*/1, origin.size()),
      bytes_(CeilDiv(rows.rows * dim_, kLineBytes)),
      scales_(rows.rows) {
  std::vector<float> moved(center.begin(), center.end());
  if (signs_.has_shift()) {
    shift_ = signs_.SetShift(origin, moved);
  } else {
    center_ = moved;
  }
  for (size_t i = 0; i < rows.rows; ++i) {
    Set(i, rows.row(i), moved.data(), biases.empty() ? 0 : biases[i]);
  }
}

void SignedRows::Set(size_t row, const float* values, const float* center, float bias) {
  int8_t* const codes = reinterpret_cast<int8_t*>(bytes_.data()) + row * dim_;
  const auto [step, squared_norm] = kernels_.quantize(values, center, dim_, kRowCodes, codes);
  thread_local std::vector<int8_t> signs;
  signs.assign(WideDims(dim_), 0);
  std::transform(codes, codes + SampledDims(dim_), signs.begin(),
                 [](int8_t code) { return code >> 7 | 1; });
  PackSigns(signs.data(), dim_, row % kBlockRows, signs_.BlockOf(row));
  const auto dot = [&](const int8_t* a, const int8_t* b) {
    return static_cast<float>(kernels_.dot_codes(a, b, dim_));
  };
  const float sign_step =
      RoundSignStep(step * dot(codes, codes) / std::max(dot(codes, signs.data()), 1.0F));

  // A query is multiplied by the row as it is rounded, around the origin. The bias takes the
  // shift's part out of that product.
  const auto bias_for = [&](const int8_t* form, float form_step) {
    if (metric_ == Metric::kInnerProduct) return bias;
    const float along_shift =
        signs_.has_shift() ? form_step * shift_.step * dot(form, signs_.shift_codes()) : 0;
    return RowBias(metric_, {values, dim_}, bias) +
           SquaredL2Weight(metric_) * (squared_norm + 2 * along_shift);
  };
  signs_.SetFactor(row, 0, PackSignFactors(sign_step, bias_for(signs.data(), sign_step)));
  scales_[row] = {step, bias_for(codes, step)};
}

void SignedRows::Prepare(Context& context, const SignQueries& queries,
                         std::span<const uint32_t> numbers, float deviations, float bias,
                         PreparedQueries& out) const {
  const size_t count = numbers.size();
  const bool rounds_again = !signs_.has_shift() && metric_ != Metric::kInnerProduct;
  if (rounds_again) {
    out.copies.clear();
    for (const uint32_t query : numbers)
      out.copies.insert(out.copies.end(), queries.exact(query), queries.exact(query) + dim_);
    out.rounded_again.emplace(context, Matrix{out.copies.data(), count, dim_}, center_);
  }
  const SignQueries& rounded = rounds_again ? *out.rounded_again : queries;
  const auto number = [&](size_t i) { return rounds_again ? i : numbers[i]; };
  for (size_t i = 0; i < count; ++i) out.codes[i] = rounded.codes(number(i));
  std::array<int32_t, kSignQueries> shift_dots{};
  if (signs_.has_shift()) {
    std::array<const int8_t*, kSignQueries> shifts;
    shifts.fill(signs_.shift_codes());
    kernels_.dot_wide_codes(out.codes.data(), shifts.data(), count, dim_, shift_dots.data());
  }
  const double sign_variance = SignVariance(dim_);
  const double rounding_variance = kRoundingVariance * static_cast<double>(SampledDims(dim_));
  // A distance has the product of the query and the row's offset, times this weight.
  const float weight = metric_ == Metric::kInnerProduct ? -1 : SquaredL2Weight(metric_) * -2;
  for (size_t i = 0; i < count; ++i) {
    const auto [step, length, unit, total] = rounded.rounding(number(i));
    const double along_shift = double{step} * shift_.step * shift_dots[i];
    // The signs' error grows with the query's offset from the center or, under inner product, with
    // its length. Doubles keep the digits of a tiny query's square.
    double squared_offset = double{length} * length;
    float to_center = 0;
    if (metric_ == Metric::kInnerProduct) {
      to_center = -(signs_.has_shift() ? static_cast<float>(along_shift)
                                       : Dot(queries.exact(numbers[i]), center_.data(), dim_));
    } else {
      squared_offset = std::max(0.0, squared_offset - 2 * along_shift + shift_.squared_norm);
      to_center = SquaredL2Weight(metric_) * static_cast<float>(squared_offset);
    }
    const auto deviation = static_cast<float>(
        std::sqrt(sign_variance * squared_offset + rounding_variance * unit * unit));
    out.floors[i] = {.tables = rounded.tables(number(i)),
                     .weight = weight * 2 * unit,
                     .lift = weight * (deviations * deviation - unit * static_cast<float>(total)),
                     .offset = bias + to_center};
    out.weights[i] = weight * step;
  }
}

}  // namespace lakevec
