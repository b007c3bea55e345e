// Checks a table for damage. It changes nothing, and collects every problem instead of stopping at
// the first.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

struct Verification {
  std::vector<std::string> problems;  // Damage: a read may fail or be wrong.
  std::vector<std::string> notes;     // Harmless, but work for compact or expire.
  int64_t snapshots = 0;
  int64_t files = 0;
  int64_t rows = 0;
};

// Checks that every retained snapshot and tag has its files, and reads all of `version`'s data and
// payloads afresh, whatever is cached. It also looks for harm done by other engines' commits, and
// checks the side index in `side`, if that is given.
Verification Verify(Context& context, const Version& version, const SideFolder* side = nullptr);

}  // namespace lakevec
