#include "lakevec/table/version/tag_reader.h"

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/system.h"

namespace lakevec {
namespace {

constexpr std::string_view kTagFilePrefix = "tag-";

std::shared_ptr<const Tag> ReadTagFile(FileSystem& files, const std::string& path) {
  CheckCancellation();
  const Blob json = files.Open(path)->ReadAll();
  auto tag = std::make_shared<Tag>(
      Tag{WithErrorContext(path, [&] { return Snapshot::Decode(json.bytes); })});
  try {
    tag->lifetime = WithErrorContext(path, [&] { return DecodeTagLifetime(json.bytes); });
  } catch (const Error& error) {
    tag->lifetime_error = error;
  }
  return tag;
}

}  // namespace

Tags TagReader::ReadAll(FileSystem& files, const std::string& folder) {
  // A tag that vanishes after the listing may have been renamed, so the folder is listed again.
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    try {
      return ReadListed(files, folder);
    } catch (const Error& error) {
      if (error.code() != Errc::kNotFound || attempt == kAttempts) throw;
    }
  }
}

Tags TagReader::ReadListed(FileSystem& files, const std::string& folder) {
  // A file that is replaced within one tick of the file system's clock can keep its status, so one
  // that is younger than this is not remembered.
  constexpr int64_t kClockTickMillis = 20;
  const int64_t settled_nanos = (NowMillis() - kClockTickMillis) * 1'000'000;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const KnownTags> before = known_;
  lock.unlock();

  auto now = std::make_shared<KnownTags>();
  std::vector<KnownTags::value_type*> unread;
  for (const auto& [name, status] : files.ListTree(folder)) {
    if (!name.starts_with(kTagFilePrefix) || name.find('/') != std::string::npos) continue;
    const auto old = before->find(name);
    const bool is_known = old != before->end() && old->second.status == status;
    const auto added = now->emplace_hint(now->end(), name, is_known ? old->second : Known{status});
    if (!is_known) unread.push_back(&*added);
  }
  ParallelIo(files.remote(), unread.size(), [&](size_t i) {
    unread[i]->second.tag = ReadTagFile(files, folder + "/" + unread[i]->first);
  });

  Tags tags;
  for (const auto& [name, known] : *now) {
    tags.emplace_hint(tags.end(), name.substr(kTagFilePrefix.size()), known.tag);
  }
  std::erase_if(
      *now, [&](const auto& entry) { return entry.second.status.modified_nanos > settled_nanos; });
  lock.lock();
  known_ = std::move(now);
  return tags;
}

}  // namespace lakevec
