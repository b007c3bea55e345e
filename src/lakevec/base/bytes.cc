#include "lakevec/base/bytes.h"

#include "lakevec/base/error.h"

namespace lakevec {

uint64_t ByteReader::LongVarint() {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = Little<uint8_t>();
    if (shift == 63 && byte > 1) {
      Fail(Errc::kCorrupt, "a number at offset {} does not fit 64 bits", offset_);
    }
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

void ByteReader::FailShort(size_t wanted) const {
  Fail(Errc::kCorrupt, "expected {} bytes at offset {} but only {} remain", wanted, offset_,
       remaining());
}

}  // namespace lakevec
