#include "lakevec/search/splits.h"

#include <algorithm>

#include "lakevec/search/plan.h"
#include "lakevec/search/search_options.h"

namespace lakevec {
namespace {

constexpr size_t kRememberedSplits = 4;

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

void CheckSplitsCanSearch(Context& context, const VersionPtr& version, SideIndex& side) {
  version->definition->RequireKey("searching splits");
  const std::optional<SearchedField> local = FindSearchedField(context, version, side);
  if (!local) return;
  const std::optional<VectorField> divided = DefaultVectorField(*version->definition);
  if (local->field.is_array) {
    Fail(Errc::kUnsupported, "column '{}' is an ARRAY, which splits cannot search",
         local->field.name);
  }
  if (divided &&
      (divided->column != local->field.column || divided->metric != local->field.metric)) {
    Fail(Errc::kUnsupported,
         "splits cannot use the side index, which makes searches use column '{}' and {}",
         local->field.name, MetricName(local->field.metric));
  }
  if (local->side)
    context.Warn("splits cannot use the side index, so their search does without it");
}

std::vector<std::string> PlanSplits(const Version& version, const std::optional<Where>& where) {
  ResolveVectorField(*version.definition);
  Require(IsUtf8(version.store->root()), "a split cannot name {}, which is not UTF-8",
          version.store->root());
  std::vector<std::string> splits;
  const auto filter = Filter::Bind(where, version.definition->schema);
  const SearchScope scope = SearchScope::Of(version);
  for (const Shard* shard : ShardsToSearch(scope, filter.get())) {
    const BucketLayout& bucket = shard->layout();
    VectorSplit split{ToDataSplit(bucket, scope.snapshot_id, bucket.visible_files())};
    std::ranges::copy_if(bucket.index_files(), std::back_inserter(split.payloads),
                         [&](const auto& file) { return IsPayload(*scope.definition, file); });
    splits.push_back(split.Encode());
  }
  return splits;
}

SearchScope SplitOpener::Open(const std::shared_ptr<Store>& store,
                              const std::shared_ptr<const Definition>& definition,
                              std::span<const std::string_view> splits) {
  Require(!splits.empty(), "there are no splits to search");
  SearchScope scope{definition};
  std::map<BucketId, std::shared_ptr<const Bucket>> buckets;
  for (size_t i = 0; i < splits.size(); ++i) {
    WithErrorContext(fmt::format("split {}", i), [&] {
      VectorSplit split = VectorSplit::Decode(splits[i]);
      const int64_t snapshot_id = std::exchange(split.data.snapshot_id, 0);
      if (i == 0) scope.snapshot_id = snapshot_id;
      Require(snapshot_id == scope.snapshot_id, "it is from snapshot {}, but the first is from {}",
              snapshot_id, scope.snapshot_id);
      const std::string partition = Store::PartitionPath(*definition, split.data.bucket.partition);
      auto& bucket = buckets[split.data.bucket];
      Require(!bucket, "it repeats {}bucket {}", partition.empty() ? "" : partition + ", ",
              split.data.bucket.bucket);
      bucket = OpenBucket(store, definition, std::move(split));
    });
  }
  for (const auto& [id, bucket] : buckets) scope.shards.push_back(Shard::Of(bucket));
  return scope;
}

std::shared_ptr<const Bucket> SplitOpener::OpenBucket(
    const std::shared_ptr<Store>& store, const std::shared_ptr<const Definition>& definition,
    VectorSplit split) {
  // Where readers merge levels, hiding a row's latest version would bring back an older one.
  if (!split.row_ranges.empty() && !definition->unique_above_level0) {
    Fail(Errc::kUnsupported, "row ranges need a table with deletion vectors");
  }
  const std::lock_guard lock(mutex_);
  std::deque<OpenedSplit>& recent = opened_[split.data.bucket];
  const auto same = std::ranges::find_if(recent, [&](const OpenedSplit& opened) {
    return opened.bucket->definition() == definition && opened.split == split;
  });
  if (same != recent.end()) {
    std::rotate(recent.begin(), same, same + 1);
  } else {
    auto bucket = std::make_shared<Bucket>(
        BucketLayout(store, definition, split.data.bucket, DataFilesOf(split, *definition),
                     IndexFilesOf(split, *definition)),
        split.row_ranges);
    recent.push_front({std::move(split), std::move(bucket)});
    if (recent.size() > kRememberedSplits) recent.pop_back();
  }
  return recent.front().bucket;
}

}  // namespace lakevec
