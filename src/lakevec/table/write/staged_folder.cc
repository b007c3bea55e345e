#include "lakevec/table/write/staged_folder.h"

#include <algorithm>

#include "lakevec/base/context.h"
#include "lakevec/base/system.h"
#include "lakevec/catalog/file_snapshot_log.h"

namespace lakevec {
namespace {

// Creating it gives one of two rivals the folder. If the process dies, it says what the folder is.
constexpr const char* kUnfinishedMarker = "lakevec-unfinished-copy";

}  // namespace

StagedFolder::StagedFolder(std::shared_ptr<FileSystem> storage, std::string_view location)
    : storage_(std::move(storage)),
      root_(storage_->Resolve(location, PathSource::kUser)),
      had_folder_(storage_->Stat(root_).has_value()) {
  const std::vector<std::string> names = storage_->List(root_);
  const std::string marker = root_ + "/" + kUnfinishedMarker;
  written_.push_back(marker);
  try {
    if (names.empty() && storage_->CreateIfAbsent(marker, RandomUuid())) return;
  } catch (...) {
    CleanUp([&] { RemoveAll(); });  // The call may have made the marker all the same.
    throw;
  }
  if (std::ranges::count(names, "schema") > 0)
    Fail(Errc::kAlreadyExists,
         "{} is already a table; choose another path, or move that table away", root_);
  if (names.empty() || std::ranges::count(names, kUnfinishedMarker) > 0) {
    Fail(Errc::kAlreadyExists,
         "{} has an unfinished copy; unless that is still running, remove the folder", root_);
  }
  Fail(Errc::kAlreadyExists, "{} is not empty; choose a new folder", root_);
}

StagedFolder::~StagedFolder() {
  if (!is_published_) CleanUp([&] { RemoveAll(); });
}

// The newest files go first. So a table that was partly published stops opening before it loses a
// data file, and the marker stays to the end.
void StagedFolder::RemoveAll() {
  std::set<std::string, std::greater<>> folders;  // A folder comes after those inside it.
  for (; !written_.empty(); written_.pop_back()) {
    storage_->Remove(written_.back());
    for (std::string folder = ParentOf(written_.back()); folder.size() > root_.size();
         folder = ParentOf(folder)) {
      folders.insert(folder);
    }
  }
  if (remote()) return;
  for (const std::string& folder : folders) storage_->Remove(folder);
  if (!had_folder_) storage_->Remove(root_);
}

// A table without a schema does not open, and nor does one whose hint names a snapshot that is
// missing. So with the hints first, it opens only once it has its newest snapshot.
void StagedFolder::Publish() {
  const std::string schemas = root_ + "/schema";
  const std::string snapshots = root_ + "/snapshot";
  for (const std::string& name : List(snapshots)) {
    if (!name.starts_with("snapshot-")) StoreHeld(snapshots + "/" + name);
  }
  for (const int64_t id : ListNumberedFiles(*this, schemas, "schema-"))
    StoreHeld(fmt::format("{}/schema-{}", schemas, id));
  const std::vector<int64_t> ids = ListNumberedFiles(*this, snapshots, "snapshot-");
  for (auto id = ids.rbegin(); id != ids.rend(); ++id)
    StoreHeld(fmt::format("{}/snapshot-{}", snapshots, *id));
  is_published_ = true;
  CleanUp([&] { storage_->Remove(root_ + "/" + kUnfinishedMarker); });
}

void StagedFolder::StoreHeld(const std::string& path) {
  written_.push_back(path);  // A call that fails may have made the file all the same.
  if (storage_->CreateIfAbsent(path, held_.at(path))) return;
  written_.pop_back();
  Fail(Errc::kAlreadyExists, "another table was made at {} meanwhile", root_);
}

bool StagedFolder::IsHeldFolder(const std::string& folder) const {
  return folder == root_ + "/schema" || folder == root_ + "/snapshot";
}

std::optional<std::string> StagedFolder::FindHeld(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(path);
  return found == held_.end() ? std::nullopt : std::optional(found->second);
}

void StagedFolder::NoteWritten(const std::string& path) {
  const std::lock_guard lock(mutex_);
  written_.push_back(path);
}

std::optional<FileStatus> StagedFolder::Stat(const std::string& path) {
  if (!IsHeldFolder(ParentOf(path))) return storage_->Stat(path);
  const std::optional<std::string> contents = FindHeld(path);
  return contents ? std::optional(FileStatus{contents->size()}) : std::nullopt;
}

std::vector<std::string> StagedFolder::List(const std::string& folder) {
  if (!IsHeldFolder(folder)) return storage_->List(folder);
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [path, contents] : held_) {
    if (ParentOf(path) == folder) names.push_back(path.substr(folder.size() + 1));
  }
  return names;
}

std::shared_ptr<const ByteSource> StagedFolder::Open(const std::string& path) {
  if (!IsHeldFolder(ParentOf(path))) return storage_->Open(path);
  std::optional<std::string> contents = FindHeld(path);
  if (!contents) Fail(Errc::kNotFound, "cannot open {}: there is no such file", path);
  return MemorySource(path, Blob::Own(std::move(*contents)));
}

std::unique_ptr<ByteSink> StagedFolder::Create(const std::string& path) {
  NoteWritten(path);
  return storage_->Create(path);
}

void StagedFolder::SyncFolder(const std::string& folder) {
  if (!IsHeldFolder(folder)) storage_->SyncFolder(folder);
}

bool StagedFolder::CreateIfAbsent(const std::string& path, std::string_view contents) {
  if (IsHeldFolder(ParentOf(path))) {
    const std::lock_guard lock(mutex_);
    return held_.try_emplace(path, contents).second;
  }
  NoteWritten(path);
  return storage_->CreateIfAbsent(path, contents);
}

void StagedFolder::Overwrite(const std::string& path, std::string_view contents) {
  if (IsHeldFolder(ParentOf(path))) {
    const std::lock_guard lock(mutex_);
    held_[path] = contents;
    return;
  }
  NoteWritten(path);
  storage_->Overwrite(path, contents);
}

void StagedFolder::Remove(const std::string& path) {
  if (!IsHeldFolder(ParentOf(path))) return storage_->Remove(path);
  const std::lock_guard lock(mutex_);
  held_.erase(path);
}

}  // namespace lakevec
