// The bytes of Paimon's ivf-flat and ivf-sq payloads, version 1. All is little-endian and packed:
//
//   header (64 bytes) | ivf-sq: bounds | centroids | list table | lists
//
// A list holds its ids, as ascending varint deltas, and its rows. ivf-flat stores the ids and then
// float32 rows. ivf-sq stores one byte for each dimension of row - centroid, transposed in runs of
// 32 rows, and then the ids.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lakevec/ann/grouping.h"
#include "lakevec/ann/metric.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

enum class IndexType { kIvfFlat, kIvfSq };

std::string_view IndexTypeName(IndexType type);
// Empty for a type that lakevec does not implement.
std::optional<IndexType> FindIndexType(std::string_view name);

// All that a payload holds apart from its lists.
struct IvfModel {
  IndexType type = IndexType::kIvfFlat;
  Metric metric = Metric::kL2;
  size_t dim = 0;
  std::vector<float> centroids;  // [list][dim]
  std::vector<float> lows;       // ivf-sq only: the bounds of row - centroid, [list][dim].
  std::vector<float> highs;

  size_t lists() const { return centroids.size() / dim; }
  Matrix centroid_matrix() const { return {centroids.data(), lists(), dim}; }
  size_t row_bytes() const { return dim * (type == IndexType::kIvfSq ? 1 : sizeof(float)); }

  // Writes the row_bytes() bytes that stand for `vector` in `list`.
  void EncodeRow(size_t list, const float* vector, char* out) const;
};

// Writes all that precedes the lists. `ids` groups the row ids by list.
void WriteIvfHead(const IvfModel& model, const Grouping& ids, ByteSink& sink);

// Writes the next list, given the result of EncodeRow for each of its ids.
void WriteIvfList(const IvfModel& model, std::span<const uint32_t> ids, std::string_view rows,
                  ByteSink& sink);

// An open payload. Lists are read when asked for. Thread-safe.
class IvfPayload {
 public:
  explicit IvfPayload(std::shared_ptr<const ByteSource> source);

  const std::string& name() const { return source_->name(); }
  const IvfModel& model() const { return model_; }
  uint64_t rows() const { return rows_; }
  size_t list_rows(size_t list) const { return extents_[list].rows; }
  size_t MemoryBytes() const;

  std::vector<int64_t> ReadIds(size_t list) const;
  // Row-major, in the order of the ids. ivf-sq gives what the codes decode to.
  std::vector<float> ReadRows(size_t list) const;

 private:
  struct Extent {
    uint64_t offset;
    uint32_t rows;
    uint32_t id_bytes;
  };

  void ReadHead();

  std::shared_ptr<const ByteSource> source_;
  IvfModel model_;
  uint64_t rows_ = 0;
  std::vector<Extent> extents_;
};

}  // namespace lakevec
