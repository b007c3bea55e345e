#include "lakevec/base/paged_source.h"

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"

namespace lakevec {
namespace {

constexpr uint64_t kPageBytes = 64 << 10;

class Paged final : public ByteSource {
 public:
  Paged(const std::shared_ptr<const ByteSource>& file, MemoryBudget& memory)
      : ByteSource(file->name(), file->size(), file->remote()),
        file_(file),
        memory_(memory),
        pages_(CeilDiv(size(), kPageBytes)) {}

  void Warm() const override {
    file_->Warm();
    for (size_t next = 0; next < pages_.size() && memory_.has_room();) {
      ReadBatch missing;
      for (; next < pages_.size() && missing.size() <= memory_.lookahead() / kPageBytes; ++next) {
        if (!pages_[next].is_loaded()) missing.Add(next, RangeOf(next));
      }
      missing.Run(CurrentOrDefault(), *file_, [&](size_t page, const Blob& bytes) {
        pages_[page].Get(memory_, [&] { return std::make_shared<Page>(Page{bytes}); });
      });
    }
  }

 private:
  struct Page {
    Blob blob;

    size_t MemoryBytes() const { return blob.bytes.size(); }
  };

  ByteRange RangeOf(size_t page) const {
    return {page * kPageBytes, std::min(kPageBytes, size() - page * kPageBytes)};
  }

  // The part of the range that lies in its first page.
  Blob ReadStart(uint64_t offset, uint64_t length) const {
    const ByteRange range = RangeOf(offset / kPageBytes);
    const auto page = pages_[offset / kPageBytes].Get(memory_, [&] {
      return std::make_shared<Page>(Page{file_->Read(range.offset, range.size)});
    });
    return {page->blob.bytes.substr(offset - range.offset, length), page};
  }

  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    if (length > kPageBytes) return file_->Read(offset, length);
    Blob start = ReadStart(offset, length);
    const size_t got = start.bytes.size();
    if (got == length) return start;
    return Blob::Own(std::string(start.bytes).append(ReadStart(offset + got, length - got).bytes));
  }

  std::shared_ptr<const ByteSource> file_;
  MemoryBudget& memory_;
  std::vector<Cached<Page>> pages_;
};

}  // namespace

std::shared_ptr<const ByteSource> PagedSource(const std::shared_ptr<const ByteSource>& file,
                                              MemoryBudget& memory) {
  return std::make_shared<Paged>(file, memory);
}

}  // namespace lakevec
