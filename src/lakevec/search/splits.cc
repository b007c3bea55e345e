#include "lakevec/search/splits.h"

#include <algorithm>

#include "lakevec/search/plan.h"
#include "lakevec/search/search_options.h"
#include "lakevec/table/side/segment_split.h"
#include "lakevec/table/version/bucket_split.h"

namespace lakevec {
namespace {

constexpr size_t kRememberedSplits = 4;

// Whether a worker that knows only the schema would search the same column in the same way.
bool SchemaDescribes(const Definition& definition, const SearchedField& searched) {
  if (definition.is_append() || searched.coverage) return false;
  const std::optional<VectorField> usual = DefaultVectorField(definition);
  return usual && usual->column == searched.field.column && usual->metric == searched.field.metric;
}

std::vector<std::string> PlanBuckets(const Version& version, const Filter* filter) {
  Require(IsUtf8(version.store->root()), "a split cannot name {}, which is not UTF-8",
          version.store->root());
  std::vector<std::string> splits;
  const SearchScope scope = SearchScope::Of(version);
  for (const Shard* shard : ShardsToSearch(scope, filter, {})) {
    const Bucket& bucket = *shard->bucket;
    VectorSplit split{ToDataSplit(bucket, scope.snapshot_id, bucket.visible_files())};
    std::ranges::copy_if(bucket.index_files(), std::back_inserter(split.payloads),
                         [&](const auto& file) { return IsPayload(*scope.definition, file); });
    splits.push_back(split.Encode());
  }
  return splits;
}

// The table-wide index, if a local search would use it. Otherwise null.
std::shared_ptr<const ColumnCoverage> TableWideFor(Context& context, const VersionPtr& version,
                                                   SideIndex& side, const SearchRequest& search) {
  const SearchScope scope = SearchScope::Of(context, version, side, search);
  if (!scope.table_wide) return nullptr;
  const Definition& definition = *version->definition;
  const auto filter = Filter::Bind(search.where, definition.schema);
  const auto shards = ShardsToSearch(scope, filter.get(),
                                     ResolveRequest(definition, scope.FieldFor(search), search));
  return shards.empty() ? nullptr : shards[0]->coverage;
}

// Returns what `recent` has for `split`, if `is_usable`, or else the result of `open`.
template <typename Queue, typename Split>
auto FindOrOpen(Queue& recent, Split split, auto is_usable, auto open) {
  const auto same = std::ranges::find_if(recent, [&](const auto& opened) {
    return is_usable(*opened.second) && opened.first == split;
  });
  if (same != recent.end()) {
    std::rotate(recent.begin(), same, same + 1);
  } else {
    auto opened = open(split);
    recent.emplace_front(std::move(split), std::move(opened));
    if (recent.size() > kRememberedSplits) recent.pop_back();
  }
  return recent.front().second;
}

int64_t SnapshotOf(const VectorSplit& split) { return split.data.snapshot_id; }
int64_t SnapshotOf(const SegmentSplit& split) { return split.snapshot_id; }

std::optional<VectorField> FieldOf(const Shard& shard) {
  return shard.coverage ? std::optional(shard.coverage->field()) : std::nullopt;
}

std::string NameOf(const Definition& definition, const Shard& shard) {
  if (shard.coverage) return fmt::format("the split with the number {}", shard.id().bucket);
  const std::string partition = Store::PartitionPath(definition, shard.id().partition);
  return fmt::format("{}bucket {}", partition.empty() ? "" : partition + ", ", shard.id().bucket);
}

}  // namespace

std::vector<std::string> PlanSplits(Context& context, const VersionPtr& version, SideIndex& side,
                                    const std::optional<Where>& where,
                                    const std::optional<std::string>& vector,
                                    const SearchRequest* search) {
  const Definition& definition = *version->definition;
  auto [field, coverage] = ResolveSearchedField(context, version, side, vector);
  const auto filter = Filter::Bind(where, definition.schema);
  if (SchemaDescribes(definition, {field, coverage})) {
    if (search != nullptr) coverage = TableWideFor(context, version, side, *search);
    if (!coverage) return PlanBuckets(*version, filter.get());
  }
  if (field.dim == 0) return {};  // No row has a vector.
  if (!coverage) {
    coverage = std::make_shared<const ColumnCoverage>(
        version, side.folder(),
        SideColumn{definition.stored[field.column].id, static_cast<int32_t>(field.dim),
                   std::string(MetricName(field.metric))});
  }
  std::vector<std::string> splits;
  for (const SegmentSplit& split : PlanSegmentSplits(*coverage, filter.get())) {
    splits.push_back(split.Encode());
  }
  return splits;
}

SearchScope SplitOpener::Open(const WorkerTable& table, std::span<const std::string_view> splits) {
  Require(!splits.empty(), "there are no splits to search");
  SearchScope scope{table.definition};
  std::map<BucketId, Shard> shards;
  for (size_t i = 0; i < splits.size(); ++i) {
    WithErrorContext(fmt::format("split {}", i), [&] {
      SearchSplit split = DecodeSearchSplit(splits[i]);
      const int64_t snapshot_id =
          std::visit([](const auto& own) { return SnapshotOf(own); }, split);
      if (i == 0) scope.snapshot_id = snapshot_id;
      Require(snapshot_id == scope.snapshot_id, "it is from snapshot {}, but the first is from {}",
              snapshot_id, scope.snapshot_id);
      const std::lock_guard lock(mutex_);
      const Shard shard =
          std::visit([&](auto& own) { return OpenShard(table, std::move(own)); }, split);
      Require(shard.coverage || !table.definition->is_append(),
              "it is a PKVSPLIT, but the table has no primary key");
      if (i == 0) scope.field = FieldOf(shard);
      Require(FieldOf(shard) == scope.field, "it is for another column or index than the first");
      Require(i == 0 || shard.bucket || shard.id().partition == shards.begin()->first.partition,
              "the index changed between its plan and that of the first");
      const std::string name = NameOf(*table.definition, shard);
      Require(shards.emplace(shard.id(), shard).second, "it repeats {}", name);
    });
  }
  for (auto& [id, shard] : shards) scope.shards.push_back(std::move(shard));
  return scope;
}

Shard SplitOpener::OpenShard(const WorkerTable& table, VectorSplit split) {
  split.data.snapshot_id = 0;
  auto& recent = buckets_[split.data.bucket];
  const auto is_usable = [&](const Bucket& bucket) {
    return bucket.definition() == table.definition;
  };
  const Bucket* earlier =
      !recent.empty() && is_usable(*recent.front().second) ? recent.front().second.get() : nullptr;
  return Shard::Of(FindOrOpen(recent, std::move(split), is_usable, [&](const VectorSplit& own) {
    return OpenSplitAsBucket(table.store, table.definition, own, earlier);
  }));
}

Shard SplitOpener::OpenShard(const WorkerTable& table, SegmentSplit split) {
  split.snapshot_id = 0;
  for (DataSplit& bucket : split.buckets) bucket.snapshot_id = 0;
  const BucketId id{std::to_string(std::exchange(split.plan, 0)), split.number};
  const auto is_usable = [&](const ColumnCoverage& coverage) {
    return coverage.version()->definition == table.definition;
  };
  const auto open = [&](const SegmentSplit& own) {
    return OpenSegmentSplit(
        table.store, table.definition, table.side_folder, own,
        [&](const DataSplit& data) { return OpenShard(table, VectorSplit{data}).bucket; });
  };
  return Shard::Of(FindOrOpen(coverages_[id.bucket], std::move(split), is_usable, open), id);
}

}  // namespace lakevec
