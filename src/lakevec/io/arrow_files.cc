#include "lakevec/io/arrow_files.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

class BlobBuffer final : public arrow::Buffer {
 public:
  explicit BlobBuffer(Blob blob) : Buffer(blob.bytes), owner_(std::move(blob.owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(ByteSink& sink) : sink_(sink) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override try {
    sink_.Append({static_cast<const char*>(data), static_cast<size_t>(size)});
    position_ += size;
    return arrow::Status::OK();
  } catch (...) {
    return CurrentStatus();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }
  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }

 private:
  ByteSink& sink_;
  int64_t position_ = 0;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<arrow::Buffer> ToArrowBuffer(Blob blob) {
  return std::make_shared<BlobBuffer>(std::move(blob));
}

std::shared_ptr<arrow::io::RandomAccessFile> ToArrowFile(const ByteSource& source) {
  return std::make_shared<arrow::io::BufferReader>(ToArrowBuffer(source.ReadAll()));
}

std::shared_ptr<arrow::io::OutputStream> ToArrowStream(ByteSink& sink) {
  return std::make_shared<SinkStream>(sink);
}

}  // namespace lakevec
