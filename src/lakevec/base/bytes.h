// Reading and writing packed bytes. Byte strings are std::string and std::string_view.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace lakevec {

static_assert(std::endian::native == std::endian::little, "lakevec needs a little-endian CPU");

constexpr size_t CeilDiv(size_t n, size_t divisor) { return (n + divisor - 1) / divisor; }
constexpr size_t RoundUp(size_t n, size_t multiple) { return CeilDiv(n, multiple) * multiple; }

// Reads a value from any address.
template <typename T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
T ByteSwap(T value) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

template <typename T>
std::string_view AsBytes(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <typename T>
void PutLittle(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// Appends each value. Explicit template arguments convert the leading values, and the rest keep
// their types: PutAllLittle<uint32_t>(out, a, b) writes `a` as four bytes and `b` as it is.
template <typename... Types>
void PutAllLittle(std::string& out, Types... values) {
  (PutLittle(out, values), ...);
}

template <typename T>
void PutBig(std::string& out, T value) {
  PutLittle(out, ByteSwap(value));
}

// Unsigned LEB128.
inline void PutVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

// A cursor over untrusted bytes. Reading past the end throws kCorrupt with the offset.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : bytes_(bytes) {}

  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }

  std::string_view Bytes(size_t count) {
    if (count > remaining()) FailShort(count);
    offset_ += count;
    return bytes_.substr(offset_ - count, count);
  }
  template <typename T>
  T Little() {
    return Load<T>(Bytes(sizeof(T)).data());
  }
  template <typename T>
  T Big() {
    return ByteSwap(Little<T>());
  }
  uint64_t Varint() {
    const bool is_one_byte = remaining() > 0 && static_cast<uint8_t>(bytes_[offset_]) < 0x80;
    return is_one_byte ? bytes_[offset_++] : LongVarint();
  }

 private:
  uint64_t LongVarint();
  [[noreturn]] void FailShort(size_t wanted) const;

  std::string_view bytes_;
  size_t offset_ = 0;
};

}  // namespace lakevec
