#include "lakevec/table/side/side_folder.h"

#include <ranges>
#include <set>
#include <thread>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"
#include "lakevec/catalog/file_snapshot_log.h"

namespace lakevec {
namespace {

constexpr const char* kSideManifestPrefix = "side-manifest-";

// A search that began under a manifest has this long to finish, and this many later manifests.
// Should it lose a segment all the same, it scans that segment's rows.
constexpr int64_t kReaderGraceMillis = 60'000;
constexpr int64_t kMostSparedManifests = 64;
// A file that no manifest names may belong to a build that is still running, unless it is this old.
constexpr int64_t kOrphanAgeMillis = 86'400'000;

int64_t AgeMillis(const FileStatus& status) {
  return NowMillis() - status.modified_nanos / 1'000'000;
}

void AddSegmentNames(const SideManifest& manifest, std::set<std::string>& names) {
  for (const SideColumn& column : manifest.columns) {
    for (const SideSegment& segment : column.segments) names.insert(segment.name);
  }
}

}  // namespace

std::string SideFolder::ManifestPath(int64_t id) const {
  return PathOf(kSideManifestPrefix + std::to_string(id));
}

std::vector<int64_t> SideFolder::ManifestIds() const {
  return ListNumberedFiles(*files_, path_, kSideManifestPrefix);
}

SideManifest SideFolder::ReadManifest(int64_t id) const {
  const Blob contents = files_->Open(ManifestPath(id))->ReadAll();
  return WithErrorContext(ManifestPath(id), [&] { return SideManifest::Decode(contents.bytes); });
}

bool SideFolder::Has(const SideSegment& segment) const {
  const std::optional<FileStatus> status = files_->Stat(PathOf(segment.name));
  return status && status->size == SealOf(segment).file_bytes();
}

DataFile::Opener SideFolder::Opener(const SideSegment& segment) const {
  return [files = files_, path = PathOf(segment.name), seal = SealOf(segment)] {
    return OpenChecked(*files, path, seal);
  };
}

bool SideFolder::IsCurrent(const SideState& state) const {
  if (state.id == 0) return ManifestIds().empty();
  // The successor may be absent because it has been cleaned away, but then so has this one.
  bool has_successor = false;
  bool is_same = false;
  ParallelIo(files_->remote(),
             {[&] { has_successor = files_->Stat(ManifestPath(state.id + 1)).has_value(); },
              [&] { is_same = files_->Stat(ManifestPath(state.id)) == state.status; }});
  return is_same && state.status && !has_successor;
}

SideState SideFolder::Read() const {
  const std::vector<int64_t> ids = ManifestIds();
  if (ids.empty()) return {};
  SideState state{ids.back()};
  const auto stat = [&] { state.status = files_->Stat(ManifestPath(state.id)); };
  for (const int64_t id : ids | std::views::reverse) {
    try {
      ParallelIo(files_->remote(), {stat, [&] { state.manifest = ReadManifest(id); }});
      break;
    } catch (const Error& error) {
      if (error.code() == Errc::kNotFound && ManifestIds() != ids) return Read();
      if (!IsDamage(error) && error.code() != Errc::kUnsupported) throw;
      if (!state.problem) state.problem = error;
      stat();
    }
  }
  return state;
}

bool SideFolder::TryCommit(const SideState& base, const SideManifest& manifest) const {
  if (!IsCurrent(base) || !files_->CreateIfAbsent(ManifestPath(base.id + 1), manifest.Encode()))
    return false;
  std::this_thread::sleep_for(kSideManifestLease);
  return true;
}

int64_t SideFolder::FirstSpared(std::span<const int64_t> ids, int64_t latest) const {
  const auto first = std::ranges::find_if(ids, [&](int64_t id) {
    if (id < latest - kMostSparedManifests) return false;
    const std::optional<FileStatus> successor = files_->Stat(ManifestPath(id + 1));
    return id >= latest || (successor && AgeMillis(*successor) < kReaderGraceMillis);
  });
  return first == ids.end() ? latest : *first;
}

void SideFolder::Clean(const SideState& state, bool spare_readers) const {
  if (!state.status || state.problem) return;
  const std::vector<int64_t> ids = ManifestIds();
  const int64_t first_spared = spare_readers ? FirstSpared(ids, state.id) : state.id;
  // The manifests that name a segment are consecutive, so those between need not be read.
  std::set<std::string> needed;
  std::set<std::string> retired;
  AddSegmentNames(state.manifest, needed);
  for (const int64_t id : ids) {
    if (id > first_spared && id < state.id) continue;
    try {
      if (id != state.id) AddSegmentNames(ReadManifest(id), id < first_spared ? retired : needed);
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
    }
  }
  for (const std::string& name : retired) {
    if (!needed.contains(name)) files_->Remove(PathOf(name));
  }
  for (const int64_t id : ids) {
    if (id < first_spared) files_->Remove(ManifestPath(id));
  }
  // Under steady writes, the spared segments would make this slow.
  if (state.id - first_spared <= 1 || state.id % kMostSparedManifests == 0) RemoveOrphans(needed);
}

void SideFolder::RemoveOrphans(const std::set<std::string>& needed) const {
  for (const std::string& name : files_->List(path_)) {
    // A draft has its file's name within its own.
    const bool is_ours = name.find(kSideSegmentPrefix) != name.npos ||
                         (name.find(kSideManifestPrefix) != name.npos && name.starts_with('.'));
    if (!is_ours || needed.contains(name)) continue;
    const std::optional<FileStatus> status = files_->Stat(PathOf(name));
    if (status && AgeMillis(*status) > kOrphanAgeMillis) files_->Remove(PathOf(name));
  }
}

}  // namespace lakevec
