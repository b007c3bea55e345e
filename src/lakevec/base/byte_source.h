// Where immutable bytes come from and go to, for code that knows no file system.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// Bytes, and whatever keeps them alive.
struct Blob {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  static Blob Own(std::string bytes);
};

struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

// Random access to an immutable file. Thread-safe.
class ByteSource {
 public:
  ByteSource(std::string name, uint64_t size, bool remote = false)
      : name_(std::move(name)), size_(size), remote_(remote) {}
  virtual ~ByteSource() = default;

  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }
  // Whether a read is a round trip, so that it pays to ask for much at once.
  bool remote() const { return remote_; }

  // Both throw kCorrupt if the range is not inside the file.
  void CheckRange(ByteRange range) const;
  Blob Read(uint64_t offset, uint64_t length) const;
  Blob ReadAll() const { return Read(0, size_); }

  // The whole file if it can be addressed in place, and otherwise no bytes. Whoever touches it
  // counts the reads.
  virtual Blob Map() const { return {}; }
  // Copies the file into whatever cache lies before it.
  virtual void Warm() const {}
  // Says that a pass over the file is beyond `range`, so its mapped pages can leave the process.
  virtual void ReleasePages(ByteRange /*range*/) const {}

 private:
  // Tells the ReadMeter what it reads from storage.
  virtual Blob ReadRange(uint64_t offset, uint64_t length) const = 0;

  std::string name_;
  uint64_t size_;
  bool remote_;
};

// A source over bytes that are in memory or mapped.
std::shared_ptr<ByteSource> MemorySource(std::string name, Blob contents);

// Spares a parser its many small reads of a remote file. If `source` is one, this reads `range`,
// and replaces `source` with one that serves those bytes for as long as the result is kept.
[[nodiscard]] Blob ReadAhead(std::shared_ptr<const ByteSource>& source, ByteRange range);

// A file being written. Destroying it before Finish leaves no file behind.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void Append(std::string_view bytes) = 0;
  // Completes the file and makes its contents durable.
  virtual void Finish() = 0;
  // Completes the file, so that it can be read while the disk catches up. Returns true if Finish
  // must still follow.
  virtual bool Seal() {
    Finish();
    return false;
  }
};

// A sink that keeps its bytes in memory.
struct StringSink final : ByteSink {
  void Append(std::string_view more) override { bytes += more; }
  void Finish() override {}

  std::string bytes;
};

}  // namespace lakevec
