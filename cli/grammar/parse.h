// Turns the program's arguments into a command to run.
#pragma once

#include <functional>

#include "invocation.h"

namespace lakevec::cli {

using Run = std::function<void(Invocation&)>;

// Fills `arguments`, and applies the flags that configure the process. Printing help or the version
// is a command too. Throws std::runtime_error for wrong usage.
Run ParseCommandLine(int argc, char** argv, Arguments& arguments);

}  // namespace lakevec::cli
