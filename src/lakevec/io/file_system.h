// All storage passes through this interface, so that tests can replace it. Files are immutable:
// they are created under a new name, read, and removed. Implementations are thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/base/error.h"
#include "lakevec/io/location.h"

namespace lakevec {

struct FileStatus {
  uint64_t size = 0;
  int64_t modified_nanos = 0;  // Since 1970.
  bool is_folder = false;
  std::string etag;  // Tells two files of one name apart, where their times are too coarse to.

  bool operator==(const FileStatus&) const = default;
};

// Storage that cannot create a file only if it is absent. Writers there could overwrite each
// other's commits, so none is attempted.
class NoAtomicCreate : public Error {
 public:
  explicit NoAtomicCreate(const std::string& message) : Error(Errc::kUnsupported, message) {}
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // A location that a user or a table's metadata gave, as the path that the other calls take.
  virtual std::string Resolve(std::string_view location, PathSource source) const {
    return ResolveLocalPath(location, source);
  }

  // Whether each call is a round trip: see ParallelIo.
  virtual bool remote() const { return false; }

  // The same storage, but whatever is created or removed under `folder` goes to the folder that is
  // there now, even after another takes its name. Null if folders have no identity, as on S3.
  virtual std::shared_ptr<FileSystem> AnchoredAt(const std::string& /*folder*/) { return nullptr; }

  // Empty if nothing is there.
  virtual std::optional<FileStatus> Stat(const std::string& path) = 0;
  // The names in a folder, sorted. Empty if there is no such folder.
  virtual std::vector<std::string> List(const std::string& folder) = 0;
  // Throws kNotFound if there is no such file.
  virtual std::shared_ptr<const ByteSource> Open(const std::string& path) = 0;
  // For a file whose name is never used again, and whose size the metadata gives. Another size
  // throws kCorrupt. Either failure may wait for the first read.
  virtual std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size);

  // Writing makes the folders on the way. A new name is durable once its folder is synced.
  virtual std::unique_ptr<ByteSink> Create(const std::string& path) = 0;
  virtual void Copy(const std::string& from, const std::string& to);
  virtual void SyncFolder(const std::string& folder) = 0;

  // Makes the whole file appear at once and durably, or returns false if the name is taken. It may
  // return true if the file there has just these contents. Throws NoAtomicCreate if the storage
  // cannot do this.
  virtual bool CreateIfAbsent(const std::string& path, std::string_view contents) = 0;
  // Replaces a hint file at once. It need not be durable.
  virtual void Overwrite(const std::string& path, std::string_view contents) = 0;
  // Removes a file or an empty folder. Does nothing if it is absent, or a folder in use.
  virtual void Remove(const std::string& path) = 0;
};

// Well below the 65,530 that Linux allows a process. Further files are read instead.
inline constexpr size_t kMaxMappings = 16384;

// It holds no descriptor between calls, but for the files that are being written.
std::shared_ptr<FileSystem> LocalFileSystem(size_t max_mappings = kMaxMappings);

using StorageOptions = std::map<std::string, std::string>;

// S3 for an S3 location, and otherwise the local one, which takes no options.
std::shared_ptr<FileSystem> FileSystemFor(std::string_view location,
                                          const StorageOptions& options = {});

// Throws kCorrupt unless they are equal.
void CheckFileSize(const std::string& path, uint64_t found, uint64_t expected);

// Paimon's own pattern for a file that is not ready, which every engine passes over.
std::string DraftName(const std::string& path);

std::string ParentOf(const std::string& path);

}  // namespace lakevec
