// Turns a small run-time count into a template argument, so that a kernel can keep its sums in
// registers.
#pragma once

#include <cstddef>

namespace lakevec {
namespace {

// Calls body<count>(). `count` must be from 1 to kMost.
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
