// The commit ids of a table's recent writes. Each of lakevec's snapshots carries them all in its
// properties: the newest few in place, and the rest as the names of sorted files. So they change
// atomically with the table, a look-up reads one snapshot, and no expiry can lose them.
//
// No other engine reads them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/snapshot.h"

namespace lakevec {

inline constexpr const char* kCommitIdFolder = "lakevec-commits";
inline constexpr const char* kCommitIdFilePrefix = "commit-ids-";

// An id's BLAKE2b hash of 128 bits, in hexadecimal.
using CommitIdHash = std::array<char, 32>;
CommitIdHash HashCommitId(std::string_view id);

// A file is an array of these, little-endian, by ascending hash.
struct LandedCommit {
  CommitIdHash hash;
  int64_t time_millis;
  int64_t rows;  // The count that the write reported.

  bool operator==(const LandedCommit&) const = default;
};

struct CommitIdFile {
  std::string name;
  int64_t commits = 0;
  int64_t newest_millis = 0;
  uint32_t checksum = 0;  // The CRC-32 of the file.

  bool operator==(const CommitIdFile&) const = default;
};

struct CommitIds {
  std::vector<CommitIdFile> files;  // Oldest first.
  std::vector<LandedCommit> recent;

  bool empty() const { return files.empty() && recent.empty(); }

  void Encode(Properties& properties) const;
  // Empty if the snapshot is another engine's, or of a release that had no such list. Throws
  // kCorrupt for any damage.
  static std::optional<CommitIds> Decode(const Snapshot& snapshot);

  bool operator==(const CommitIds&) const = default;
};

}  // namespace lakevec
