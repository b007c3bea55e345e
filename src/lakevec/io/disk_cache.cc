#include "lakevec/io/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/io/checksum.h"
#include "lakevec/io/counters.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

constexpr uint64_t kBlockBytes = 128 << 10;
constexpr size_t kWarmedBlocks = 256;  // Warm fetches this many blocks at a time.
constexpr uint64_t kPageBytes = 4096;  // A file's space on disk is rounded up to this.
constexpr std::string_view kSuffix = ".lakevec-block";

class DiskCache {
 public:
  explicit DiskCache(DiskCacheSettings settings) : settings_(std::move(settings)) {}

  const DiskCacheSettings& settings() const { return settings_; }

  // Whether the block's file exists. Also sets the file's time, by which Sweep evicts.
  bool Has(const std::string& key) const {
    return utimensat(AT_FDCWD, PathOf(key).c_str(), nullptr, 0) == 0;
  }

  std::optional<Blob> Find(const std::string& key, size_t size) const try {
    if (!Has(key)) return std::nullopt;
    Blob block = files_->Open(PathOf(key))->ReadAll();
    ByteReader in(block.bytes);
    const auto checksum = in.Little<uint32_t>();
    if (in.Bytes(key.size()) != key) return std::nullopt;
    block.bytes = in.Bytes(size);
    return checksum == Crc32(block.bytes) ? std::optional(block) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }

  void Put(const std::string& key, std::string_view bytes) try {
    std::string contents;
    PutLittle(contents, Crc32(bytes));
    contents.append(key).append(bytes);
    if (contents.size() > spare()) return;
    const std::lock_guard lock(mutex_);
    const uint64_t cost = RoundUp(contents.size(), kPageBytes);
    if (cost > room_) Sweep();
    room_ -= std::min(room_, cost);
    files_->Overwrite(PathOf(key), contents);
  } catch (const Error&) {
    return;  // A block that cannot be stored, as on a full disk, is fetched again later.
  }

  void Open() {
    std::error_code error;
    // The blocks are the tables' contents, which other users may not be allowed to read.
    if (std::filesystem::create_directories(settings_.folder, error)) {
      chmod(settings_.folder.c_str(), S_IRWXU);
    }
    if (!error && access(settings_.folder.c_str(), W_OK) != 0)
      error.assign(errno, std::generic_category());
    if (error) Fail(Errc::kIo, "cannot cache in {}: {}", settings_.folder, error.message());
  }

 private:
  // The bytes that a sweep leaves free. This process writes no more than that before its next
  // sweep, so alone it never exceeds the cache's size.
  uint64_t spare() const { return settings_.size / 8; }

  std::string PathOf(const std::string& key) const {
    return fmt::format("{}/{:016x}{}", settings_.folder, std::hash<std::string>()(key), kSuffix);
  }

  void Sweep() {
    std::vector<std::pair<FileStatus, std::string>> blocks;
    for (const std::string& name : files_->List(settings_.folder)) {
      if (name.find(kSuffix) == name.npos) continue;  // Abandoned drafts match too.
      const std::string path = settings_.folder + "/" + name;
      if (const auto status = files_->Stat(path)) blocks.emplace_back(*status, path);
    }
    std::ranges::sort(blocks, std::greater(), [](const auto& b) { return b.first.modified_nanos; });
    uint64_t kept = 0;
    for (const auto& [status, path] : blocks) {
      kept += RoundUp(status.size, kPageBytes);
      if (kept > settings_.size - spare()) files_->Remove(path);
    }
    room_ = spare();
  }

  const DiskCacheSettings settings_;
  const std::shared_ptr<FileSystem> files_ = LocalFileSystem(/*max_mappings=*/0);
  std::mutex mutex_;   // Guards `room_`.
  uint64_t room_ = 0;  // Bytes that may be written before the next sweep.
};

struct ProcessDiskCache {
  std::mutex mutex;
  std::shared_ptr<DiskCache> cache = std::make_shared<DiskCache>(DiskCacheSettings());

  static ProcessDiskCache& Get() {
    static auto* const shared = new ProcessDiskCache;
    return *shared;
  }
};

std::shared_ptr<DiskCache> CurrentCache() {
  const std::lock_guard lock(ProcessDiskCache::Get().mutex);
  return ProcessDiskCache::Get().cache;
}

class CachedFile final : public ByteSource {
 public:
  CachedFile(const std::shared_ptr<const ByteSource>& file, const std::string& origin)
      : ByteSource(file->name(), file->size(), file->remote()),
        file_(file),
        identity_(fmt::format("{} {} {}", origin, name(), size())) {}

  void Warm() const override {
    const auto cache = CurrentCache();
    if (cache->settings().folder.empty() || warmed_) return;
    const size_t blocks = CeilDiv(size(), kBlockBytes);
    for (size_t next = 0; next < blocks;) {
      std::vector<ByteRange> missing;
      for (; next < blocks && missing.size() < kWarmedBlocks; ++next) {
        if (!cache->Has(KeyOf(RangeOf(next)))) missing.push_back(RangeOf(next));
      }
      Fetch(*cache, missing);
    }
    warmed_ = true;
  }

 private:
  ByteRange RangeOf(size_t block) const {
    return {block * kBlockBytes, std::min(kBlockBytes, size() - block * kBlockBytes)};
  }
  std::string KeyOf(ByteRange block) const {
    return fmt::format("{} {};", identity_, block.offset);
  }

  std::vector<Blob> Fetch(DiskCache& cache, std::span<const ByteRange> blocks) const {
    std::vector<Blob> blobs = ReadRanges(*file_, blocks);
    for (size_t i = 0; i < blocks.size(); ++i) cache.Put(KeyOf(blocks[i]), blobs[i].bytes);
    return blobs;
  }

  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    const auto cache = CurrentCache();
    if (cache->settings().folder.empty()) return file_->Read(offset, length);
    std::string bytes;
    const auto take = [&](ByteRange block, std::string_view contents) {
      const uint64_t begin = std::max(offset, block.offset);
      bytes.resize(length);
      std::ranges::copy(contents.substr(begin - block.offset, offset + length - begin),
                        &bytes[begin - offset]);
    };
    std::vector<ByteRange> missing;
    for (size_t block = offset / kBlockBytes; block * kBlockBytes < offset + length; ++block) {
      const ByteRange range = RangeOf(block);
      if (const std::optional<Blob> found = cache->Find(KeyOf(range), range.size)) {
        take(range, found->bytes);
        Counters::Add(Counter::kDiskCacheHits);
      } else {
        missing.push_back(range);
        Counters::Add(Counter::kDiskCacheMisses);
      }
    }
    const std::vector<Blob> fetched = Fetch(*cache, missing);
    for (size_t i = 0; i < missing.size(); ++i) take(missing[i], fetched[i].bytes);
    return Blob::Own(std::move(bytes));
  }

  std::shared_ptr<const ByteSource> file_;
  std::string identity_;
  mutable std::atomic<bool> warmed_ = false;
};

}  // namespace

void SetDiskCache(DiskCacheSettings settings) {
  const bool wanted = !settings.folder.empty();
  if (wanted) settings.folder = ResolveLocalPath(settings.folder);
  Require(settings.size >= 16 * kBlockBytes,
          "the cache size is {} bytes; it must be at least 2 MiB", settings.size);
  auto cache = std::make_shared<DiskCache>(std::move(settings));
  if (wanted) cache->Open();
  const std::lock_guard lock(ProcessDiskCache::Get().mutex);
  ProcessDiskCache::Get().cache = std::move(cache);
}

DiskCacheSettings GetDiskCache() { return CurrentCache()->settings(); }

std::shared_ptr<const ByteSource> ThroughDiskCache(const std::shared_ptr<const ByteSource>& file,
                                                   const std::string& origin) {
  return std::make_shared<CachedFile>(file, origin);
}

}  // namespace lakevec
