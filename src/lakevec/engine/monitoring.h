// What a monitoring system asks of the process.
#pragma once

#include <string>

#include "lakevec/base/context.h"

namespace lakevec::engine {

// One JSON object of numbers. Most count what all tables of the process have done since it started.
// "cached_bytes" and "memory_limit" are the present values of `runtime`.
std::string CountersToJson(const Runtime& runtime = Runtime::Default());

}  // namespace lakevec::engine
