// All that an IVF payload holds apart from its lists. Each of the four types is one subclass, which
// knows its header, its model sections and the bytes of a row.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

// What codes stand for: a row's estimated distance is that to its values, plus its bias.
struct DecodedRows {
  std::vector<float> values;
  std::vector<float> biases;  // Empty if all are zero.
};

// Which list a vector belongs to.
struct CoarseModel {
  Metric metric = Metric::kL2;
  size_t dim = 0;
  std::vector<float> centroids;
  // Empty but for OPQ. Vectors are multiplied by it first: the centroids and all rows that are
  // encoded or decoded are in the rotated space.
  std::vector<float> rotation;

  size_t lists() const { return centroids.size() / dim; }
  Matrix centroid_matrix() const { return {centroids.data(), lists(), dim}; }
  const float* centroid(size_t list) const { return &centroids[list * dim]; }
  Matrix rotation_matrix() const { return {rotation.data(), dim, dim}; }

  // Returns `vectors` in the model's space, using `scratch` if that is another.
  Matrix ToModelSpace(Matrix vectors, std::vector<float>& scratch) const;
};

// Thread-safe.
class IvfModel : public CoarseModel {
 public:
  static constexpr size_t kHeaderBytes = 64;

  explicit IvfModel(CoarseModel coarse) : CoarseModel(std::move(coarse)) {}
  virtual ~IvfModel() = default;

  virtual IndexType type() const = 0;
  virtual size_t row_bytes() const = 0;
  virtual size_t MemoryBytes() const {
    return (centroids.size() + rotation.size()) * sizeof(float);
  }

  // The header and the model sections of a payload with this many rows.
  virtual std::string Head(uint64_t rows) const = 0;

  // Writes row_bytes() bytes for each row, which belongs to lists[i].
  virtual void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const = 0;
  // Puts one list's encoded rows in the order that the file has them in.
  virtual void Arrange(const char* encoded, size_t rows, char* out) const = 0;
  virtual DecodedRows Decode(size_t list, const char* arranged, size_t rows) const = 0;
};

// Reads a payload's header, field by field, and then its model sections. Throws kCorrupt.
class HeadReader {
 public:
  explicit HeadReader(const ByteSource& source);

  IndexType type() const { return type_; }
  uint64_t rows() const { return rows_; }
  uint64_t offset() const { return offset_; }  // Behind the sections read so far.

  template <typename T = uint32_t>
  T Field() {
    return header_.Little<T>();
  }
  size_t Dimension();
  size_t Lists();
  Metric MetricCode();
  void RowCount() { rows_ = Field<uint64_t>(); }
  void EndHeader();

  std::vector<float> Floats(size_t count);

 private:
  const ByteSource& source_;
  Blob bytes_;
  ByteReader header_;
  IndexType type_;
  uint64_t rows_ = 0;
  uint64_t offset_ = IvfModel::kHeaderBytes;
};

// Reads `count` floats of a model. Throws kCorrupt unless all are finite.
std::vector<float> ReadFiniteFloats(ByteReader& in, size_t count);

}  // namespace lakevec
