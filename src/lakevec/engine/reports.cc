#include "lakevec/engine/reports.h"

#include "lakevec/format/json.h"

namespace lakevec::engine {

std::string VerificationToJson(const Verification& verification) {
  return WriteReport({{"ok", verification.problems.empty()},
                      {"problems", verification.problems},
                      {"notes", verification.notes},
                      {"snapshots", verification.snapshots},
                      {"files", verification.files},
                      {"rows", verification.rows}});
}

}  // namespace lakevec::engine
