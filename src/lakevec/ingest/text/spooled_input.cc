#include "lakevec/ingest/text/spooled_input.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "lakevec/base/context.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kPieceBytes = 4 << 20;

[[noreturn]] void FailSystem(std::string_view action) {
  Fail(Errc::kIo, "cannot {}: {}", action, std::generic_category().message(errno));
}

}  // namespace

ByteSourcePtr SpoolPipe(const std::string& path) {
  const int pipe =
      path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (pipe < 0) FailSystem("open " + path);
  const std::shared_ptr<void> closer(nullptr, [pipe](void*) { close(pipe); });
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
