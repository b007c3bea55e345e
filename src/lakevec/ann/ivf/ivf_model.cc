#include "lakevec/ann/ivf/ivf_model.h"

#include "lakevec/ann/train/rotation.h"
#include "lakevec/base/error.h"

namespace lakevec {

Matrix CoarseModel::ToModelSpace(Matrix vectors, std::vector<float>& scratch) const {
  if (rotation.empty()) return vectors;
  scratch.resize(vectors.rows * dim);
  Rotate(rotation_matrix(), vectors, scratch.data());
  return {scratch.data(), vectors.rows, dim};
}

HeadReader::HeadReader(const ByteSource& source)
    : source_(source),
      bytes_(source.Read(0, IvfModel::kHeaderBytes)),
      header_(bytes_.bytes),
      type_(ReadPayloadSignature(header_)) {}

size_t HeadReader::Dimension() {
  const size_t dim = Field();
  if (dim == 0 || dim > kMaxDimension)
    Fail(Errc::kCorrupt, "impossible header: {} dimensions", dim);
  return dim;
}

size_t HeadReader::Lists() {
  const size_t lists = Field();
  if (lists == 0) Fail(Errc::kCorrupt, "impossible header: no lists");
  return lists;
}

Metric HeadReader::MetricCode() { return MetricOfCode(Field()); }

void HeadReader::EndHeader() {
  while (header_.remaining() > 0) ExpectField("a reserved header byte", Field<uint8_t>(), 0);
}

std::vector<float> HeadReader::Floats(size_t count) {
  const Blob section = source_.Read(offset_, count * sizeof(float));
  offset_ += section.bytes.size();
  ByteReader in(section.bytes);
  return ReadFiniteFloats(in, count);
}

}  // namespace lakevec
