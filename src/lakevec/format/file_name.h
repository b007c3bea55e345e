#pragma once

#include <string>

#include "lakevec/base/error.h"

namespace lakevec {

// A name from a table's metadata goes into a path, so it must not lead out of its folder.
inline void CheckFileName(const std::string& name, Errc blame = Errc::kCorrupt) {
  if (name.empty() || name == ".." || name.find_first_of("/\0", 0, 2) != std::string::npos) {
    Fail(blame, "'{}' is not a file name", name);
  }
}

}  // namespace lakevec
