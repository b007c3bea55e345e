// The interface through which all storage is reached. Apart from hint files (see Overwrite), files
// are immutable: they are created under a new name, read, and removed. Implementations are
// thread-safe.
//
// To add a storage back end:
// 1. Derive from FileSystem, and return your own ByteSource and ByteSink (base/byte_source.h) from
//    Open and Create. Commits are safe only if CreateIfAbsent is atomic across machines. Throw
//    kNotFound for a missing file and kIo for other failures, after any retries of your own.
// 2. Override Resolve, whose default accepts only local paths. If calls cross a network, also
//    override remote(), construct each ByteSource as remote, count its reads in ReadMeter, and let
//    OpenSized return it through ThroughDiskCache (disk_cache.h).
// 3. Teach location.cc the URI scheme, as it knows S3's: ResolveLocation refuses an unknown scheme,
//    and ResolveLocalPath must go on refusing yours.
// 4. Choose the back end in FileSystemFor (back_ends.cc), the one place that maps a location to a
//    FileSystem. It passes on the user's StorageOptions, which the back end must validate.
// 5. Describe those options in a table of OptionInfo, as S3 does in StorageOptionTable
//    (s3_settings.h), and add that table to the reference of options in engine/settings.cc.
//
// The build finds new source files by itself. A caller that passes its own FileSystem when it opens
// a table, as tests and the C API's storage callbacks do, needs only steps 1 and 2.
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
  // Differs between two files that had the same name, even if their times are equal.
  std::string etag;

  bool operator==(const FileStatus&) const = default;
};

// Thrown by storage that has no atomic create-if-absent. Writers there could overwrite each other's
// commits, so lakevec does not commit there.
class NoAtomicCreate : public Error {
 public:
  explicit NoAtomicCreate(const std::string& message) : Error(Errc::kUnsupported, message) {}
};

// Destroying it releases the lock.
class FolderLock {
 public:
  virtual ~FolderLock() = default;
  // Returns false if another holds it.
  virtual bool TryLock() = 0;
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Turns a location, given by a user or by a table's metadata, into the path that the other calls
  // take. Throws kUnsupported for a location on other storage.
  virtual std::string Resolve(std::string_view location, PathSource source) const {
    return ResolveLocalPath(location, source);
  }

  // Whether each call is a network round trip, so that callers overlap calls with ParallelIo.
  virtual bool remote() const { return false; }

  // Returns a view of this storage that holds `folder` open. Files that the view creates or removes
  // under that path go to the same folder even after it is renamed or replaced, so a writer cannot
  // damage a new table at the old path. Null if folders have no identity, as on S3.
  virtual std::shared_ptr<FileSystem> AnchoredAt(const std::string& /*folder*/) { return nullptr; }

  // An advisory lock that the processes of this machine share. Null if the folder can have none.
  virtual std::unique_ptr<FolderLock> OpenLock(const std::string& /*folder*/) { return nullptr; }

  // Empty if nothing is there. An object store need not report folders.
  virtual std::optional<FileStatus> Stat(const std::string& path) = 0;
  // The names, not the paths, of the files and folders directly in `folder`, sorted. Empty if there
  // is no such folder.
  virtual std::vector<std::string> List(const std::string& folder) = 0;
  // All files in `folder` and below it, by their paths relative to it. Compare a status only with
  // one from another listing, since it may lack the time.
  virtual std::map<std::string, FileStatus> ListTree(const std::string& folder);
  // Throws kNotFound if there is no such file.
  virtual std::shared_ptr<const ByteSource> Open(const std::string& path) = 0;
  // Opens a file whose name is never reused, so that its bytes may be cached, and whose `size` the
  // metadata gives. Throws kNotFound if it is missing and kCorrupt if it has another size, either
  // here or at the first read.
  virtual std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size);

  // Every call that writes makes any missing parent folders. A name made by Create or Copy is
  // durable once SyncFolder has been called on its folder, which may do nothing on an object store.
  // A sink that is destroyed before Finish should leave no file.
  virtual std::unique_ptr<ByteSink> Create(const std::string& path) = 0;
  virtual void Copy(const std::string& from, const std::string& to);
  virtual void SyncFolder(const std::string& folder) = 0;

  // Makes the whole file appear at once and durably, or returns false if the name is taken. A retry
  // can meet its own first attempt, so it may return true if the file has just these contents.
  // Throws NoAtomicCreate if the storage cannot do this.
  virtual bool CreateIfAbsent(const std::string& path, std::string_view contents) = 0;
  // Atomically creates or replaces a hint file, such as snapshot/LATEST. It need not be durable.
  virtual void Overwrite(const std::string& path, std::string_view contents) = 0;
  // Removes a file or an empty folder. Does nothing if `path` is absent or a folder with entries.
  virtual void Remove(const std::string& path) = 0;
};

// The most files that the process maps into memory, well below the 65,530 mappings that Linux
// allows. Further files are read with pread.
inline constexpr size_t kMaxMappings = 16384;

// The local disk. Files open for reading hold no descriptor; only files being written and anchored
// folders do.
std::shared_ptr<FileSystem> LocalFileSystem(size_t max_mappings = kMaxMappings);

using StorageOptions = std::map<std::string, std::string>;

// Chooses the back end: S3 for an S3 location, and otherwise the local disk, which ignores
// `options`.
std::shared_ptr<FileSystem> FileSystemFor(std::string_view location,
                                          const StorageOptions& options = {});

// Throws kCorrupt unless the size `found` is the size that the table's metadata `expected`.
void CheckFileSize(const std::string& path, uint64_t found, uint64_t expected);

// A unique path beside `path` for a draft: a file that is still being written. The name follows
// Paimon's pattern for temporary files, which every engine ignores.
std::string DraftName(const std::string& path);

std::string ParentOf(const std::string& path);

}  // namespace lakevec
