#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

// Smaller files are copied. A copy is outside the memory limit, so this is only one page.
constexpr size_t kMinMappedBytes = 4 << 10;
constexpr size_t kSmallFileBytes = 64 << 10;
constexpr size_t kWriteBufferBytes = 1 << 20;

// The ways in which file systems say that they have no hard links.
bool LacksLinks(int error) {
  return error == EPERM || error == EOPNOTSUPP || error == ENOSYS || error == EXDEV ||
         error == EMLINK || error == EINVAL || error == EACCES;
}

bool IsAbsence(int error) { return error == ENOENT || error == ENOTDIR; }

[[noreturn]] void FailSystem(std::string_view action, const std::string& path) {
  const int error = errno;
  Fail(error == ENOENT ? Errc::kNotFound : Errc::kIo, "cannot {} {}: {}", action, path,
       std::generic_category().message(error));
}

// A path as openat and the other *at calls take it: relative to a folder's descriptor.
struct AtPath {
  int folder = AT_FDCWD;
  const char* relative;
};

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : Descriptor({.relative = path.c_str()}, path, flags) {}
  Descriptor(AtPath place, const std::string& path, int flags)
      : fd_(openat(place.folder, place.relative, flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) FailSystem((flags & O_CREAT) != 0 ? "create" : "open", path);
  }
  ~Descriptor() { close(fd_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return fd_; }

 private:
  int fd_;
};

class PosixFolderLock final : public FolderLock {
 public:
  explicit PosixFolderLock(const std::string& folder)
      : descriptor_(folder, O_RDONLY | O_DIRECTORY) {}
  // Closing would not be enough while a forked child has a copy of the descriptor.
  ~PosixFolderLock() override { flock(descriptor_.get(), LOCK_UN); }

  // Where a mount has no locks, nobody holds one.
  bool TryLock() override {
    return flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }

 private:
  Descriptor descriptor_;
};

// The system calls that change folders. Paths under the anchor, if there is one, are resolved from
// a descriptor of that folder (see FileSystem::AnchoredAt). Methods that return a bool leave the
// reason for a failure in errno.
class FolderOperations {
 public:
  FolderOperations() = default;
  explicit FolderOperations(const std::string& anchor)
      : anchor_(anchor), descriptor_(std::make_shared<Descriptor>(anchor, O_PATH | O_DIRECTORY)) {}

  // The result points into `path`.
  AtPath Find(const std::string& path) const {
    if (descriptor_ && path == anchor_) return {descriptor_->get(), "."};
    const bool inside = descriptor_ && path.starts_with(anchor_) && path[anchor_.size()] == '/';
    if (!inside) return {.relative = path.c_str()};
    return {descriptor_->get(),
            path.c_str() + std::min(path.find_first_not_of('/', anchor_.size()), path.size())};
  }

  void Sync(const std::string& path) const {
    // Some network file systems cannot sync a folder, and say so with EINVAL.
    if (fsync(Descriptor(Find(path), path, O_RDONLY).get()) != 0 && errno != EINVAL) {
      FailSystem("sync", path);
    }
  }

  void MakeParents(const std::string& path) const {
    const std::string folder = ParentOf(path);
    const AtPath place = Find(folder);
    if (faccessat(place.folder, place.relative, F_OK, 0) == 0) return;
    MakeParents(folder);
    if (mkdirat(place.folder, place.relative, 0777) != 0 && errno != EEXIST) {
      FailSystem("create", folder);
    }
    Sync(ParentOf(folder));
  }

  // Retries if a parent folder vanishes: another process that fails to create a table removes the
  // empty folders that it made, perhaps just after MakeParents has seen them.
  Descriptor CreateFile(const std::string& path) const {
    constexpr int kAttempts = 5;
    for (int attempt = 1;; ++attempt) {
      try {
        MakeParents(path);
        return {Find(path), path, O_WRONLY | O_CREAT | O_EXCL};
      } catch (const Error& error) {
        if (error.code() != Errc::kNotFound || attempt == kAttempts) throw;
      }
    }
  }

  bool Link(const std::string& from, const std::string& to) const {
    const AtPath source = Find(from);
    const AtPath target = Find(to);
    return linkat(source.folder, source.relative, target.folder, target.relative, 0) == 0;
  }

  bool Rename(const std::string& from, const std::string& to, unsigned flags = 0) const {
    const AtPath source = Find(from);
    const AtPath target = Find(to);
    return renameat2(source.folder, source.relative, target.folder, target.relative, flags) == 0;
  }

  bool Touch(const std::string& path) const {
    const AtPath place = Find(path);
    return utimensat(place.folder, place.relative, nullptr, 0) == 0;
  }

  bool Remove(const std::string& path) const {
    const AtPath place = Find(path);
    return unlinkat(place.folder, place.relative, 0) == 0 ||
           (errno == EISDIR && unlinkat(place.folder, place.relative, AT_REMOVEDIR) == 0);
  }

 private:
  std::string anchor_;
  std::shared_ptr<const Descriptor> descriptor_;
};

// Limits the files that are sealed but not yet synced. Each keeps its descriptor open, because
// Linux is only sure to report a failed write-back to a descriptor that was open at the time.
constexpr int kMaxSealedFiles = 16;
std::atomic<int> sealed_files = 0;  // In the whole process.

class FileSink final : public ByteSink {
 public:
  FileSink(const FolderOperations& folders, const std::string& path)
      : folders_(folders), path_(path), file_(folders.CreateFile(path)) {}
  ~FileSink() override {
    if (!finished_) folders_.Remove(path_);
    if (sealed_) --sealed_files;
  }

  void Append(std::string_view bytes) override {
    if (buffer_.size() + bytes.size() > kWriteBufferBytes) Flush();
    if (bytes.size() > kWriteBufferBytes / 4) {
      Flush();
      Write(bytes);
    } else {
      buffer_ += bytes;
    }
  }

  void Finish() override {
    Sync();
    finished_ = true;
  }

  bool Seal() override {
    sealed_ = true;
    if (++sealed_files > kMaxSealedFiles) return ByteSink::Seal();
    Flush();
    buffer_.shrink_to_fit();
    Submit();
    return true;
  }

  void Flush() {
    Write(buffer_);
    buffer_.clear();
  }

  void Sync() {
    Flush();
    if (fdatasync(file_.get()) != 0) FailSystem("sync", path_);
  }

 private:
  void Write(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) FailSystem("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
      unsubmitted_ += std::max<ssize_t>(written, 0);
    }
    if (unsubmitted_ >= 8 * kWriteBufferBytes) Submit();
  }

  // Starts write-back without waiting, so that the final sync has less to do.
  void Submit() {
    sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unsubmitted_ = 0;
  }

  FolderOperations folders_;
  std::string path_;
  Descriptor file_;
  std::string buffer_;
  size_t unsubmitted_ = 0;
  bool sealed_ = false;
  bool finished_ = false;
};

Blob ReadToEnd(const Descriptor& file, const std::string& path, size_t expected) {
  std::string bytes(expected + 1, '\0');
  for (size_t size = 0;;) {
    if (size == bytes.size()) bytes.resize(2 * size);
    const ssize_t count = read(file.get(), &bytes[size], bytes.size() - size);
    if (count < 0 && errno != EINTR) FailSystem("read", path);
    if (count == 0) {
      bytes.resize(size);
      return Blob::Own(std::move(bytes));
    }
    size += std::max<ssize_t>(count, 0);
  }
}

class UnmappedFile final : public ByteSource {
 public:
  using ByteSource::ByteSource;

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ReadMeter::Count(1, length);
    const Descriptor file(name(), O_RDONLY);
    std::string bytes(length, '\0');
    for (size_t done = 0; done < length;) {
      const ssize_t count =
          pread(file.get(), &bytes[done], length - done, static_cast<off_t>(offset + done));
      if (count < 0 && errno != EINTR) FailSystem("read", name());
      if (count == 0) CheckFileSize(name(), offset + done, size());
      done += std::max<ssize_t>(count, 0);
    }
    return Blob::Own(std::move(bytes));
  }
};

std::atomic<size_t> mappings = 0;  // In the whole process.

class MappedFile final : public ByteSource {
 public:
  MappedFile(const std::string& path, void* address, size_t size)
      : ByteSource(path, size), mapping_(static_cast<char*>(address), [size](char* start) {
          munmap(start, size);
          --mappings;
        }) {
    ++mappings;
  }

  Blob Map() const override { return {{mapping_.get(), size()}, mapping_}; }

  void ReleasePages(ByteRange range) const override {
    const uint64_t begin = range.offset / getpagesize() * getpagesize();
    const uint64_t end = std::min(range.end(), size());
    if (begin < end) madvise(mapping_.get() + begin, end - begin, MADV_DONTNEED);
  }

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ReadMeter::Count(1, length);
    return {{mapping_.get() + offset, length}, mapping_};
  }

  std::shared_ptr<char> mapping_;
};

// Whether a rename with RENAME_NOREPLACE can stand in for a hard link beside `path`.
bool RenameRefusesToReplace(const FolderOperations& folders, const std::string& path) {
  // A trial proves nothing on FUSE: the kernel itself refuses to replace a file that it knows of,
  // but the server may ignore the flag, as older s3fs does, and replace another machine's file.
  const std::string folder = ParentOf(path);
  struct statfs mount{};
  if (fstatfs(Descriptor(folders.Find(folder), folder, O_PATH).get(), &mount) != 0) {
    FailSystem("examine", folder);
  }
  if (mount.f_type == FUSE_SUPER_MAGIC) return false;
  const std::string first = DraftName(path);
  const std::string second = DraftName(path);
  const FileSink first_file(folders, first);
  const FileSink second_file(folders, second);
  if (folders.Rename(first, second, RENAME_NOREPLACE) || errno != EEXIST) return false;
  // The kernel can return EEXIST before it asks the file system whether it supports the flag, so a
  // rename to a free name must be seen to succeed too.
  return folders.Remove(second) && folders.Rename(first, second, RENAME_NOREPLACE);
}

class PosixFileSystem final : public FileSystem {
 public:
  explicit PosixFileSystem(size_t max_mappings) : max_mappings_(max_mappings) {}

  std::shared_ptr<FileSystem> AnchoredAt(const std::string& folder) override {
    auto anchored = std::make_shared<PosixFileSystem>(*this);
    anchored->folders_ = FolderOperations(folder);
    return anchored;
  }

  std::unique_ptr<FolderLock> OpenLock(const std::string& folder) override try {
    return std::make_unique<PosixFolderLock>(folder);
  } catch (const Error&) {
    return nullptr;  // The table does not exist yet, or the write is about to fail for the same
                     // cause.
  }

  std::optional<FileStatus> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (IsAbsence(errno)) return std::nullopt;
      FailSystem("examine", path);
    }
    return FileStatus{static_cast<uint64_t>(status.st_size),
                      status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                      S_ISDIR(status.st_mode), std::to_string(status.st_ino)};
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && !IsAbsence(error.value())) {
      Fail(Errc::kIo, "cannot list {}: {}", folder, error.message());
    }
    std::ranges::sort(names);
    return names;
  }

  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    const Descriptor file(path, O_RDONLY | O_NONBLOCK);  // Opening a pipe would wait for ever.
    struct stat status{};
    if (fstat(file.get(), &status) != 0) FailSystem("examine", path);
    if (!S_ISREG(status.st_mode)) Fail(Errc::kIo, "cannot read {}: it is not a file", path);
    const auto size = static_cast<size_t>(status.st_size);
    if (size < kMinMappedBytes) return MemorySource(path, ReadToEnd(file, path, size));
    // Small files, of which there can be very many, leave half of the mappings to large ones.
    void* address = mappings < (size < kSmallFileBytes ? max_mappings_ / 2 : max_mappings_)
                        ? mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0)
                        : MAP_FAILED;
    if (address == MAP_FAILED) return std::make_shared<UnmappedFile>(path, size);
    return std::make_shared<MappedFile>(path, address, size);
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    return std::make_unique<FileSink>(folders_, path);
  }

  void Copy(const std::string& from, const std::string& to) override {
    // A hard link has the original's modification time, and clean-up takes an old unreferenced file
    // for an orphan, so the link is touched.
    folders_.MakeParents(to);
    if (folders_.Link(from, to) && folders_.Touch(to)) return;
    folders_.Remove(to);
    FileSystem::Copy(from, to);
  }

  void SyncFolder(const std::string& folder) override { folders_.Sync(folder); }

  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    const std::string draft = DraftName(path);
    FileSink sink(folders_, draft);  // Never finished, so the draft's name goes away.
    sink.Append(contents);
    sink.Sync();
    if (!folders_.Link(draft, path) && !(LacksLinks(errno) && RenameIfAbsent(draft, path))) {
      if (errno == EEXIST) return false;
      FailSystem("create", path);
    }
    folders_.Sync(ParentOf(path));
    return true;
  }

  void Overwrite(const std::string& path, std::string_view contents) override {
    const std::string draft = DraftName(path);
    FileSink sink(folders_, draft);
    sink.Append(contents);
    sink.Flush();
    if (!folders_.Rename(draft, path)) FailSystem("replace", path);
  }

  void Remove(const std::string& path) override {
    if (!folders_.Remove(path) && !IsAbsence(errno) && errno != ENOTEMPTY) {
      FailSystem("remove", path);
    }
  }

 private:
  // For a file system without hard links. Leaves the reason for a failure in errno.
  bool RenameIfAbsent(const std::string& draft, const std::string& path) {
    if (!*renames_safely_ && !RenameRefusesToReplace(folders_, path)) {
      throw NoAtomicCreate(fmt::format(
          "the file system of {} has neither hard links nor a rename that is sure not to replace a "
          "file, so writers could overwrite each other's commits; lakevec only reads there. For a "
          "mounted bucket, use its s3:// address",
          ParentOf(path)));
    }
    *renames_safely_ = true;
    return folders_.Rename(draft, path, RENAME_NOREPLACE);
  }

  size_t max_mappings_;
  FolderOperations folders_;
  // Set once RenameRefusesToReplace has passed. Anchored copies share it, so they do not probe
  // again.
  std::shared_ptr<std::atomic<bool>> renames_safely_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

std::shared_ptr<FileSystem> LocalFileSystem(size_t max_mappings) {
  return std::make_shared<PosixFileSystem>(max_mappings);
}

}  // namespace lakevec
