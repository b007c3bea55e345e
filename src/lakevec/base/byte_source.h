// Interfaces for reading and writing immutable files, so that codecs and indexes need not know a
// file system. A ByteSource is thread-safe; a ByteSink is for one thread at a time.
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

  // Returns the whole file if it is in memory or mapped, and otherwise an empty Blob. Access to
  // these bytes bypasses the ReadMeter, so the caller must count its own reads.
  virtual Blob Map() const { return {}; }
  // Loads the file into its cache, if it has one, so that later reads are fast.
  virtual void Warm() const {}
  // Hints that a sequential pass has finished with `range`, so its mapped pages can be released.
  virtual void ReleasePages(ByteRange /*range*/) const {}

 private:
  // Reads a non-empty range inside the file. An implementation must report to the ReadMeter what it
  // reads from storage.
  virtual Blob ReadRange(uint64_t offset, uint64_t length) const = 0;

  std::string name_;
  uint64_t size_;
  bool remote_;
};

// A source over bytes that are in memory or mapped.
std::shared_ptr<ByteSource> MemorySource(std::string name, Blob contents);

// Spares a parser many small reads of a remote file. Reads `range` in one request, and replaces
// `source` with a wrapper that serves reads inside that range for as long as the caller keeps the
// returned Blob. Does nothing if `source` is local.
[[nodiscard]] Blob ReadAhead(std::shared_ptr<const ByteSource>& source, ByteRange range);

// A file being written. Destroying it before Finish leaves no file behind.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void Append(std::string_view bytes) = 0;
  // Completes the file and makes its contents durable.
  virtual void Finish() = 0;
  // Completes the file and makes it readable, perhaps before it is durable. Returns true if the
  // caller must still call Finish to make it durable.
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
