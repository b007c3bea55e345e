#include "lakevec/io/md5.h"

#include <md5.h>
#include <sodium/utils.h>

#include <array>
#include <cstdint>

namespace lakevec {

std::string Md5InBase64(std::string_view bytes) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  std::array<uint8_t, MD5_DIGEST_LENGTH> digest{};
  MD5Final(digest.data(), &context);

  std::array<char, 25> text{};  // 16 bytes take 24 characters and a terminator.
  return sodium_bin2base64(text.data(), text.size(), digest.data(), digest.size(),
                           sodium_base64_VARIANT_ORIGINAL);
}

}  // namespace lakevec
