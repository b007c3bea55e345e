#include "lakevec/base/byte_source.h"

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
    return {contents_.bytes.substr(offset, length), contents_.owner};
  }

  Blob contents_;
};

}  // namespace

Blob Blob::Own(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

Blob ByteSource::Read(uint64_t offset, uint64_t length) const {
  if (offset > size_ || length > size_ - offset) {
    Fail(Errc::kCorrupt, "{}: expected {} bytes at offset {} but the file has {}", name_, length,
         offset, size_);
  }
  ReadMeter::Count(1, length);
  return ReadRange(offset, length);
}

std::shared_ptr<ByteSource> MemorySource(std::string name, Blob contents) {
  return std::make_shared<BlobSource>(std::move(name), std::move(contents));
}

}  // namespace lakevec
