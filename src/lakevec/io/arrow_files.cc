#include "lakevec/io/arrow_files.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/properties.h>

#include <algorithm>
#include <utility>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

class BlobBuffer final : public arrow::Buffer {
 public:
  explicit BlobBuffer(Blob blob) : Buffer(blob.bytes), owner_(std::move(blob.owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

class SourceFile final : public arrow::io::RandomAccessFile {
 public:
  explicit SourceFile(std::shared_ptr<const ByteSource> source)
      : source_(std::move(source)), size_(static_cast<int64_t>(source_->size())) {}

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override try {
    if (length < 0 || position_ < 0 || position_ > size_) {
      return arrow::Status::IOError("cannot read ", length, " bytes at offset ", position_);
    }
    length = std::min(length, size_ - position_);
    return ToArrowBuffer(source_->Read(std::exchange(position_, position_ + length), length));
  } catch (...) {
    return CurrentStatus();
  }

  arrow::Result<int64_t> Read(int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto buffer, Read(length));
    std::copy_n(buffer->data(), buffer->size(), static_cast<uint8_t*>(out));
    return buffer->size();
  }

  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  bool supports_zero_copy() const override { return true; }
  bool closed() const override { return false; }
  arrow::Status Close() override { return arrow::Status::OK(); }

 private:
  std::shared_ptr<const ByteSource> source_;
  int64_t size_;
  // Needs no lock here: Arrow's ReadAt holds its own while it seeks and reads.
  int64_t position_ = 0;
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

std::shared_ptr<arrow::io::RandomAccessFile> ToArrowFile(std::shared_ptr<const ByteSource> source) {
  return std::make_shared<SourceFile>(std::move(source));
}

std::shared_ptr<arrow::io::OutputStream> ToArrowStream(ByteSink& sink) {
  return std::make_shared<SinkStream>(sink);
}

parquet::ReaderProperties CheckingPages() {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  return properties;
}

}  // namespace lakevec
