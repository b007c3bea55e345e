#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

constexpr size_t kMinMappedBytes = 64 << 10;  // Smaller files are cheaper to copy.
constexpr size_t kWriteBufferBytes = 1 << 20;

bool IsAbsence(int error) { return error == ENOENT || error == ENOTDIR; }

[[noreturn]] void FailSystem(std::string_view action, const std::string& path) {
  const int error = errno;
  Fail(error == ENOENT ? Errc::kNotFound : Errc::kIo, "cannot {} {}: {}", action, path,
       std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) FailSystem((flags & O_CREAT) != 0 ? "create" : "open", path);
  }
  ~Descriptor() { close(fd_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return fd_; }

 private:
  int fd_;
};

void SyncPath(const std::string& path) {
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (fsync(Descriptor(path, O_RDONLY).get()) != 0 && errno != EINVAL) FailSystem("sync", path);
}

const std::string& MakeParents(const std::string& path) {
  const std::string folder = ParentOf(path);
  if (access(folder.c_str(), F_OK) == 0) return path;
  if (mkdir(MakeParents(folder).c_str(), 0777) != 0 && errno != EEXIST) {
    FailSystem("create", folder);
  }
  SyncPath(ParentOf(folder));
  return path;
}

// A failed `create` removes the empty folders that it made, which a rival may be about to use.
Descriptor CreateFile(const std::string& path) {
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    try {
      return {MakeParents(path), O_WRONLY | O_CREAT | O_EXCL};
    } catch (const Error& error) {
      if (error.code() != Errc::kNotFound || attempt == kAttempts) throw;
    }
  }
}

// Each keeps its descriptor, through which alone a failure to write it back is sure to be told.
constexpr int kMaxSealedFiles = 16;
std::atomic<int> sealed_files = 0;  // In the whole process.

class FileSink final : public ByteSink {
 public:
  explicit FileSink(const std::string& path) : path_(path), file_(CreateFile(path)) {}
  ~FileSink() override {
    if (!finished_) unlink(path_.c_str());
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

  // Lets the disk work before the final sync.
  void Submit() {
    sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unsubmitted_ = 0;
  }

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

  void Pass(ByteRange range) const override {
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

class Local final : public FileSystem {
 public:
  explicit Local(size_t max_mappings) : max_mappings_(max_mappings) {}

  std::optional<FileStatus> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (IsAbsence(errno)) return std::nullopt;
      FailSystem("examine", path);
    }
    return FileStatus{static_cast<uint64_t>(status.st_size),
                      status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                      S_ISDIR(status.st_mode)};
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
    void* address = mappings < max_mappings_
                        ? mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0)
                        : MAP_FAILED;
    if (address == MAP_FAILED) return std::make_shared<UnmappedFile>(path, size);
    return std::make_shared<MappedFile>(path, address, size);
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    return std::make_unique<FileSink>(path);
  }

  void Copy(const std::string& from, const std::string& to) override {
    // A link shares its age with the original, and an old unreferenced file counts as an orphan.
    if (link(from.c_str(), MakeParents(to).c_str()) == 0 &&
        utimensat(AT_FDCWD, to.c_str(), nullptr, 0) == 0) {
      return;
    }
    unlink(to.c_str());
    FileSystem::Copy(from, to);
  }

  void SyncFolder(const std::string& folder) override { SyncPath(folder); }

  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    const std::string draft = DraftName(path);
    FileSink sink(draft);  // Never finished, so the draft's name goes away.
    sink.Append(contents);
    sink.Sync();
    // A plain rename would overwrite. Not every file system has links, nor the other call.
    if (link(draft.c_str(), path.c_str()) != 0 &&
        (errno == EEXIST ||
         renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) != 0)) {
      if (errno == EEXIST) return false;
      FailSystem("create", path);
    }
    SyncPath(ParentOf(path));
    return true;
  }

  void Overwrite(const std::string& path, std::string_view contents) override {
    const std::string draft = DraftName(path);
    FileSink sink(draft);
    sink.Append(contents);
    sink.Flush();
    if (rename(draft.c_str(), path.c_str()) != 0) FailSystem("replace", path);
  }

  void Remove(const std::string& path) override {
    if (remove(path.c_str()) != 0 && !IsAbsence(errno) && errno != ENOTEMPTY) {
      FailSystem("remove", path);
    }
  }

 private:
  size_t max_mappings_;
};

}  // namespace

std::shared_ptr<FileSystem> LocalFileSystem(size_t max_mappings) {
  return std::make_shared<Local>(max_mappings);
}

}  // namespace lakevec
