// libFuzzer's entry. LAKEVEC_FUZZ_TARGET names the parser.
#include <cstdint>
#include <cstdlib>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("LAKEVEC_FUZZ_TARGET");
  lakevec::fuzz::Feed(kTarget != nullptr ? kTarget : "",
                      {reinterpret_cast<const char*>(data), size});
  return 0;
}
