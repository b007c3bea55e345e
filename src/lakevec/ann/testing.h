// Helpers for the tests of this layer.
#pragma once

#include "lakevec/ann/index_builder.h"
#include "lakevec/ann/open_index.h"
#include "lakevec/base/testing.h"

namespace lakevec {

inline constexpr size_t kDim = 20;

// Overlapping clusters far from the origin, around the same centers for every seed.
inline std::vector<float> Clustered(size_t rows, uint32_t seed) {
  const std::vector<float> centers = Gaussian(40 * kDim, 0);
  std::vector<float> values = Gaussian(rows * kDim, seed);
  for (size_t i = 0; i < values.size(); ++i) values[i] += 3 + 1.5F * centers[i % centers.size()];
  return values;
}

inline std::vector<float> NormalizedFor(Metric metric, std::vector<float> values,
                                        size_t dim = kDim) {
  for (size_t at = 0; at < values.size() && metric == Metric::kCosine; at += dim) {
    Normalize(&values[at], dim);
  }
  return values;
}

class ArrayReader final : public VectorReader {
 public:
  explicit ArrayReader(std::vector<float> all, size_t dim = kDim)
      : values(std::move(all)), rows(values.size() / dim), dim_(dim) {
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = &values[i * dim];
  }
  size_t dim() const override { return dim_; }
  uint32_t ordinals() const override { return rows.size(); }
  void Read(Context& /*context*/, const Visit& visit) const override {
    for (size_t first = 0; first < rows.size(); first += 999) {
      visit(first, std::span(rows).subspan(first, std::min<size_t>(999, rows.size() - first)));
    }
  }

  std::vector<float> values;
  std::vector<RawVector> rows;

 private:
  size_t dim_;
};

inline std::shared_ptr<ByteSource> SourceOfBytes(const std::string& bytes) {
  return MemorySource("payload", Blob::Own(bytes));
}

struct Built {
  std::string bytes;
  std::shared_ptr<Index> index;
  Calibration calibration;

  const IvfIndex& ivf() const { return dynamic_cast<const IvfIndex&>(*index); }
};

inline Built Build(Context& context, const VectorReader& reader, const BuildOptions& options,
                   const Predecessor* predecessor = nullptr) {
  IndexBuilder builder(context, reader, options);
  StringSink sink;
  builder.Write(predecessor, sink);
  Built built{sink.bytes, OpenIndex(SourceOfBytes(sink.bytes), reader.ordinals())};
  built.calibration =
      Calibration::FromProperties(builder.Measure(*built.index).ToProperties(options.type));
  return built;
}

inline Built BuildUncalibrated(Context& context, const VectorReader& reader,
                               const BuildOptions& options) {
  StringSink sink;
  IndexBuilder(context, reader, options).Write(nullptr, sink);
  return {sink.bytes, OpenIndex(SourceOfBytes(sink.bytes), reader.ordinals())};
}

inline std::vector<std::vector<Candidate>> Sorted(Shortlists& shortlists, size_t queries) {
  std::vector<std::vector<Candidate>> all;
  for (size_t q = 0; q < queries; ++q) all.push_back(shortlists.Take(q));
  return all;
}

inline std::vector<std::vector<Candidate>> Search(Context& context, const Index& index,
                                                  Matrix queries, size_t count,
                                                  const IndexSearch& search) {
  Shortlists shortlists(queries.rows, count);
  index.Search(context, queries, search, shortlists);
  return Sorted(shortlists, queries.rows);
}

}  // namespace lakevec
