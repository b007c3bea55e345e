#include "lakevec/base/byte_source.h"

#include <algorithm>
#include <numeric>

#include "lakevec/base/context.h"
#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {
namespace {

// A gap this small arrives sooner than another reply, and a request this large fills a connection.
constexpr uint64_t kMaxGap = 32 << 10;
constexpr uint64_t kMaxMergedBytes = 4 << 20;

class BlobSource final : public ByteSource {
 public:
  BlobSource(std::string name, Blob contents)
      : ByteSource(std::move(name), contents.bytes.size()), contents_(std::move(contents)) {}

  Blob Map() const override { return contents_; }

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ReadMeter::Count(1, length);
    return {contents_.bytes.substr(offset, length), contents_.owner};
  }

  Blob contents_;
};

class WindowSource final : public ByteSource {
 public:
  WindowSource(const std::shared_ptr<const ByteSource>& file, uint64_t offset, const Blob& window)
      : ByteSource(file->name(), file->size(), file->remote()),
        file_(file),
        offset_(offset),
        bytes_(window.bytes),
        owner_(window.owner) {}

  void Warm() const override { file_->Warm(); }

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    const bool inside = offset >= offset_ && offset + length <= offset_ + bytes_.size();
    if (auto owner = inside ? owner_.lock() : nullptr) {
      return {bytes_.substr(offset - offset_, length), std::move(owner)};
    }
    return file_->Read(offset, length);
  }

  std::shared_ptr<const ByteSource> file_;
  uint64_t offset_;
  std::string_view bytes_;
  std::weak_ptr<const void> owner_;
};

}  // namespace

Blob Blob::Own(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

void ByteSource::CheckRange(ByteRange range) const {
  if (range.offset > size_ || range.size > size_ - range.offset) {
    Fail(Errc::kCorrupt, "{}: expected {} bytes at offset {} but the file has {}", name_,
         range.size, range.offset, size_);
  }
}

Blob ByteSource::Read(uint64_t offset, uint64_t length) const {
  CheckRange({offset, length});
  return length == 0 ? Blob() : ReadRange(offset, length);
}

std::vector<Blob> ByteSource::ReadMany(std::span<const ByteRange> ranges) const {
  struct Request {
    ByteRange range;
    std::vector<size_t> members;
  };
  std::vector<size_t> order(ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return ranges[i].offset; });
  std::vector<Request> requests;
  for (const size_t i : order) {
    CheckRange(ranges[i]);
    if (!remote_ || requests.empty() || ranges[i].offset > requests.back().range.end() + kMaxGap ||
        ranges[i].end() - requests.back().range.offset > kMaxMergedBytes) {
      requests.push_back({ranges[i]});
    }
    ByteRange& merged = requests.back().range;
    merged.size = std::max(merged.end(), ranges[i].end()) - merged.offset;
    requests.back().members.push_back(i);
  }

  std::vector<Blob> blobs(ranges.size());
  Overlap(remote_, requests.size(), [&](size_t r) {
    const auto& [range, members] = requests[r];
    const Blob all = Read(range.offset, range.size);
    for (const size_t i : members) {
      const auto own = all.bytes.substr(ranges[i].offset - range.offset, ranges[i].size);
      // A copy, so that one which stays in the cache does not hold the others' memory.
      blobs[i] = members.size() == 1 ? all : Blob::Own(std::string(own));
    }
  });
  return blobs;
}

Blob ReadAhead(std::shared_ptr<const ByteSource>& source, ByteRange range) {
  if (!source->remote()) return {};
  Blob window = source->Read(range.offset, std::min(range.size, source->size() - range.offset));
  source = std::make_shared<WindowSource>(source, range.offset, window);
  return window;
}

std::shared_ptr<ByteSource> MemorySource(std::string name, Blob contents) {
  return std::make_shared<BlobSource>(std::move(name), std::move(contents));
}

}  // namespace lakevec
