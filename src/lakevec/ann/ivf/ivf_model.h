// The model of an IVF payload: its centroids, and the codec for its rows. Each of the four IVF
// types is one subclass of IvfModel, which knows its header fields, its model sections and the
// bytes of a row. ivf_payload.h describes the frame around them. Models are immutable and
// thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/byte_source.h"

namespace lakevec {

// The vectors that a list's codes stand for, row-major. A row's estimated distance from a query is
// the distance to its `values`, plus its bias.
struct DecodedRows {
  std::vector<float> values;
  std::vector<float> biases;  // Empty if all are zero.
};

// The coarse quantizer, which decides which list a vector belongs to.
struct CoarseModel {
  Metric metric = Metric::kL2;
  size_t dim = 0;
  std::vector<float> centroids;
  // The OPQ matrix, or empty. If it is present, the centroids and all rows that are encoded or
  // decoded are in the rotated space: see ToModelSpace.
  std::vector<float> rotation;

  size_t lists() const { return centroids.size() / dim; }
  Matrix centroid_matrix() const { return {centroids.data(), lists(), dim}; }
  const float* centroid(size_t list) const { return &centroids[list * dim]; }
  Matrix rotation_matrix() const { return {rotation.data(), dim, dim}; }

  // Returns `vectors` rotated into `scratch`, or unchanged if the model has no rotation.
  Matrix ToModelSpace(Matrix vectors, std::vector<float>& scratch) const;
};

// A subclass also has a static Read(HeadReader&), which parses what Head writes.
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

  // Encodes row i, which belongs to list lists[i], as row_bytes() bytes at out + i * row_bytes().
  virtual void Encode(Matrix rows, std::span<const uint32_t> lists, char* out) const = 0;
  // Reorders one list's encoded rows into the file's layout, which has the same size.
  virtual void Arrange(const char* encoded, size_t rows, char* out) const = 0;
  // Decodes a whole list from the file's layout.
  virtual DecodedRows Decode(size_t list, const char* arranged, size_t rows) const = 0;
};

// Reads a payload's header, field by field, and then its model sections. Throws kCorrupt.
class HeadReader {
 public:
  explicit HeadReader(const ByteSource& source);

  IndexType type() const { return type_; }
  uint64_t rows() const { return rows_; }
  uint64_t offset() const { return offset_; }  // The end of the sections read so far.

  template <typename T = uint32_t>
  T Field() {
    return header_.Little<T>();
  }
  size_t Dimension();
  size_t Lists();
  Metric MetricCode();
  void RowCount() { rows_ = Field<uint64_t>(); }
  // Checks that the rest of the header is zero.
  void EndHeader();

  // Reads the next model section, of `count` finite floats.
  std::vector<float> Floats(size_t count);

 private:
  const ByteSource& source_;
  Blob bytes_;
  ByteReader header_;
  IndexType type_;
  uint64_t rows_ = 0;
  uint64_t offset_ = IvfModel::kHeaderBytes;
};

}  // namespace lakevec
