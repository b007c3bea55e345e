#include "lakevec/ann/core/index_rows.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/base/bytes.h"

namespace lakevec {

constexpr size_t kCalibrationQueries = 512;
constexpr size_t kRowGrain = 256;

IndexRows::IndexRows(Context& context, const VectorReader& reader, const BuildOptions& options)
    : context_(context),
      reader_(reader),
      metric_(options.metric),
      sample_ratio_(options.sample_ratio),
      usable_(reader.ordinals()) {
  const size_t dim = reader.dim();
  reader.Read(context, [&](uint32_t first, std::span<const RawVector> rows) {
    std::vector<char> usable(rows.size());
    context.ParallelRanges(rows.size(), kRowGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        usable[i] =
            static_cast<char>(rows[i] != nullptr && FindUnusableElement(rows[i], dim) == dim);
      }
    });
    for (size_t i = 0; i < rows.size(); ++i) {
      if (usable[i] != 0) usable_.Set(first + i);
    }
  });
  if (count() >= kMinRowsForModel) held_out_ = Draw(std::min(kCalibrationQueries, count() / 8));
}

// Distinct ordinals in a random order, the same each time: a longer draw extends a shorter.
std::vector<uint32_t> IndexRows::Draw(size_t count) const {
  std::vector<uint32_t> ordinals;
  ordinals.reserve(usable_.count());
  usable_.ForEach([&](size_t ordinal) { ordinals.push_back(ordinal); });
  std::mt19937_64 random(ordinals.size());
  for (size_t i = 0; i < count; ++i) {
    std::swap(ordinals[i], ordinals[i + random() % (ordinals.size() - i)]);
  }
  return {ordinals.begin(), ordinals.begin() + static_cast<ptrdiff_t>(count)};
}

IndexRows::Sample IndexRows::DrawSample(size_t wanted, size_t needed) const {
  const size_t row_bytes = dim() * sizeof(float);
  const auto allowed = static_cast<size_t>(std::ceil(static_cast<double>(count()) * sample_ratio_));
  const size_t affordable = context_.memory().ShareFor(share::kTrainingSample) / row_bytes;
  const size_t size = std::min(count() - held_out_.size(),
                               std::max(needed, std::min({wanted, allowed, affordable})));
  std::vector<uint32_t> ordinals = Draw(held_out_.size() + size);
  ordinals.erase(ordinals.begin(), ordinals.begin() + std::ssize(held_out_));
  return FetchSample(std::move(ordinals));
}

IndexRows::Sample IndexRows::FetchSample(std::vector<uint32_t> ordinals) const {
  const size_t size = ordinals.size() * dim();
  Sample sample{std::move(ordinals), {context_.memory(), size, "training"}, dim()};
  FetchInto(sample.ordinals, sample.values.data());
  return sample;
}

std::vector<float> IndexRows::Fetch(std::span<const uint32_t> ordinals) const {
  std::vector<float> vectors(ordinals.size() * dim());
  FetchInto(ordinals, vectors.data());
  return vectors;
}

void IndexRows::FetchInto(std::span<const uint32_t> ordinals, float* out) const {
  const size_t dim = reader_.dim();
  // The reader goes in order of ordinals, so group the wanted rows by ranges of kRowGrain ordinals.
  // Each batch then looks only at the groups that overlap it.
  const Grouping groups(ordinals.size(), CeilDiv(reader_.ordinals(), kRowGrain),
                        [&](size_t place) { return ordinals[place] / kRowGrain; });
  reader_.Read(context_, [&](uint32_t first, std::span<const RawVector> rows) {
    const size_t begin = groups.start(first / kRowGrain);
    const std::span<const uint32_t> near = groups.members().subspan(
        begin, groups.start(CeilDiv(first + rows.size(), kRowGrain)) - begin);
    context_.ParallelRanges(near.size(), kRowGrain, [&](size_t from, size_t to) {
      for (const uint32_t place : near.subspan(from, to - from)) {
        const uint32_t row = ordinals[place] - first;
        if (row < rows.size()) Copy(rows[row], out + place * dim);
      }
    });
  });
}

void IndexRows::Copy(RawVector row, float* out) const {
  std::memcpy(out, row, dim() * sizeof(float));
  if (metric_ == Metric::kCosine) Normalize(out, dim());
}

void IndexRows::ForEachBatch(const Wanted& wanted, const BatchVisit& visit) const {
  const size_t dim = reader_.dim();
  std::vector<uint32_t> ordinals;
  std::vector<float> vectors;
  reader_.Read(context_, [&](uint32_t first, std::span<const RawVector> rows) {
    ordinals.clear();
    for (uint32_t ordinal = first; ordinal < first + rows.size(); ++ordinal) {
      if (Has(ordinal) && (!wanted || wanted(ordinal))) ordinals.push_back(ordinal);
    }
    if (vectors.size() < ordinals.size() * dim) vectors.resize(ordinals.size() * dim);
    context_.ParallelRanges(ordinals.size(), kRowGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) Copy(rows[ordinals[i] - first], &vectors[i * dim]);
    });
    visit(ordinals, {vectors.data(), ordinals.size(), dim});
  });
}

}  // namespace lakevec
