// The CRC-32 of zlib and of java.util.zip.CRC32, which Avro and deletion vectors use. It is not
// CRC-32C.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace lakevec {

inline uint32_t Crc32(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace lakevec
