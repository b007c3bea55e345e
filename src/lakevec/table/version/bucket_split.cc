#include "lakevec/table/version/bucket_split.h"

namespace lakevec {
namespace {

// Every file gets its full path, since the worker may know the table by a different path.
std::vector<ManifestEntry> DataFilesOf(const VectorSplit& split, const Definition& definition) {
  std::vector<ManifestEntry> entries;
  for (DataFileMeta file : split.data.files) {
    file.CheckUsable();
    if (file.level == 0 && definition.unique_above_level0) continue;  // Not yet visible.
    if (!file.external_path) file.external_path = split.data.bucket_path + "/" + file.name;
    entries.push_back({false, split.data.bucket,
                       split.data.total_buckets.value_or(definition.buckets), std::move(file)});
  }
  return entries;
}

std::vector<IndexFileMeta> IndexFilesOf(const VectorSplit& split, const Definition& definition) {
  std::vector<IndexFileMeta> files;
  for (IndexFileMeta payload : split.payloads) {
    payload.deletion_ranges.reset();
    if (!payload.external_path && definition.options.index_beside_data) {
      payload.external_path = split.data.bucket_path + "/" + payload.name;
    }
    files.push_back(std::move(payload));
  }
  std::map<std::string, std::vector<DeletionRange>> by_path;
  for (size_t i = 0; split.data.deletion_files && i < split.data.files.size(); ++i) {
    const std::optional<DeletionFile>& file = (*split.data.deletion_files)[i];
    if (!file) continue;
    if (!std::in_range<int32_t>(file->offset) || !std::in_range<int32_t>(file->length)) {
      Fail(Errc::kCorrupt, "a deletion vector claims {} bytes at {}", file->length, file->offset);
    }
    by_path[file->path].push_back({split.data.files[i].name, static_cast<int32_t>(file->offset),
                                   static_cast<int32_t>(file->length), file->cardinality});
  }
  for (auto& [path, ranges] : by_path) {
    files.push_back({.type = std::string(kDeletionVectorsType),
                     .deletion_ranges = std::move(ranges),
                     .external_path = path});
  }
  return files;
}

}  // namespace

DataSplit ToDataSplit(const BucketLayout& bucket, int64_t snapshot_id,
                      std::span<const ManifestEntry> files) {
  const Definition& definition = *bucket.definition();
  std::map<std::string_view, DeletionFile> deletions;
  for (const IndexFileMeta& file : bucket.index_files()) {
    if (file.type != kDeletionVectorsType || !file.deletion_ranges) continue;
    const std::string path = bucket.store().IndexPath(definition, bucket.id(), file);
    for (const DeletionRange& range : *file.deletion_ranges) {
      deletions[range.data_file] = {path, range.offset, range.length, range.cardinality};
    }
  }
  DataSplit split{.snapshot_id = snapshot_id,
                  .bucket = bucket.id(),
                  .bucket_path = bucket.store().BucketFolder(definition, bucket.id()),
                  .total_buckets = files.front().total_buckets};
  for (size_t i = 0; i < files.size(); ++i) {
    split.files.push_back(files[i].file);
    const auto found = deletions.find(files[i].file.name);
    if (found == deletions.end()) continue;
    if (!split.deletion_files) split.deletion_files.emplace(files.size());
    (*split.deletion_files)[i] = found->second;
  }
  return split;
}

std::shared_ptr<const Bucket> OpenSplitAsBucket(const std::shared_ptr<Store>& store,
                                                const std::shared_ptr<const Definition>& definition,
                                                const VectorSplit& split, const Bucket* earlier) {
  // Where readers merge levels, hiding a row's latest version would bring back an older one.
  if (!split.row_ranges.empty() && !definition->unique_above_level0) {
    Fail(Errc::kUnsupported, "row ranges need a table with deletion vectors");
  }
  return std::make_shared<Bucket>(
      BucketLayout(store, definition, split.data.bucket, DataFilesOf(split, *definition),
                   IndexFilesOf(split, *definition)),
      split.row_ranges, earlier);
}

}  // namespace lakevec
