#include "lakevec/format/uuid.h"

#include <charconv>
#include <cstdint>

namespace lakevec {
namespace {

constexpr size_t kUuidTextLength = 36;

bool FollowsDash(size_t byte) { return byte == 4 || byte == 6 || byte == 8 || byte == 10; }

}  // namespace

std::string FormatUuid(std::string_view bytes) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string text;
  text.reserve(kUuidTextLength);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (FollowsDash(i)) text += '-';
    text += kHexDigits[byte >> 4];
    text += kHexDigits[byte & 15];
  }
  return text;
}

std::optional<std::string> ParseUuid(std::string_view text) {
  if (text.size() != kUuidTextLength) return std::nullopt;
  std::string bytes;
  for (const char* at = text.data(); bytes.size() < kUuidBytes; at += 2) {
    if (FollowsDash(bytes.size()) && *at++ != '-') return std::nullopt;
    uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace lakevec
