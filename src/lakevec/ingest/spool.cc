#include "lakevec/ingest/spool.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

using namespace std::string_view_literals;

constexpr size_t kPieceBytes = 4 << 20;

[[noreturn]] void FailSystem(std::string_view action) {
  Fail(Errc::kIo, "cannot {}: {}", action, std::generic_category().message(errno));
}

std::shared_ptr<void> Closing(int descriptor) {
  return {nullptr, [descriptor](void*) { close(descriptor); }};
}

// visit(piece, is_last) returns how much of the piece it has used. The rest comes again.
void ForEachPiece(const ByteSource& source,
                  const std::function<size_t(std::string_view, bool)>& visit) {
  for (uint64_t at = 0, used = 1; at < source.size() && used > 0; at += used) {
    CheckCancellation();
    const uint64_t size = std::min<uint64_t>(kPieceBytes, source.size() - at);
    used = visit(source.Read(at, size).bytes, at + size == source.size());
    source.ReleasePages({at, used});
  }
}

// Empty if its start does not tell. UTF-16 without a mark shows by the zeros of its first letters.
std::string WideEncoding(std::string_view head) {
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) return "UTF-16";
  if (head.size() < 4 || head[0] == head[1] || (head[0] == 0) != (head[2] == 0) ||
      (head[1] == 0) != (head[3] == 0))
    return "";
  return head[0] == 0 ? "UTF-16BE" : head[1] == 0 ? "UTF-16LE" : "";
}

bool IsUtf8(const ByteSource& source) {
  arrow::util::InitializeUTF8();
  bool valid = true;
  ForEachPiece(source, [&](std::string_view piece, bool last) {
    size_t end = piece.size();
    if (!last) {  // Its last character may be cut.
      for (--end; end > piece.size() - 4 && !StartsCharacter(piece[end]);) --end;
    }
    valid = arrow::util::ValidateUTF8(piece.substr(0, end));
    return valid ? end : 0;
  });
  return valid;
}

// Western text has its accents among plain letters. Other scripts, and UTF-8 with a fault in it,
// have most of their high bytes in runs.
bool LooksWestern(const ByteSource& source) {
  size_t lone = 0;
  size_t together = 0;
  bool some_utf8 = false;
  ForEachPiece(source, [&](std::string_view piece, bool /*last*/) {
    const auto high = [](char c) { return static_cast<uint8_t>(c) >= 0x80; };
    for (auto at = piece.begin(); (at = std::find_if(at, piece.end(), high)) != piece.end();) {
      const std::string_view run(at, std::find_if_not(at, piece.end(), high));
      (run.size() <= 2 ? lone : together) += run.size();
      some_utf8 |= arrow::util::ValidateUTF8(run);
      at = run.end();
    }
    return piece.size();
  });
  return !some_utf8 && lone > 4 * together;
}

Source Transcoded(const ByteSource& source, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  Require(reinterpret_cast<intptr_t>(converter) != -1, "the encoding '{}' is unknown", encoding);
  const std::shared_ptr<void> closer(converter, iconv_close);
  const Spool spool;
  std::string buffer(4 * std::min<size_t>(kPieceBytes, source.size()) + 64, '\0');
  int64_t line = 1;
  ForEachPiece(source, [&](std::string_view piece, bool last) {
    char* in = const_cast<char*>(piece.data());
    char* out = buffer.data();
    size_t in_left = piece.size();
    size_t out_left = buffer.size();
    const bool stopped =
        iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
    const bool broken = stopped && (errno == EILSEQ || (errno == EINVAL && last));
    line += std::count(buffer.data(), out, '\n');
    Require(!broken, "line {} is not {}; give {}", line, encoding, Spelled("encoding", "NAME"));
    spool.Append({buffer.data(), out});
    return piece.size() - in_left;
  });
  return spool.Finish();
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

Source Spool::Finish() const {
  const Source file = LocalFileSystem()->Open(fmt::format("/proc/self/fd/{}", file_));
  return file->Map().bytes.empty() ? MemorySource("", file->ReadAll()) : file;
}

Source SpoolPipe(const std::string& path) {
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

Source Decompressed(const Source& source) {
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

Source AsUtf8(const Source& source, const ReadOptions& options) {
  const Blob head = source->Read(0, std::min<uint64_t>(source->size(), 4096));
  const std::string encoding =
      options.encoding.empty() ? WideEncoding(head.bytes) : options.encoding;
  if (!encoding.empty()) return Transcoded(*source, encoding);
  Require(head.bytes.substr(0, 64).find('\0') == head.bytes.npos,
          "the file has NUL bytes, and is of an unknown format; expected Parquet, Arrow, CSV, "
          "JSON, .npy or .fvecs");
  if (source->Map().bytes.size() < source->size()) {
    const Spool spool;
    ForEachPiece(*source, [&](std::string_view piece, bool /*last*/) {
      return spool.Append(piece), piece.size();
    });
    return AsUtf8(spool.Finish(), options);
  }
  if (IsUtf8(*source)) return source;
  if (!LooksWestern(*source)) return Transcoded(*source, "UTF-8");  // For its message.
  Source western = Transcoded(*source, "Windows-1252");
  options.report->notes.push_back(
      fmt::format("text that is not UTF-8 was read as Windows-1252; if that is wrong, give {}",
                  Spelled("encoding", "NAME")));
  return western;
}

}  // namespace lakevec
