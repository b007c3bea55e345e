#include "lakevec/io/file_system.h"

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/system.h"

namespace lakevec {

std::shared_ptr<const ByteSource> FileSystem::OpenSized(const std::string& path, uint64_t size) {
  auto source = Open(path);
  CheckFileSize(path, source->size(), size);
  return source;
}

void FileSystem::Copy(const std::string& from, const std::string& to) {
  constexpr uint64_t kPieceBytes = 8 << 20;
  const auto source = Open(from);
  const auto sink = Create(to);
  for (uint64_t at = 0; at < source->size(); at += kPieceBytes) {
    sink->Append(source->Read(at, std::min(kPieceBytes, source->size() - at)).bytes);
  }
  sink->Finish();
}

void CheckFileSize(const std::string& path, uint64_t found, uint64_t expected) {
  if (found == expected) return;
  Fail(Errc::kCorrupt, "{} has {} bytes, but the table's metadata says {}", path, found, expected);
}

std::string DraftName(const std::string& path) {
  return fmt::format("{}/.{}.{}.tmp", ParentOf(path), path.substr(path.rfind('/') + 1),
                     RandomUuid());
}

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

}  // namespace lakevec
