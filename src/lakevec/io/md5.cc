#include "lakevec/io/md5.h"

#include <sodium/utils.h>

#include <array>
#include <bit>
#include <cmath>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kMd5BlockBytes = 64;

using Md5State = std::array<uint32_t, 4>;

// Mixes the whole blocks of `bytes` into `state`, and returns the rest.
std::string_view MixMd5Blocks(std::string_view bytes, Md5State& state) {
  constexpr std::array kRotations = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  static const auto kSines = [] {
    std::array<uint32_t, 64> sines{};
    for (size_t i = 0; i < sines.size(); ++i) {
      sines[i] = static_cast<uint32_t>(std::abs(std::sin(static_cast<double>(i + 1))) * 0x1p32);
    }
    return sines;
  }();
  for (; bytes.size() >= kMd5BlockBytes; bytes.remove_prefix(kMd5BlockBytes)) {
    auto [a, b, c, d] = state;
#pragma GCC unroll 64  // Each step's choices below then become constants.
    for (size_t step = 0; step < 64; ++step) {
      const size_t round = step / 16;
      const std::array mixes = {d ^ (b & (c ^ d)), c ^ (d & (b ^ c)), b ^ c ^ d, c ^ (b | ~d)};
      const std::array words = {step, 5 * step + 1, 3 * step + 5, 7 * step};
      const auto word = Load<uint32_t>(&bytes[4 * (words[round] % 16)]);
      const uint32_t sum = a + kSines[step] + word + mixes[round];
      a = d;
      d = c;
      c = b;
      b += std::rotl(sum, kRotations[4 * round + step % 4]);
    }
    state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d};
  }
  return bytes;
}

}  // namespace

std::string Md5InBase64(std::string_view bytes) {
  Md5State state = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  // The last block ends with a set bit, zeros, and the length in bits.
  std::string tail(MixMd5Blocks(bytes, state));
  tail += '\x80';
  tail.resize(RoundUp(tail.size() + sizeof(uint64_t), kMd5BlockBytes) - sizeof(uint64_t));
  PutLittle<uint64_t>(tail, 8 * bytes.size());
  MixMd5Blocks(tail, state);

  std::array<char, 25> text{};  // 16 bytes take 24 characters and a terminator.
  return sodium_bin2base64(text.data(), text.size(),
                           reinterpret_cast<const unsigned char*>(state.data()), sizeof(state),
                           sodium_base64_VARIANT_ORIGINAL);
}

}  // namespace lakevec
