// With r the rotated residual, t the rotated centroid and z the levels less their middle, a row
// stands for t + gain * z, where gain = <r, r> / <r, z>.
#include "lakevec/ann/ivf/rq_model.h"

#include <algorithm>
#include <cmath>

#include "lakevec/ann/core/transpose.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr uint32_t kRqFlags = 7;
constexpr uint32_t kRotationType = 2;
constexpr uint32_t kFactorLayout = 3;
constexpr int kScaleRounds = 3;

RunColumn Dots(const std::vector<RunColumn>& a, const std::vector<RunColumn>& b) {
  RunColumn sums{};
  for (size_t j = 0; j < a.size(); ++j) {
    for (size_t i = 0; i < kRunRows; ++i) sums[i] += a[j][i] * b[j][i];
  }
  return sums;
}

}  // namespace

// Encodes up to kRunRows rows at a time. Reusable scratch space for one thread.
class RqModel::RunEncoder {
 public:
  explicit RunEncoder(const RqModel& model)
      : model_(model), r_(model.hadamard_.size()), t_(r_), z_(r_), scratch_(r_) {}

  void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) {
    RotateRun(rows, lists);
    ChooseLevels();
    WritePlanes(rows.rows, out);
    char* factors = out + model_.code_bytes();
    if (model_.bits_ == 1) return WriteFactors(rows.rows, 2, factors);
    WriteFactors(rows.rows, 2, factors + 3 * sizeof(float));
    for (RunColumn& levels : z_) {
      for (float& level : levels) level = std::copysign(0.5F, level);
    }
    WriteFactors(rows.rows, 3, factors);
  }

 private:
  void RotateRun(Matrix rows, std::span<const uint32_t> lists) {
    for (std::vector<RunColumn>* run : {&r_, &t_}) std::ranges::fill(*run, RunColumn{});
    for (size_t i = 0; i < rows.rows; ++i) {
      const float* centroid = model_.centroid(lists[i]);
      for (size_t j = 0; j < rows.dim; ++j) {
        r_[j][i] = rows.row(i)[j] - centroid[j];
        t_[j][i] = centroid[j];
      }
    }
    for (std::vector<RunColumn>* run : {&r_, &t_}) model_.hadamard_.Apply(*run, scratch_);
    rr_ = Dots(r_, r_);
    rt_ = Dots(r_, t_);
  }

  // Rounds with a scale that spans the largest component, and then refits the scale to the levels.
  void ChooseLevels() {
    const float middle = model_.middle_level();
    RunColumn scales{};
    for (const RunColumn& values : r_) {
      for (size_t i = 0; i < kRunRows; ++i) {
        scales[i] = std::max(scales[i], std::abs(values[i]));
      }
    }
    // Added before truncation, to round to the nearest level. A zero residual gets the lowest
    // level.
    RunColumn offsets{};
    for (size_t i = 0; i < kRunRows; ++i) {
      offsets[i] = scales[i] > 0 ? middle + 0.5F : 0;
      scales[i] /= middle;
    }
    for (int round = 1;; ++round) {
      RunColumn inverses{};
      for (size_t i = 0; i < kRunRows; ++i) inverses[i] = 1 / std::max(scales[i], 1e-37F);
      for (size_t j = 0; j < r_.size(); ++j) {
        for (size_t i = 0; i < kRunRows; ++i) {
          const float level = r_[j][i] * inverses[i] + offsets[i];
          const float above = level > 0 ? level : 0;
          const auto whole = static_cast<int>(above < 2 * middle ? above : 2 * middle);
          z_[j][i] = static_cast<float>(whole) - middle;
        }
      }
      if (round == kScaleRounds || model_.bits_ == 1) return;
      std::ranges::transform(Dots(r_, z_), Dots(z_, z_), scales.begin(), std::divides());
    }
  }

  void WritePlanes(size_t rows, char* out) const {
    const float middle = model_.middle_level();
    const size_t stride = model_.row_bytes();
    for (size_t byte = 0; byte < model_.plane_bytes(); ++byte) {
      std::array<std::array<uint8_t, kRunRows>, 8> levels{};
      for (size_t j = 0; j < 8; ++j) {
        for (size_t i = 0; i < kRunRows; ++i) {
          levels[j][i] = static_cast<uint8_t>(static_cast<int>(z_[8 * byte + j][i] + middle));
        }
      }
      for (size_t plane = 0; plane < model_.bits_; ++plane) {
        const auto bit = static_cast<uint8_t>(1 << (model_.bits_ - 1 - plane));
        std::array<uint8_t, kRunRows> packed{};
        for (size_t j = 0; j < 8; ++j) {
          const auto place = static_cast<uint8_t>(1 << j);
          for (size_t i = 0; i < kRunRows; ++i) packed[i] |= (levels[j][i] & bit) != 0 ? place : 0;
        }
        char* column = out + plane * model_.plane_bytes() + byte;
        for (size_t i = 0; i < rows; ++i) column[i * stride] = static_cast<char>(packed[i]);
      }
    }
  }

  // Writes the first `count` of these factors for each row: the distance's constant term, its
  // coefficient of <rotated query, z>, and the error bound.
  void WriteFactors(size_t rows, size_t count, char* out) const {
    const RunColumn rz = Dots(r_, z_);
    const RunColumn tz = Dots(t_, z_);
    const float weight = model_.dot_weight();
    const auto sign_norm = static_cast<float>(z_.size()) / 4;
    for (size_t i = 0; i < rows; ++i, out += model_.row_bytes()) {
      const float gain = rz[i] > 0 ? rr_[i] / rz[i] : 0;
      const float own = model_.metric == Metric::kInnerProduct ? -rt_[i] : weight / 2 * rr_[i];
      const std::array factors = {own + weight * gain * tz[i], 0 - weight * gain,
                                  weight * std::sqrt(std::abs(gain * gain * sign_norm - rr_[i]))};
      std::memcpy(out, factors.data(), count * sizeof(float));
    }
  }

  const RqModel& model_;
  std::vector<RunColumn> r_;
  std::vector<RunColumn> t_;
  std::vector<RunColumn> z_;
  std::vector<RunColumn> scratch_;
  RunColumn rr_{};
  RunColumn rt_{};
};

std::shared_ptr<const IvfModel> RqModel::Read(HeadReader& in) {
  const size_t dim = in.Dimension();
  const size_t padded = RoundUp(dim, kHadamardSize);
  ExpectField("the padded dimension", in.Field(), padded);
  const size_t lists = in.Lists();
  const Metric metric = in.MetricCode();
  ExpectField("the flag field", in.Field(), kRqFlags);
  const size_t bits = in.Field();
  if (bits < 1 || bits > 8) Fail(Errc::kCorrupt, "impossible header: {} bits", bits);
  in.RowCount();
  const auto seed = in.Field<uint64_t>();
  ExpectField("the number of rounds", in.Field(), HadamardRotation::kRounds);
  ExpectField("the length of a plane", in.Field(), padded / 8);
  ExpectField("the rotation type", in.Field(), kRotationType);
  ExpectField("the factor layout", in.Field(), kFactorLayout);
  return std::make_shared<RqModel>(CoarseModel{metric, dim, in.Floats(lists * dim)}, bits, seed);
}

std::string RqModel::Head(uint64_t rows) const {
  std::string head = PayloadSignature(type());
  PutAllLittle<uint32_t, uint32_t, uint32_t>(head, dim, hadamard_.size(), lists(), metric,
                                             kRqFlags);
  PutAllLittle<uint32_t>(head, bits_, rows, seed_, HadamardRotation::kRounds);
  PutAllLittle<uint32_t>(head, plane_bytes(), kRotationType, kFactorLayout);
  return head += AsBytes<float>(centroids);
}

void RqModel::Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const {
  RunEncoder encoder(*this);
  for (size_t first = 0; first < rows.rows; first += kRunRows) {
    encoder.Encode(rows.Slice(first, std::min(rows.rows, first + kRunRows)), lists.subspan(first),
                   out + first * row_bytes());
  }
}

void RqModel::Arrange(const char* encoded, size_t rows, char* out) const {
  std::string codes;
  std::string factors;
  for (size_t i = 0; i < rows; ++i, encoded += row_bytes()) {
    codes.append(encoded, code_bytes());
    factors.append(encoded + code_bytes(), encoded + row_bytes());
  }
  TransposeRuns<1>(codes.data(), rows, code_bytes(), out);
  TransposeRuns<sizeof(float)>(factors.data(), rows, Factors(bits_), out + codes.size());
}

void RqModel::ReadLevels(const char* codes, size_t rows, std::vector<RunColumn>& out) const {
  const float middle = middle_level();
  for (size_t byte = 0; byte < plane_bytes(); ++byte) {
    std::array<std::array<uint8_t, kRunRows>, 8> levels{};
    for (size_t plane = 0; plane < bits_; ++plane) {
      std::array<uint8_t, kRunRows> packed{};
      std::memcpy(packed.data(), codes + (plane * plane_bytes() + byte) * rows, rows);
      for (size_t j = 0; j < 8; ++j) {
        const auto place = static_cast<uint8_t>(1 << j);
        for (size_t i = 0; i < kRunRows; ++i) {
          levels[j][i] = 2 * levels[j][i] + ((packed[i] & place) != 0 ? 1 : 0);
        }
      }
    }
    for (size_t j = 0; j < 8; ++j) {
      for (size_t i = 0; i < kRunRows; ++i) {
        out[8 * byte + j][i] = static_cast<float>(levels[j][i]) - middle;
      }
    }
  }
}

// Rotates the rows back, so that queries need not be rotated. Apart from |query - centroid|^2,
// RaBitQ's estimate is linear in the query. It therefore equals the distance to one fixed point
// plus a constant, which become the row's values and bias.
DecodedRows RqModel::Decode(size_t list, const char* arranged, size_t rows) const {
  DecodedRows decoded{std::vector<float>(rows * dim), std::vector<float>(rows)};
  std::vector<RunColumn> run(hadamard_.size());
  std::vector<RunColumn> scratch(run);
  const float* center = centroid(list);
  for (size_t first = 0; first < rows; first += kRunRows) {
    const size_t run_rows = std::min(kRunRows, rows - first);
    ReadLevels(arranged + first * code_bytes(), run_rows, run);
    hadamard_.Undo(run, scratch);
    const char* factors =
        arranged + rows * code_bytes() +
        (first * Factors(bits_) + (Factors(bits_) - 2) * run_rows) * sizeof(float);
    for (size_t i = 0; i < run_rows; ++i) {
      float& bias = decoded.biases[first + i] = Load<float>(factors + i * sizeof(float));
      const float gain = -Load<float>(factors + (run_rows + i) * sizeof(float)) / dot_weight();
      float* __restrict row = &decoded.values[(first + i) * dim];
      for (size_t j = 0; j < dim; ++j) row[j] = gain * run[j][i];
      if (metric != Metric::kInnerProduct) {
        bias -= dot_weight() * (Dot(center, row, dim) + SquaredNorm(row, dim) / 2);
      }
      for (size_t j = 0; j < dim; ++j) row[j] += center[j];
    }
  }
  return decoded;
}

}  // namespace lakevec
