// Where immutable bytes come from and go to, for code that knows no file system.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace lakevec {

// Bytes, and whatever keeps them alive.
struct Blob {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  static Blob Own(std::string bytes);
};

// Random access to an immutable file. Thread-safe.
class ByteSource {
 public:
  ByteSource(std::string name, uint64_t size) : name_(std::move(name)), size_(size) {}
  virtual ~ByteSource() = default;

  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }

  // Throws kCorrupt if the range is not inside the file.
  Blob Read(uint64_t offset, uint64_t length) const;
  Blob ReadAll() const { return Read(0, size_); }
  // The whole file if it can be addressed in place, and otherwise no bytes. Whoever touches it
  // counts the reads.
  virtual Blob Map() const { return {}; }

 private:
  virtual Blob ReadRange(uint64_t offset, uint64_t length) const = 0;

  std::string name_;
  uint64_t size_;
};

// A source over bytes that are in memory or mapped.
std::shared_ptr<ByteSource> MemorySource(std::string name, Blob contents);

// A file being written. Destroying it before Finish leaves no file behind.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void Append(std::string_view bytes) = 0;
  // Completes the file and makes its contents durable.
  virtual void Finish() = 0;
};

// A sink that keeps its bytes in memory.
struct StringSink final : ByteSink {
  void Append(std::string_view more) override { bytes += more; }
  void Finish() override {}

  std::string bytes;
};

}  // namespace lakevec
