#include "lakevec/ingest/text/spool.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "lakevec/base/context.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

constexpr size_t kPieceBytes = 4 << 20;

[[noreturn]] void FailSystem(std::string_view action) {
  Fail(Errc::kIo, "cannot {}: {}", action, std::generic_category().message(errno));
}

std::shared_ptr<void> Closing(int descriptor) {
  return {nullptr, [descriptor](void*) { close(descriptor); }};
}

}  // namespace

Spool::Spool() {
  const char* folder = std::getenv("TMPDIR");
  std::string name = fmt::format("{}/lakevec-XXXXXX", folder != nullptr ? folder : "/tmp");
  file_ = mkostemp(name.data(), O_CLOEXEC);
  if (file_ < 0) FailSystem("make a file under TMPDIR");
  closer_ = Closing(file_);
  unlink(name.c_str());
}

void Spool::Append(std::string_view bytes) const {
  CheckCancellation();
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailSystem("write a file under TMPDIR");
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

ByteSourcePtr Spool::Finish() const {
  const ByteSourcePtr file = LocalFileSystem()->Open(fmt::format("/proc/self/fd/{}", file_));
  return file->Map().bytes.empty() ? MemorySource("", file->ReadAll()) : file;
}

ByteSourcePtr SpoolPipe(const std::string& path) {
  const int pipe =
      path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (pipe < 0) FailSystem("open " + path);
  const auto closer = Closing(pipe);
  const Spool spool;
  for (std::string buffer(kPieceBytes, '\0');;) {
    CheckCancellation();
    if (pollfd waiting{pipe, POLLIN}; poll(&waiting, 1, 50) <= 0) continue;
    const ssize_t count = read(pipe, buffer.data(), buffer.size());
    if (count == 0) return spool.Finish();
    if (count < 0 && errno != EINTR && errno != EAGAIN) FailSystem("read " + path);
    spool.Append({buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
  }
}

ByteSourcePtr Decompressed(const ByteSourcePtr& source) {
  const Blob head = source->Read(0, std::min<uint64_t>(source->size(), 10));
  const bool bzip2 = head.bytes.starts_with("BZh") && head.bytes.ends_with("1AY&SY");
  const auto type = head.bytes.starts_with("\x1F\x8B")           ? arrow::Compression::GZIP
                    : head.bytes.starts_with("\x28\xB5\x2F\xFD") ? arrow::Compression::ZSTD
                    : bzip2                                      ? arrow::Compression::BZ2
                                                                 : arrow::Compression::UNCOMPRESSED;
  if (type == arrow::Compression::UNCOMPRESSED) return source;
  const auto codec = Unwrap(arrow::util::Codec::Create(type));
  const auto packed = ToArrowFile(source);
  const auto stream = Unwrap(arrow::io::CompressedInputStream::Make(codec.get(), packed));
  for (const Spool spool;;) {
    const auto piece =
        Unwrap(stream->Read(kPieceBytes), "cannot unpack the file", Errc::kInvalidArgument);
    if (piece->size() == 0) return spool.Finish();
    spool.Append(std::string_view(*piece));
    source->ReleasePages({0, static_cast<uint64_t>(Unwrap(packed->Tell()))});
  }
}

}  // namespace lakevec
