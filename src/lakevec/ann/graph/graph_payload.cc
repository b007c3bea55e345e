#include "lakevec/ann/graph/graph_payload.h"

#include <algorithm>

#include "lakevec/ann/graph/graph_layout.h"
#include "lakevec/base/error.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {

using namespace graph_layout;

bool GraphHeader::CanInterleave() const {
  return vector_bytes() + options.max_degree * sizeof(uint32_t) <= kPageBytes;
}

GraphPayload::GraphPayload(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {
  WithErrorContext(name(), [&] { ReadHead(); });
}

void GraphPayload::ReadHead() {
  const Blob bytes = source_->Read(0, kHeaderBytes);
  ByteReader in(bytes.bytes);
  const auto word = [&] { return in.Little<uint32_t>(); };
  if (ReadPayloadSignature(in) != IndexType::kDiskAnn) Fail(Errc::kCorrupt, "not a graph index");
  GraphOptions& options = header_.options;
  ExpectField("the header's length", word(), kHeaderBytes);
  const uint32_t flags = word();
  options.interleaved = flags == kInterleavedFlags;
  if (!options.interleaved) ExpectField("the flag field", flags, kCompactFlags);
  const size_t dim = header_.dim = word();
  header_.metric = MetricOfCode(word());
  const size_t nodes = header_.nodes = in.Little<uint64_t>();
  header_.entry = word();
  options.max_degree = word();
  options.build_width = word();
  options.alpha = in.Little<float>();
  options.seed = in.Little<uint64_t>();
  const size_t chunks = word();
  const size_t bits = word();
  if (dim > kMaxGraphDimension || chunks == 0 || chunks > dim || (bits != 4 && bits != 8) ||
      nodes > std::numeric_limits<uint32_t>::max() || header_.entry >= nodes ||
      options.max_degree > kMaxGraphDegree) {
    Fail(
        Errc::kCorrupt,
        "impossible header: {} dimensions in {} chunks of {} bits, entry {} of {} nodes, degree {}",
        dim, chunks, bits, header_.entry, nodes, options.max_degree);
  }
  ExpectField("the page size", word(), kPageBytes);
  ExpectField("the locator size", word(), kLocatorBytes);
  ExpectField("the locator encoding", word(), kLocatorEncoding);
  const uint32_t encoding = word();
  options.halves = encoding == kHalfVectors;
  if (!options.halves) ExpectField("the vector encoding", encoding, kFloatVectors);
  ExpectField("the length of a vector", word(), header_.vector_bytes());
  ExpectField("the number of sections", word(), kSections);
  const auto length = in.Little<uint64_t>();
  // Reading the last byte throws if the file is truncated.
  source_->Read(length - 1, 1);

  std::array<ByteRange, kSections> sections;
  for (ByteRange& section : sections) {
    section = {in.Little<uint64_t>(), std::min(in.Little<uint64_t>(), length)};
  }
  while (in.remaining() > 0) ExpectField("a reserved header byte", in.Little<uint8_t>(), 0);
  const std::array<uint64_t, kSections> sizes = {
      (9 + chunks + (dim << bits)) * sizeof(uint32_t),
      sections[kIds].size,
      nodes * CeilDiv(chunks * bits, 8),
      nodes * sizeof(uint32_t),
      CeilDiv(nodes, kLocatorBlock) * sizeof(uint64_t) + nodes * kLocatorBytes,
      RoundUp(sections[kPages].size, kPageBytes),
      options.interleaved ? 0 : nodes * header_.vector_bytes()};
  const auto offsets = Offsets(sizes);
  for (size_t i = 0; i < kSections; ++i) {
    ExpectField("a section's offset", sections[i].offset, offsets[i]);
    ExpectField("a section's length", sections[i].size, sizes[i]);
  }
  ExpectField("the file's length", length, offsets[kSections]);

  ReadCodebook(sections[kCodebook], chunks, bits);
  ids_ = sections[kIds];
  codes_ = source_->Read(offsets[kCodes], sizes[kCodes]);
  locators_ = source_->Read(offsets[kLocators], sizes[kLocators]);
  pages_ = sections[kPages];
  vectors_ = sections[kVectors];
}

void GraphPayload::ReadCodebook(ByteRange section, size_t chunks, size_t bits) {
  const Blob bytes = source_->Read(section.offset, section.size);
  ByteReader in(bytes.bytes);
  for (const uint32_t expected : CodebookPrefix(header_.dim, chunks, bits)) {
    ExpectField("a field of the codebook", in.Little<uint32_t>(), expected);
  }
  std::vector<uint32_t> borders(chunks + 1);
  for (uint32_t& border : borders) border = in.Little<uint32_t>();
  if (borders.front() != 0 || borders.back() != header_.dim ||
      std::ranges::adjacent_find(borders, std::greater_equal()) != borders.end()) {
    Fail(Errc::kCorrupt, "the codebook's chunks do not divide the dimensions");
  }
  quantizer_.emplace(std::move(borders), bits, ReadFiniteFloats(in, header_.dim << bits));
}

size_t GraphPayload::MemoryBytes() const {
  return quantizer_->MemoryBytes() + codes_.bytes.size() + locators_.bytes.size();
}

std::vector<int64_t> GraphPayload::ReadIds() const {
  const Blob bytes = source_->Read(ids_.offset, ids_.size);
  return WithErrorContext(name(), [&] {
    ByteReader in(bytes.bytes);
    const auto encoding = in.Little<uint32_t>();
    const size_t id_bits = std::min<size_t>(in.Little<uint32_t>(), 65);
    ExpectField("the ids' encoding", encoding, id_bits == 64 ? kRawIds : kPackedIds);
    ExpectField("the ids' width", id_bits, std::min<size_t>(id_bits, 64));
    ExpectField("the number of ids", in.Little<uint64_t>(), header_.nodes);
    const auto base = in.Little<uint64_t>();
    ExpectField("a reserved field of the ids", in.Little<uint64_t>(), 0);
    ExpectField("the ids' length", in.remaining(), CeilDiv(header_.nodes * id_bits, 8));

    std::vector<int64_t> ids(header_.nodes);
    __uint128_t buffer = 0;
    size_t buffered = 0;
    for (int64_t& id : ids) {
      for (; buffered < id_bits; buffered += 8)
        buffer |= __uint128_t{in.Little<uint8_t>()} << buffered;
      id = static_cast<int64_t>(base + (buffer & ((__uint128_t{1} << id_bits) - 1)));
      buffer >>= id_bits;
      buffered -= id_bits;
    }
    return ids;
  });
}

void GraphPayload::FailNode(uint32_t node) const {
  Fail(Errc::kCorrupt, "{}: the record of node {} is damaged", name(), node);
}

GraphPayload::Locator GraphPayload::Locate(uint32_t node) const {
  const char* bases = locators_.bytes.data();
  const char* distances = bases + CeilDiv(header_.nodes, kLocatorBlock) * sizeof(uint64_t);
  const char* degrees = distances + header_.nodes * sizeof(uint16_t);
  const auto degree = Load<uint16_t>(degrees + node * sizeof(uint16_t));
  const Locator locator{Load<uint64_t>(bases + node / kLocatorBlock * sizeof(uint64_t)) +
                            Load<uint16_t>(distances + node * sizeof(uint16_t)),
                        static_cast<size_t>(degree & ~kRawNeighbors), degree >= kRawNeighbors};
  if (locator.offset > pages_.size || locator.degree > header_.options.max_degree) FailNode(node);
  return locator;
}

std::span<uint32_t> GraphPayload::ReadNeighbors(uint32_t node, uint32_t* out) const {
  const Locator locator = Locate(node);
  const std::span neighbors(out, locator.degree);
  if (neighbors.empty()) return neighbors;
  // Varints are used only where they are shorter, so the raw size bounds the length of either form.
  const size_t length = std::min(neighbors.size_bytes(), kPageBytes - locator.offset % kPageBytes);
  const Blob record = source_->Read(pages_.offset + locator.offset, length);
  if (locator.raw) {
    std::memcpy(out, record.bytes.data(), length);
    if (length < neighbors.size_bytes() || std::ranges::max(neighbors) >= header_.nodes) {
      FailNode(node);
    }
    return neighbors;
  }
  // Decode the varints without branching on each byte, since their lengths cannot be predicted.
  uint64_t neighbor = 0;
  size_t count = 0;
  for (size_t at = 0, shift = 0; count < neighbors.size() && at < length; ++at) {
    const auto byte = static_cast<uint8_t>(record.bytes[at]);
    neighbor += uint64_t{byte & 0x7FU} << shift % 32;
    out[count] = static_cast<uint32_t>(neighbor);
    const size_t more = byte >> 7;
    count += 1 - more;
    shift = (shift + 7) * more;
  }
  if (count < neighbors.size() || neighbor >= header_.nodes) FailNode(node);
  return neighbors;
}

Blob GraphPayload::ReadVector(uint32_t node) const {
  const size_t bytes = header_.vector_bytes();
  if (!header_.options.interleaved) return source_->Read(vectors_.offset + node * bytes, bytes);
  const uint64_t behind = Locate(node).offset;
  if (behind < bytes) FailNode(node);
  return source_->Read(pages_.offset + behind - bytes, bytes);
}

void GraphPayload::DecodeVector(const Blob& stored, float* out) const {
  if (header_.options.halves) {
    BestKernels().widen_halves(stored.bytes.data(), header_.dim, out);
  } else {
    std::memcpy(out, stored.bytes.data(), stored.bytes.size());
  }
}

}  // namespace lakevec
