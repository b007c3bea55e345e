// What a snapshot of lakevec's records about the calls that made it, for the table's history. There
// are several if concurrent writes shared the commit. No other engine reads this.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/format/snapshot.h"

namespace lakevec {

// Format version 1 recorded nothing but a write's commit id, in this property.
inline constexpr const char* kCommitIdProperty = "lakevec.commit-id";

struct OperationRecord {
  std::string name;  // That of the Python method, such as "upsert".
  std::optional<std::string> commit_id;
  // The counts that the call reported. Only an upsert has the last three.
  std::optional<int64_t> rows;
  std::optional<int64_t> inserted;
  std::optional<int64_t> replaced;
  std::optional<int64_t> deleted;

  bool operator==(const OperationRecord&) const = default;
};

// The snapshot properties that record `operations`.
Properties EncodeOperations(std::span<const OperationRecord> operations);

// Never empty: the snapshot of another engine or of an earlier release gives one operation, which
// is named after its kind, as in "append". Throws kCorrupt if the record is damaged.
std::vector<OperationRecord> DecodeOperations(const Snapshot& snapshot);

}  // namespace lakevec
