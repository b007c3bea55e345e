#include "lakevec/ann/ivf_payload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = 64;
constexpr size_t kExtentBytes = 16;
constexpr size_t kIdPrefixBytes = 12;  // The first id, and the length of the varints.
constexpr size_t kRunRows = 32;
constexpr uint32_t kFlatFlags = 1;
constexpr uint32_t kSqFlags = 3;
constexpr uint32_t kSqBits = 8;

struct Signature {
  std::string_view magic;
  std::string_view name;
};
// The first ones are in the order of IndexType.
constexpr std::array<Signature, 5> kSignatures = {{{"LFVI", "ivf-flat"},
                                                   {"QSVI", "ivf-sq"},
                                                   {"QPVI", "ivf-pq"},
                                                   {"QRVI", "ivf-rq"},
                                                   {"DANN", "diskann"}}};

IndexType TypeOfMagic(std::string_view magic) {
  const auto* known = std::ranges::find(kSignatures, magic, &Signature::magic);
  if (known == kSignatures.end()) Fail(Errc::kCorrupt, "not a vector index: unknown magic number");
  if (const auto type = FindIndexType(known->name)) return *type;
  Fail(Errc::kUnsupported, "lakevec cannot read {} indexes; use an exact search", known->name);
}

void Expect(std::string_view field, uint64_t found, uint64_t expected) {
  if (found != expected) Fail(Errc::kCorrupt, "{} is {}, expected {}", field, found, expected);
}

std::vector<float> ReadFloats(ByteReader& in, size_t count) {
  const std::string_view bytes = in.Bytes(count * sizeof(float));
  std::vector<float> values(count);
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  return values;
}

std::string IdVarints(std::span<const uint32_t> ids) {
  std::string varints;
  for (size_t i = 0; i < ids.size(); ++i) PutVarint(varints, i == 0 ? 0 : ids[i] - ids[i - 1]);
  return varints;
}

// The header's range, and each dimension's. Search uses neither, but readers check them.
void PutGlobalBounds(const IvfModel& model, std::string& head) {
  // Starting from +0 keeps -0 out, which readers would compare bit for bit.
  std::vector<float> low(model.dim);
  std::vector<float> high(model.dim);
  for (size_t i = 0; i < model.lows.size(); ++i) {
    low[i % model.dim] = std::min(low[i % model.dim], model.lows[i]);
    high[i % model.dim] = std::max(high[i % model.dim], model.highs[i]);
  }
  PutLittle(head, std::ranges::min(low));
  PutLittle(head, std::ranges::max(high));
  head.resize(kHeaderBytes);
  head += AsBytes<float>(low);
  head += AsBytes<float>(high);
}

}  // namespace

std::string_view IndexTypeName(IndexType type) {
  return kSignatures.at(static_cast<size_t>(type)).name;
}

std::optional<IndexType> FindIndexType(std::string_view name) {
  for (const IndexType type : {IndexType::kIvfFlat, IndexType::kIvfSq}) {
    if (name == IndexTypeName(type)) return type;
  }
  return std::nullopt;
}

void IvfModel::EncodeRow(size_t list, const float* vector, char* __restrict out) const {
  if (type == IndexType::kIvfFlat) {
    std::memcpy(out, vector, row_bytes());
    return;
  }
  const float* centroid = &centroids[list * dim];
  const float* low = &lows[list * dim];
  const float* high = &highs[list * dim];
  for (size_t j = 0; j < dim; ++j) {
    // The bounds hold every row, so nothing is clipped. The tiny term spares a branch for 0 / 0.
    const float range = high[j] - low[j] + std::numeric_limits<float>::min();
    const float level = (vector[j] - centroid[j] - low[j]) * 255 / range;
    out[j] = static_cast<char>(static_cast<int>(level + 0.5F));  // NOLINT(*-incorrect-roundings)
  }
}

void WriteIvfHead(const IvfModel& model, const Grouping& ids, ByteSink& sink) {
  std::string head(kSignatures.at(static_cast<size_t>(model.type)).magic);
  PutLittle(head, kVersion);
  PutLittle<uint32_t>(head, model.dim);
  PutLittle<uint32_t>(head, model.lists());
  PutLittle(head, model.metric);
  PutLittle<uint64_t>(head, ids.members().size());
  if (model.type == IndexType::kIvfFlat) {
    PutLittle(head, kFlatFlags);
    head.resize(kHeaderBytes);
  } else {
    PutLittle(head, kSqBits);
    PutLittle(head, kSqFlags);
    PutGlobalBounds(model, head);
    for (size_t at = 0; at < model.lows.size(); at += model.dim) {
      head += AsBytes(std::span(model.lows).subspan(at, model.dim));
      head += AsBytes(std::span(model.highs).subspan(at, model.dim));
    }
  }
  head += AsBytes<float>(model.centroids);

  uint64_t offset = head.size() + model.lists() * kExtentBytes;
  for (size_t list = 0; list < model.lists(); ++list) {
    const size_t id_bytes = IdVarints(ids[list]).size();
    PutLittle(head, offset);
    PutLittle<uint32_t>(head, ids[list].size());
    PutLittle<uint32_t>(head, id_bytes);
    if (id_bytes > 0) offset += kIdPrefixBytes + id_bytes + ids[list].size() * model.row_bytes();
  }
  sink.Append(head);
}

void WriteIvfList(const IvfModel& model, std::span<const uint32_t> ids, std::string_view rows,
                  ByteSink& sink) {
  if (ids.empty()) return;
  const std::string varints = IdVarints(ids);
  std::string id_block;
  PutLittle<int64_t>(id_block, ids.front());
  PutLittle<uint32_t>(id_block, varints.size());
  id_block += varints;
  if (model.type == IndexType::kIvfFlat) {
    sink.Append(id_block);
    sink.Append(rows);
    return;
  }
  const size_t dim = model.dim;
  std::string codes(rows.size(), '\0');
  for (size_t first = 0; first < ids.size(); first += kRunRows) {
    const size_t width = std::min(kRunRows, ids.size() - first);
    const char* in = &rows[first * dim];
    char* out = &codes[first * dim];
    for (size_t i = 0; i < width; ++i) {
      for (size_t j = 0; j < dim; ++j) out[j * width + i] = in[i * dim + j];
    }
  }
  sink.Append(codes);
  sink.Append(id_block);
}

IvfPayload::IvfPayload(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {
  Naming(name(), [&] { ReadHead(); });
}

void IvfPayload::ReadHead() {
  const Blob header_bytes = source_->Read(0, kHeaderBytes);
  ByteReader header(header_bytes.bytes);
  model_.type = TypeOfMagic(header.Bytes(4));
  if (const auto version = header.Little<uint32_t>(); version != kVersion) {
    Fail(Errc::kUnsupported, "index format version {} is not supported", version);
  }
  const size_t dim = model_.dim = header.Little<uint32_t>();
  const size_t lists = header.Little<uint32_t>();
  model_.metric = header.Little<Metric>();
  rows_ = header.Little<uint64_t>();
  if (dim == 0 || dim > kMaxDimension || lists == 0 || model_.metric > Metric::kCosine) {
    Fail(Errc::kCorrupt, "impossible header: {} dimensions, {} lists, metric code {}", dim, lists,
         static_cast<uint32_t>(model_.metric));
  }
  const bool sq = model_.type == IndexType::kIvfSq;
  if (sq) Expect("the code width", header.Little<uint32_t>(), kSqBits);
  Expect("the flag field", header.Little<uint32_t>(), sq ? kSqFlags : kFlatFlags);
  if (sq) header.Bytes(2 * sizeof(float));
  while (header.remaining() > 0) Expect("a reserved header byte", header.Little<uint8_t>(), 0);

  const size_t model_rows = sq ? 2 + 3 * lists : lists;
  const Blob model_bytes =
      source_->Read(kHeaderBytes, model_rows * dim * sizeof(float) + lists * kExtentBytes);
  ByteReader in(model_bytes.bytes);
  if (sq) {
    in.Bytes(2 * dim * sizeof(float));
    for (size_t i = 0; i < 2 * lists; ++i) {
      const std::vector<float> bounds = ReadFloats(in, dim);
      std::vector<float>& side = i % 2 == 0 ? model_.lows : model_.highs;
      side.insert(side.end(), bounds.begin(), bounds.end());
    }
  }
  model_.centroids = ReadFloats(in, lists * dim);
  for (const std::vector<float>* values : {&model_.lows, &model_.highs, &model_.centroids}) {
    if (!std::ranges::all_of(*values, [](float value) { return std::isfinite(value); })) {
      Fail(Errc::kCorrupt, "the model holds a number that is not finite");
    }
  }

  uint64_t total = 0;
  for (size_t list = 0; list < lists; ++list) {
    const Extent extent{in.Little<uint64_t>(), in.Little<uint32_t>(), in.Little<uint32_t>()};
    const uint64_t bytes = kIdPrefixBytes + extent.id_bytes + extent.rows * model_.row_bytes();
    if (extent.rows > 0 &&
        (extent.offset > source_->size() || bytes > source_->size() - extent.offset)) {
      Fail(Errc::kCorrupt, "list {} lies outside the file", list);
    }
    total += extent.rows;
    extents_.push_back(extent);
  }
  Expect("the sum of the lists' sizes", total, rows_);
}

size_t IvfPayload::MemoryBytes() const {
  return (model_.centroids.size() + 2 * model_.lows.size()) * sizeof(float) +
         extents_.size() * sizeof(Extent);
}

std::vector<int64_t> IvfPayload::ReadIds(size_t list) const {
  const Extent& extent = extents_[list];
  std::vector<int64_t> ids(extent.rows);
  if (ids.empty()) return ids;
  const size_t skip = model_.type == IndexType::kIvfSq ? extent.rows * model_.row_bytes() : 0;
  const Blob block = source_->Read(extent.offset + skip, kIdPrefixBytes + extent.id_bytes);
  Naming(name(), [&] {
    ByteReader in(block.bytes);
    auto id = in.Little<uint64_t>();
    Expect("the length of a list's ids", in.Little<uint32_t>(), extent.id_bytes);
    for (int64_t& out : ids) out = static_cast<int64_t>(id += in.Varint());
    if (!std::ranges::is_sorted(ids)) Fail(Errc::kCorrupt, "list {} has ids out of order", list);
  });
  return ids;
}

std::vector<float> IvfPayload::ReadRows(size_t list) const {
  const Extent& extent = extents_[list];
  if (extent.rows == 0) return {};
  const size_t dim = model_.dim;
  const size_t skip = model_.type == IndexType::kIvfSq ? 0 : kIdPrefixBytes + extent.id_bytes;
  const Blob stored = source_->Read(extent.offset + skip, extent.rows * model_.row_bytes());
  ByteReader in(stored.bytes);
  if (model_.type == IndexType::kIvfFlat) return ReadFloats(in, extent.rows * dim);

  std::vector<float> bases(dim);
  std::vector<float> steps(dim);
  for (size_t j = 0, at = list * dim; j < dim; ++j, ++at) {
    bases[j] = model_.centroids[at] + model_.lows[at];
    steps[j] = (model_.highs[at] - model_.lows[at]) / 255;
  }
  std::vector<float> rows(extent.rows * dim);
  for (size_t first = 0; first < extent.rows; first += kRunRows) {
    const size_t width = std::min(kRunRows, extent.rows - first);
    const auto* codes = reinterpret_cast<const uint8_t*>(in.Bytes(width * dim).data());
    for (size_t i = 0; i < width; ++i) {
      float* __restrict row = &rows[(first + i) * dim];
      for (size_t j = 0; j < dim; ++j) {
        row[j] = bases[j] + static_cast<float>(codes[j * width + i]) * steps[j];
      }
    }
  }
  return rows;
}

}  // namespace lakevec
