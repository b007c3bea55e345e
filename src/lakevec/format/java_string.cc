#include "lakevec/format/java_string.h"

#include <arrow/util/utf8.h>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

std::u16string ToUtf16(std::string_view text) {
  return Unwrap(arrow::util::UTF8StringToUTF16(text), "a name", Errc::kCorrupt);
}

std::string ToModifiedUtf8(std::u16string_view units) {
  std::string bytes;
  const auto put = [&](unsigned byte) { bytes += static_cast<char>(byte); };
  for (const unsigned unit : units) {
    if (unit > 0 && unit < 0x80) {
      put(unit);
      continue;
    }
    if (unit >= 0x800) put(0xE0 | unit >> 12);
    put(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3F) : 0xC0 | unit >> 6);
    put(0x80 | (unit & 0x3F));
  }
  return bytes;
}

}  // namespace

void PutJavaString(std::string& out, std::string_view text) {
  const std::string bytes = ToModifiedUtf8(ToUtf16(text));
  if (!std::in_range<uint16_t>(bytes.size())) {
    Fail(Errc::kCorrupt, "a name has {} bytes; the limit is 65,535", bytes.size());
  }
  PutBig<uint16_t>(out, bytes.size());
  out += bytes;
}

std::string ReadJavaString(ByteReader& in) {
  const std::string_view bytes = in.Bytes(in.Big<uint16_t>());
  std::u16string units;
  for (const char next : bytes) {
    const auto byte = static_cast<uint8_t>(next);
    const int ones = std::countl_one(byte);
    if (ones == 1 && !units.empty()) {
      units.back() = static_cast<char16_t>(units.back() << 6 | (byte & 0x3F));
    } else {
      units += static_cast<char16_t>(byte & 0x7F >> ones);
    }
  }
  // Each text has one encoding, so this finds every kind of malformed sequence.
  if (ToModifiedUtf8(units) != bytes) {
    Fail(Errc::kCorrupt, "a name is not in Java's modified UTF-8");
  }
  return Unwrap(arrow::util::UTF16StringToUTF8(units), "a name", Errc::kCorrupt);
}

bool JavaStringLess(std::string_view a, std::string_view b) { return ToUtf16(a) < ToUtf16(b); }

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

}  // namespace lakevec
