// The CRC-32 of zlib and of java.util.zip.CRC32, which Avro and deletion vectors use. It is not
// CRC-32C.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace lakevec {

// `so_far` is the checksum of the bytes before these.
inline uint32_t Crc32(std::string_view bytes, uint32_t so_far = 0) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace lakevec
