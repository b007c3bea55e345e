#include "lakevec/format/binary_row.h"

#include <bit>
#include <cstdlib>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr size_t kCountBytes = 4;
constexpr size_t kSlotBytes = 8;
constexpr size_t kKindBits = 8;

size_t HeaderBytes(size_t fields) { return CeilDiv(fields + kKindBits, 64) * 8; }

// Values of these two kinds of type take space after the slots even when they are null.
bool IsWideDecimal(const DataType& type) {
  return type.kind == TypeKind::kDecimal && type.size > 18;
}
bool HasNanosOfMilli(const DataType& type) { return type.is_timestamp() && type.size > 3; }

int IntegerBits(TypeKind kind) {
  if (kind == TypeKind::kBoolean || kind == TypeKind::kTinyInt) return 8;
  if (kind == TypeKind::kSmallInt) return 16;
  return kind == TypeKind::kBigInt ? 64 : 32;
}

// Appends `bytes`, padded to `room` bytes, and returns their slot: the offset in the high half and
// `low_word` in the low half.
uint64_t AppendLong(std::string& row, std::string_view bytes, size_t room, uint32_t low_word) {
  const uint64_t offset = row.size() - kCountBytes;
  row += bytes;
  row.append(room - bytes.size(), '\0');
  return offset << 32 | low_word;
}

uint64_t EncodeWideDecimal(Int128 value, std::string& row) {
  std::string bytes;
  PutBig(bytes, value);
  size_t length = 1;  // Of the shortest two's complement.
  while (length < bytes.size() && value >> (8 * length - 1) != value >> 127) ++length;
  return AppendLong(row, bytes.substr(bytes.size() - length), sizeof(Int128), length);
}

uint64_t EncodeSlot(const DataType& type, const Datum& value, std::string& row) {
  if (IsNull(value)) {
    if (IsWideDecimal(type)) return AppendLong(row, {}, sizeof(Int128), 0);
    return HasNanosOfMilli(type) ? AppendLong(row, {}, sizeof(int64_t), 0) : 0;
  }
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return static_cast<uint64_t>(*integer) & ~uint64_t{0} >> (64 - IntegerBits(type.kind));
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return type.kind == TypeKind::kFloat ? std::bit_cast<uint32_t>(static_cast<float>(*real))
                                         : std::bit_cast<uint64_t>(*real);
  }
  if (const auto* bytes = std::get_if<std::string_view>(&value)) {
    if (bytes->size() >= kSlotBytes) {
      return AppendLong(row, *bytes, RoundUp(bytes->size(), kSlotBytes), bytes->size());
    }
    uint64_t slot = (kInlineMark | bytes->size()) << 56;
    std::ranges::copy(*bytes, reinterpret_cast<char*>(&slot));
    return slot;
  }
  const Int128 wide = std::get<Int128>(value);
  if (IsWideDecimal(type)) return EncodeWideDecimal(wide, row);
  if (type.kind == TypeKind::kDecimal) return static_cast<uint64_t>(wide);
  const auto millis = static_cast<int64_t>(FloorDiv(wide, kNanosPerMilli));
  if (!HasNanosOfMilli(type)) return millis;
  return AppendLong(row, AsBytes<int64_t>({&millis, 1}), sizeof(millis),
                    static_cast<uint32_t>(wide - Int128{millis} * kNanosPerMilli));
}

Datum DecodeSlot(const DataType& type, std::string_view body, size_t at) {
  const auto slot = Load<uint64_t>(&body[at]);
  const auto low_word = static_cast<uint32_t>(slot);
  const auto pointed = [&](size_t length) {
    ByteReader in(body);
    in.Bytes(slot >> 32);
    return in.Bytes(length);
  };
  if (type.is_text() || type.is_bytes()) {
    return (slot >> 56 & kInlineMark) != 0 ? body.substr(at, slot >> 56 & 7) : pointed(low_word);
  }
  if (IsWideDecimal(type)) {
    const std::string_view bytes = pointed(low_word);
    if (bytes.empty() || bytes.size() > sizeof(Int128)) {
      Fail(Errc::kCorrupt, "a decimal has {} bytes", bytes.size());
    }
    const char sign = (bytes[0] & 0x80) != 0 ? '\xFF' : '\0';
    return ByteReader(std::string(sizeof(Int128) - bytes.size(), sign).append(bytes)).Big<Int128>();
  }
  if (HasNanosOfMilli(type)) {
    return Int128{Load<int64_t>(pointed(sizeof(int64_t)).data())} * kNanosPerMilli + low_word;
  }
  const auto integer = static_cast<int64_t>(slot);
  if (type.is_timestamp()) return Int128{integer} * kNanosPerMilli;
  if (type.kind == TypeKind::kDecimal) return Int128{integer};
  if (type.kind == TypeKind::kFloat) return double{std::bit_cast<float>(low_word)};
  if (type.kind == TypeKind::kDouble) return std::bit_cast<double>(slot);
  const int spare_bits = 64 - IntegerBits(type.kind);
  return static_cast<int64_t>(slot << spare_bits) >> spare_bits;
}

// MurmurHash3, x86 32-bit, of whole words.
uint32_t Murmur3(std::string_view words, uint32_t hash) {
  for (size_t at = 0; at < words.size(); at += sizeof(uint32_t)) {
    hash ^= std::rotl(Load<uint32_t>(&words[at]) * 0xCC9E2D51U, 15) * 0x1B873593U;
    hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
  }
  hash ^= words.size();
  hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
  return hash ^ hash >> 16;
}

}  // namespace

void EncodeRow(std::span<const DataType> types, std::span<const Datum> values, std::string& out) {
  const size_t slots = kCountBytes + HeaderBytes(types.size());
  out.clear();
  PutBig<uint32_t>(out, types.size());
  out.resize(slots + types.size() * kSlotBytes);
  for (size_t i = 0; i < types.size(); ++i) {
    if (IsNull(values[i])) {
      char& bits = out[kCountBytes + (i + kKindBits) / 8];
      bits = static_cast<char>(bits | 1 << i % 8);
    }
    const uint64_t slot = EncodeSlot(types[i], values[i], out);
    std::memcpy(&out[slots + i * kSlotBytes], &slot, kSlotBytes);
  }
}

std::string EncodeRow(std::span<const DataType> types, std::span<const Datum> values) {
  std::string row;
  EncodeRow(types, values, row);
  return row;
}

std::vector<Datum> DecodeRow(std::span<const DataType> types, std::string_view row) {
  ByteReader in(row);
  if (const auto count = in.Big<uint32_t>(); count != types.size()) {
    Fail(Errc::kCorrupt, "a row in a manifest has {} fields, expected {}", count, types.size());
  }
  const size_t slots = HeaderBytes(types.size());
  in.Bytes(slots + types.size() * kSlotBytes);
  const std::string_view body = row.substr(kCountBytes);
  std::vector<Datum> values(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const bool null = (body[(i + kKindBits) / 8] >> i % 8 & 1) != 0;
    if (!null && !types[i].is_nested()) {
      values[i] = DecodeSlot(types[i], body, slots + i * kSlotBytes);
    }
  }
  return values;
}

int32_t BucketOf(std::string_view row, int32_t buckets) {
  // The remainder of a signed hash, truncated as in Java: neither unsigned nor a floor modulo.
  return std::abs(static_cast<int32_t>(Murmur3(row.substr(kCountBytes), 42)) % buckets);
}

}  // namespace lakevec
