#include "lakevec/io/checked_file.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/io/checksum.h"

namespace lakevec {
namespace {

class CheckedSource final : public ByteSource {
 public:
  CheckedSource(const std::shared_ptr<const ByteSource>& file, FileSeal seal)
      : ByteSource(file->name(), seal.bytes, file->remote()),
        file_(file),
        seal_(seal),
        is_verified_(CeilDiv(seal.bytes, kCheckedBlockBytes)) {}

  void Warm() const override { file_->Warm(); }

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    const size_t first = offset / kCheckedBlockBytes;
    const size_t end = CeilDiv(offset + length, kCheckedBlockBytes);
    const auto verified = [](const std::atomic<bool>& flag) { return flag.load(); };
    if (std::ranges::all_of(std::span(is_verified_).subspan(first, end - first), verified)) {
      return file_->Read(offset, length);
    }
    const uint64_t begin = first * kCheckedBlockBytes;
    Blob blocks;
    std::string_view checksums;
    ParallelIo(remote() && !has_checksums_,
               {[&] { checksums = Checksums(); },
                [&] {
                  blocks = file_->Read(
                      begin, std::min<uint64_t>(end * kCheckedBlockBytes, size()) - begin);
                }});
    for (size_t block = first; block < end; ++block) {
      const auto bytes =
          blocks.bytes.substr((block - first) * kCheckedBlockBytes, kCheckedBlockBytes);
      if (Crc32(bytes) != Load<uint32_t>(&checksums[block * sizeof(uint32_t)])) {
        Fail(Errc::kCorrupt, "{}: the block at byte {} has a wrong checksum", name(),
             block * kCheckedBlockBytes);
      }
      is_verified_[block] = true;
    }
    return {blocks.bytes.substr(offset - begin, length), blocks.owner};
  }

  // They are read together with the first blocks, which saves a round trip.
  std::string_view Checksums() const {
    const std::lock_guard lock(mutex_);
    if (has_checksums_) return checksums_.bytes;
    checksums_ = file_->Read(size(), seal_.file_bytes() - size());
    if (Crc32(checksums_.bytes) != seal_.checksum) {
      Fail(Errc::kCorrupt, "{}: its checksums are damaged", name());
    }
    has_checksums_ = true;
    return checksums_.bytes;
  }

  std::shared_ptr<const ByteSource> file_;
  FileSeal seal_;
  mutable std::mutex mutex_;  // Guards `checksums_` until it has been read.
  mutable Blob checksums_;
  mutable std::atomic<bool> has_checksums_ = false;
  mutable std::vector<std::atomic<bool>> is_verified_;  // By block.
};

}  // namespace

uint64_t FileSeal::file_bytes() const {
  return bytes + CeilDiv(bytes, kCheckedBlockBytes) * sizeof(uint32_t);
}

void CheckedSink::Append(std::string_view bytes) {
  file_->Append(bytes);
  while (!bytes.empty()) {
    const std::string_view some = bytes.substr(0, kCheckedBlockBytes - bytes_ % kCheckedBlockBytes);
    block_checksum_ = Crc32(some, block_checksum_);
    bytes.remove_prefix(some.size());
    bytes_ += some.size();
    if (bytes_ % kCheckedBlockBytes == 0) EndBlock();
  }
}

void CheckedSink::EndBlock() { PutLittle(checksums_, std::exchange(block_checksum_, 0)); }

void CheckedSink::Finish() {
  if (bytes_ % kCheckedBlockBytes != 0) EndBlock();
  file_->Append(checksums_);
  file_->Finish();
}

FileSeal CheckedSink::seal() const { return {bytes_, Crc32(checksums_)}; }

std::shared_ptr<const ByteSource> OpenChecked(FileSystem& files, const std::string& path,
                                              FileSeal seal) {
  return std::make_shared<CheckedSource>(files.OpenSized(path, seal.file_bytes()), seal);
}

}  // namespace lakevec
