// Keeps a write's input. A write that depends on stored rows starts again if it loses a race, but
// the caller's input can be read only once. What exceeds a share of the memory limit goes to a
// temporary file, and is mapped, so the input may have any size.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "lakevec/table/write/write.h"

namespace lakevec {

class HeldInput {
 public:
  HeldInput(Context& context, Table& table, const BatchSource& source);

  const std::vector<Columns>& batches() const { return batches_; }
  // The same, but it throws kConflict if the input was read for another table, or for other
  // columns.
  const std::vector<Columns>& BatchesFor(const Version& base) const;
  // Returns the mapped pages that have been read so far to the system.
  void ReleasePages() const;

 private:
  TableIdentity identity_;
  std::shared_ptr<const Definition> definition_;
  std::vector<Columns> batches_;
  std::deque<Reservation> memory_;
  std::shared_ptr<const ByteSource> spooled_;  // Null if all is in memory.
};

}  // namespace lakevec
