#include "lakevec/io/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

// Spilled bytes share files of this size, since a process can have only so many mappings.
constexpr size_t kSpillFileBytes = 32 << 20;
constexpr size_t kSpillAlignment = 64;
constexpr uint64_t kLeastFreeDiskBytes = uint64_t{2} << 30;

[[noreturn]] void FailTemporary(std::string_view action) {
  Fail(Errc::kIo, "cannot {} a file under TMPDIR: {}", action,
       std::generic_category().message(errno));
}

const char* TemporaryFolderName() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr ? folder : "/tmp";
}

bool DiskHasRoomFor(size_t bytes) {
  struct statfs disk = {};
  return statfs(TemporaryFolderName(), &disk) == 0 && disk.f_type != TMPFS_MAGIC &&
         disk.f_bavail * static_cast<uint64_t>(disk.f_bsize) >= kLeastFreeDiskBytes + bytes;
}

// A mapping of a spool that is still growing. Only the bytes that were appended may be read.
class SpillMapping {
 public:
  SpillMapping(const Spool& spool, size_t size)
      : address_(mmap(nullptr, size, PROT_READ, MAP_SHARED, spool.descriptor(), 0)), size_(size) {
    if (address_ == MAP_FAILED) FailTemporary("map");
    total_bytes += size_;
  }
  ~SpillMapping() {
    munmap(address_, size_);
    total_bytes -= size_;
  }
  SpillMapping(const SpillMapping&) = delete;
  SpillMapping& operator=(const SpillMapping&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

  static inline std::atomic<uint64_t> total_bytes = 0;

 private:
  void* address_;
  size_t size_;
};

class Spiller {
 public:
  std::optional<Blob> TrySpill(std::initializer_list<std::string_view> pieces) {
    size_t size = 0;
    for (const std::string_view piece : pieces) size += piece.size();
    const size_t padded = RoundUp(size, kSpillAlignment);
    const std::lock_guard lock(mutex_);
    // After a fork, both processes would append to the same file.
    const bool fits =
        mapping_ && process_ == getpid() && used_ + padded <= mapping_->bytes().size();
    try {
      if (!fits && !StartFile(padded)) return std::nullopt;
      for (const std::string_view piece : pieces) spool_.value().Append(piece);
      spool_.value().Append(std::string(padded - size, '\0'));
    } catch (const Error& error) {
      mapping_ = nullptr;  // The file's length is no longer known.
      if (error.code() != Errc::kIo) throw;
      return std::nullopt;
    }
    return Blob{mapping_->bytes().substr(std::exchange(used_, used_ + padded), size), mapping_};
  }

 private:
  bool StartFile(size_t least_bytes) {
    mapping_ = nullptr;
    spool_.reset();
    const size_t size = std::max(least_bytes, kSpillFileBytes);
    if (!MaySpill(size)) return false;
    mapping_ = std::make_shared<const SpillMapping>(spool_.emplace(), size);
    process_ = getpid();
    used_ = 0;
    return true;
  }

  std::mutex mutex_;  // Guards all below, which describe the file that is being filled.
  std::optional<Spool> spool_;
  std::shared_ptr<const SpillMapping> mapping_;
  pid_t process_ = 0;
  size_t used_ = 0;
};

}  // namespace

Spool::Spool() {
  std::string name = fmt::format("{}/lakevec-XXXXXX", TemporaryFolderName());
  file_ = mkostemp(name.data(), O_CLOEXEC);
  if (file_ < 0) FailTemporary("make");
  closer_ = {nullptr, [file = file_](void*) { close(file); }};
  unlink(name.c_str());
}

void Spool::Append(std::string_view bytes) const {
  CheckCancellation();
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailTemporary("write");
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

ByteSourcePtr Spool::Finish() const {
  const ByteSourcePtr file = LocalFileSystem()->Open(fmt::format("/proc/self/fd/{}", file_));
  return file->Map().bytes.empty() ? MemorySource("", file->ReadAll()) : file;
}

Blob Spool::Read(ByteRange range) const {
  CheckCancellation();
  std::string bytes(range.size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pread(file_, &bytes[done], bytes.size() - done, static_cast<off_t>(range.offset + done));
    if (count < 0 && errno != EINTR) FailTemporary("read");
    if (count == 0) Fail(Errc::kIo, "a file under TMPDIR is shorter than what was written to it");
    done += std::max<ssize_t>(count, 0);
  }
  return Blob::Own(std::move(bytes));
}

bool MaySpill(uint64_t bytes) {
  return SpillMapping::total_bytes + bytes <= GetDiskCache().size && DiskHasRoomFor(bytes);
}

std::optional<Blob> TrySpill(std::initializer_list<std::string_view> pieces) {
  static auto* const spiller = new Spiller;
  return spiller->TrySpill(pieces);
}

}  // namespace lakevec
