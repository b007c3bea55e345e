// A file name from a table's metadata becomes part of a path, so it must be checked: damaged or
// hostile metadata must not lead out of the table's folder.
#pragma once

#include <string>

#include "lakevec/base/error.h"

namespace lakevec {

// Throws `blame` if `name` is empty or "..", or holds a slash or a NUL.
inline void CheckFileName(const std::string& name, Errc blame = Errc::kCorrupt) {
  if (name.empty() || name == ".." || name.find_first_of("/\0", 0, 2) != std::string::npos) {
    Fail(blame, "'{}' is not a file name", name);
  }
}

}  // namespace lakevec
