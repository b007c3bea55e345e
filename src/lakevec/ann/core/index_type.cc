#include "lakevec/ann/core/index_type.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr uint32_t kVersion = 1;

// In the order of IndexType.
constexpr std::array<std::string_view, 5> kNames = {"ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq",
                                                    "diskann"};
constexpr std::array<std::string_view, 5> kMagics = {"LFVI", "QSVI", "QPVI", "QRVI", "DANN"};

std::optional<IndexType> Find(std::span<const std::string_view> spellings, std::string_view text) {
  const auto found = std::ranges::find(spellings, text);
  if (found == spellings.end()) return std::nullopt;
  return static_cast<IndexType>(found - spellings.begin());
}

}  // namespace

std::string_view IndexTypeName(IndexType type) { return kNames.at(static_cast<size_t>(type)); }

std::vector<std::string> IndexTypeNames() { return {kNames.begin(), kNames.end()}; }

std::optional<IndexType> FindIndexType(std::string_view name) { return Find(kNames, name); }

std::string PayloadSignature(IndexType type) {
  std::string signature(kMagics.at(static_cast<size_t>(type)));
  PutLittle(signature, kVersion);
  return signature;
}

IndexType ReadPayloadSignature(ByteReader& in) {
  const std::optional<IndexType> type = Find(kMagics, in.Bytes(4));
  if (!type) Fail(Errc::kCorrupt, "not a vector index: unknown magic number");
  if (const auto version = in.Little<uint32_t>(); version != kVersion) {
    Fail(Errc::kUnsupported, "index format version {} is not supported", version);
  }
  return *type;
}

void ExpectField(std::string_view field, uint64_t found, uint64_t expected) {
  if (found != expected) Fail(Errc::kCorrupt, "{} is {}, expected {}", field, found, expected);
}

std::vector<float> ReadFiniteFloats(ByteReader& in, size_t count) {
  const std::string_view bytes = in.Bytes(count * sizeof(float));
  std::vector<float> values(count);
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  // The compiler vectorises count_if, but not a search that stops at the first match.
  if (std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) > 0) {
    Fail(Errc::kCorrupt, "the model holds a number that is not finite");
  }
  return values;
}

}  // namespace lakevec
