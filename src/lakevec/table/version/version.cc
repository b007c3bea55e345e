#include "lakevec/table/version/version.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"

namespace lakevec {

std::shared_ptr<const Version> Version::Load(std::shared_ptr<Store> store,
                                             std::shared_ptr<const Definition> definition,
                                             std::optional<Snapshot> snapshot,
                                             const Version* previous) {
  auto version = std::make_shared<Version>(
      Version{std::move(store), std::move(definition), std::move(snapshot)});
  if (!version->snapshot) return version;
  std::vector<IndexEntry> index_entries;
  ParallelIo(version->store->remote(),
             {[&] { version->manifests = version->store->ReadManifests(*version->snapshot); },
              [&] { index_entries = version->store->ReadIndexEntries(*version->snapshot); }});

  struct Contents {
    std::vector<ManifestEntry> files;
    std::vector<IndexFileMeta> index_files;
  };
  std::map<BucketId, Contents> contents;
  for (const ManifestEntry* entry : LiveEntries(version->manifests)) {
    contents[entry->bucket].files.push_back(*entry);
  }
  for (IndexEntry& entry : index_entries) {
    contents[entry.bucket].index_files.push_back(std::move(entry.file));
  }

  for (auto& [id, own] : contents) {
    auto& bucket = version->buckets[id];
    if (previous != nullptr && previous->definition == version->definition &&
        previous->buckets.contains(id)) {
      bucket = previous->buckets.at(id);
      if (bucket->index_files() == own.index_files &&
          std::ranges::is_permutation(bucket->files(), own.files)) {
        continue;
      }
    }
    bucket =
        std::make_shared<Bucket>(BucketLayout(version->store, version->definition, id,
                                              std::move(own.files), std::move(own.index_files)),
                                 std::nullopt, bucket.get());
  }
  return version;
}

bool Version::HasExpired() const {
  if (!snapshot) return store->snapshots().EarliestId() > 1;
  // A slow writer may have reused an expired id, so the whole snapshot is compared.
  return store->snapshots().Find(snapshot->id) != snapshot;
}

std::shared_ptr<const Bucket> Version::BucketOrEmpty(const BucketId& id) const {
  if (const auto found = buckets.find(id); found != buckets.end()) return found->second;
  return std::make_shared<Bucket>(BucketLayout(store, definition, id, {}, {}));
}

Version Version::Appending(std::span<const ManifestEntry> entries) const {
  std::map<BucketId, std::vector<ManifestEntry>> files;
  for (const ManifestEntry& entry : entries) files[entry.bucket].push_back(entry);
  Version next = *this;
  for (const auto& [id, added] : files) next.buckets[id] = BucketOrEmpty(id)->Appending(added);
  return next;
}

std::vector<ManifestEntry> Version::Level0Files() const {
  std::vector<ManifestEntry> files;
  for (const auto& [id, bucket] : buckets) {
    std::ranges::copy(bucket->level0_files(), std::back_inserter(files));
  }
  return files;
}

size_t Version::UnpublishedFiles() const {
  size_t count = 0;
  for (const auto& [id, bucket] : buckets) {
    if (id.bucket < 0) {
      count += bucket->files().size();
    } else if (definition->unique_above_level0) {
      count += bucket->runs().size() - bucket->upper_runs();
    }
  }
  return count;
}

}  // namespace lakevec
