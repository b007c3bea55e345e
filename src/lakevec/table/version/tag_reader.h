// Reads a table's tags. Upkeep needs all of them after most writes, so what was decoded is kept,
// and a tag is read again only if a listing shows that its file has changed.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "lakevec/format/snapshot.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

struct Tag {
  Snapshot snapshot;
  std::optional<TagLifetime> lifetime;  // Empty if it is kept for ever, or if this is unreadable.
  std::optional<Error> lifetime_error;  // It does not stop a tag from protecting its files.
};

using Tags = std::map<std::string, std::shared_ptr<const Tag>>;  // By name.

// Thread-safe.
class TagReader {
 public:
  // Throws if a tag cannot be read.
  Tags ReadAll(FileSystem& files, const std::string& folder);

 private:
  struct Known {
    FileStatus status;
    std::shared_ptr<const Tag> tag;
  };
  using KnownTags = std::map<std::string, Known>;  // By file name.

  Tags ReadListed(FileSystem& files, const std::string& folder);

  std::mutex mutex_;  // Guards the pointer.
  std::shared_ptr<const KnownTags> known_ = std::make_shared<KnownTags>();
};

}  // namespace lakevec
