// Results as JSON, for front ends that cannot hand over a C++ struct. TableInfo and Explanation
// have a ToJson beside their definitions.
#pragma once

#include <string>

#include "lakevec/table/upkeep/verify.h"

namespace lakevec::engine {

// One object, with the members of `verification` and "ok", which is true if it has no problems.
std::string VerificationToJson(const Verification& verification);

}  // namespace lakevec::engine
