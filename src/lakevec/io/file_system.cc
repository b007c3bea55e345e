#include "lakevec/io/file_system.h"

#include <algorithm>

#include "lakevec/base/context.h"
#include "lakevec/base/error.h"
#include "lakevec/base/system.h"

namespace lakevec {

std::map<std::string, FileStatus> FileSystem::ListTree(const std::string& folder) {
  std::map<std::string, FileStatus> files;
  // `outer` identifies the folders on the way here, to which a symbolic link may lead back.
  const auto visit = [&](const auto& self, const std::string& prefix,
                         const std::vector<FileStatus>& outer) -> void {
    const std::string path = prefix.empty() ? folder : ParentOf(folder + "/" + prefix);
    for (const std::string& name : List(path)) {
      CheckCancellation();
      const std::optional<FileStatus> status = Stat(fmt::format("{}/{}", path, name));
      if (status && !status->is_folder) {
        files.emplace(prefix + name, *status);
        continue;
      }
      std::vector<FileStatus> inner = outer;
      if (status && !status->etag.empty()) {
        if (std::ranges::count(outer, *status) > 0) continue;
        inner.push_back(*status);
      }
      self(self, prefix + name + "/", inner);
    }
  };
  visit(visit, "", {});
  return files;
}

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
