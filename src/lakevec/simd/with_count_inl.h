#pragma once

#include <cstddef>

namespace lakevec {
namespace {

// Calls body<count>() for a count from 1 to kMost, so that a kernel's sums can live in registers.
template <size_t kMost, typename Body>
inline void WithCount(size_t count, Body body) {
  if (count == kMost) {
    body.template operator()<kMost>();
  } else if constexpr (kMost > 1) {
    WithCount<kMost - 1>(count, body);
  }
}

}  // namespace
}  // namespace lakevec
