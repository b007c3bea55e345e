#include "lakevec/ingest/text/decoding.h"

#include <arrow/util/utf8.h>
#include <iconv.h>

#include <algorithm>

#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/ingest/text/read_options.h"

namespace lakevec {
namespace {

using namespace std::string_view_literals;

constexpr size_t kDecodedPieceBytes = 4 << 20;

// Calls visit(piece, is_last), which returns how many bytes of the piece it consumed. The next
// piece starts with the remaining bytes, and consuming none ends the loop.
void ForEachPiece(const ByteSource& source,
                  const std::function<size_t(std::string_view, bool)>& visit) {
  for (uint64_t at = 0, used = 1; at < source.size() && used > 0; at += used) {
    CheckCancellation();
    const uint64_t size = std::min<uint64_t>(kDecodedPieceBytes, source.size() - at);
    used = visit(source.Read(at, size).bytes, at + size == source.size());
    source.ReleasePages({at, used});
  }
}

bool IsUtf8(const ByteSource& source) {
  arrow::util::InitializeUTF8();
  bool valid = true;
  ForEachPiece(source, [&](std::string_view piece, bool last) {
    size_t end = piece.size();
    if (!last) {  // The piece may end inside a character, so its last one is left to the next.
      for (--end; end > piece.size() - 4 && !StartsCharacter(piece[end]);) --end;
    }
    valid = arrow::util::ValidateUTF8(piece.substr(0, end));
    return valid ? end : 0;
  });
  return valid;
}

ByteSourcePtr Transcoded(const ByteSource& source, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  Require(reinterpret_cast<intptr_t>(converter) != -1, "the encoding '{}' is unknown", encoding);
  const std::shared_ptr<void> closer(converter, iconv_close);
  const Spool spool;
  std::string buffer(4 * std::min<size_t>(kDecodedPieceBytes, source.size()) + 64, '\0');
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
    Require(!broken, "line {} is not {}; give {}", line, encoding, OptionHint("encoding", "NAME"));
    spool.Append({buffer.data(), out});
    return piece.size() - in_left;
  });
  return spool.Finish();
}

}  // namespace

ByteSourcePtr AsUtf8(const ByteSourcePtr& source, const std::string& encoding) {
  if (!encoding.empty()) return Transcoded(*source, encoding.c_str());
  const Blob start = source->Read(0, std::min<uint64_t>(source->size(), 64));
  const std::string_view head = start.bytes;
  // Under these two names, iconv takes the byte order from the mark.
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) {
    return Transcoded(*source, "UTF-32");
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    return Transcoded(*source, "UTF-16");
  }
  // NUL is valid UTF-8, but so near the start it would only yield nonsense for column names.
  if (const size_t nul = head.find('\0'); nul != head.npos) {
    Fail(Errc::kInvalidArgument,
         "line {} is not UTF-8 text, since it has NUL bytes; for other text give {}. Otherwise the "
         "file is of an unknown format; expected Parquet, Arrow, CSV, JSON, .npy or .fvecs",
         1 + std::ranges::count(head.substr(0, nul), '\n'), OptionHint("encoding", "NAME"));
  }
  if (source->Map().bytes.size() == source->size()) {
    // A valid file needs no copy. For an invalid one, iconv finds the line to report.
    return IsUtf8(*source) ? source : Transcoded(*source, "UTF-8");
  }
  const Spool spool;
  ForEachPiece(*source, [&](std::string_view piece, bool /*last*/) {
    spool.Append(piece);
    return piece.size();
  });
  return AsUtf8(spool.Finish(), encoding);
}

}  // namespace lakevec
