#include "lakevec/base/byte_source.h"

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {
namespace {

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
