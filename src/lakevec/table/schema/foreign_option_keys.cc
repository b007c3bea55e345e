// The option keys of Java Paimon 2.1 and its Flink and Spark connectors that lakevec does not act
// on. Knowing them lets it tell a typing mistake from a key meant for another engine, and refuse a
// value that would stop that engine from opening the table. A test compares the list with Java's.
#include <algorithm>
#include <array>

#include "lakevec/table/schema/option_keys.h"

namespace lakevec {
namespace {

// Each list is separated by spaces.
constexpr std::string_view kFlagKeys =
    "add-column-before-partition alter-column-null-to-not-null.disabled async-file-write "
    "auto-create blob-as-descriptor blob-compaction.enabled blob-view.resolve.enabled "
    "blob-write-null-on-fetch-failure blob-write-null-on-missing-file blob.split-by-file-size "
    "bucket-append-ordered chain-table.enabled chain-table.split.key-range-enabled "
    "chain-table.streaming.merge-snapshot changelog-producer.lookup-wait clustering.incremental "
    "clustering.incremental.optimize-write commit.discard-duplicate-files commit.force-compact "
    "commit.force-create-snapshot commit.strict-mode.enabled compaction.force-rewrite-all-files "
    "compaction.force-up-level-0 compaction.skip-expired-partitions consumer.changelog-only "
    "consumer.ignore-progress data-evolution.compaction.rewrite-row-ids "
    "data-evolution.compaction.split-large-files data-evolution.enabled "
    "data-evolution.merge-into.file-pruning data-evolution.merge-into.source-persist "
    "data-evolution.nested-field.enabled data-evolution.row-sidecar.enabled "
    "data-evolution.write-cols-optimization.enabled delete.force-produce-changelog "
    "deletion-vectors.bitmap64 deletion-vectors.merge-on-read deletion-vectors.modifiable "
    "disable-explicit-type-casting dynamic-partition-overwrite end-input.check-partition-expire "
    "file-index.read.enabled file.suffix.include.compression "
    "format-table.partition-path-only-value global-index.enabled "
    "global-index.filter.refine-from-data global-index.query-in-reader.enabled "
    "incremental-between-tag-to-snapshot key-value.sequence_number.enabled lookup-wait "
    "lookup.blob-as-descriptor lookup.cache.bloom.filter.enabled lookup.remote-file.enabled "
    "manifest-sort.enabled manifest.delete-file-drop-stats manifest.merge-optimize.enabled "
    "manifest.merge.skip-on-write-only manifest.sidecar.enabled "
    "metadata.iceberg.delete-after-commit.enabled metadata.iceberg.glue.skip-archive "
    "metadata.iceberg.hive-skip-update-stats metadata.iceberg.manifest-legacy-version "
    "metadata.stats-dense-store metastore.partitioned-table overwrite-upgrade "
    "partition.end-input-to-done partition.timestamp-format.strict pk-clustering-override "
    "postpone.batch-write-fixed-bucket postpone.merge-on-read primary-key.nullable "
    "query-auth.enabled row-tracking.enabled row-tracking.partition-group-on-commit "
    "scan.fallback-branch.read-fail-fast scan.ignore-corrupt-files scan.ignore-lost-files "
    "scan.plan-sort-partition sequence.snapshot-ordering snapshot.clean-empty-directories "
    "snapshot.expire.clean-empty-directories snapshot.ignore-empty-commit "
    "streaming-read-append-overwrite streaming-read-overwrite table-read.sequence-number.enabled "
    "tag.create-success-file variant.inferShreddingSchema vector-search.distribute.enabled "
    "visibility-callback.enabled write-buffer-for-append write-buffer-spillable";

constexpr std::string_view kIntKeys =
    "changelog.num-retained.max changelog.num-retained.min clustering.history-partition.limit "
    "commit.max-retries compaction.file-num-limit compaction.max-size-amplification-percent "
    "compaction.min.file-num compaction.offpeak-ratio compaction.offpeak.end.hour "
    "compaction.offpeak.start.hour cross-partition-upsert.bootstrap-parallelism "
    "delete-file.thread-num dynamic-bucket.assigner-parallelism dynamic-bucket.initial-buckets "
    "dynamic-bucket.max-buckets fields.*.count-limit fields.*.map.shared-shredding.max-columns "
    "file-operation.thread-num file.compression.zstd-level format-table.commit.cleanup-thread-num "
    "format-table.commit.publish-thread-num format-table.scan.list-parallelism "
    "full-compaction.delta-commits global-index.build.max-parallelism global-index.build.max-shard "
    "global-index.thread-num local-sort.max-num-file-handles lookup-compact.max-interval "
    "lookup.merge-records-threshold lookup.remote-file.level-threshold "
    "metadata.iceberg.compaction.max.file-num metadata.iceberg.compaction.min.file-num "
    "metadata.iceberg.format-version metadata.iceberg.previous-versions-max "
    "metadata.iceberg.unknown-host-retry.max-retries metadata.stats-keep-first-n-columns "
    "num-sorted-run.stop-trigger orc.column.encoding.direct orc.write.batch-size "
    "parquet.enable.dictionary partition.expiration-batch-size "
    "postpone.batch-write-fixed-bucket.max-parallelism "
    "postpone.batch-write-fixed-bucket.rescale-load-factor postpone.default-bucket-num "
    "read.batch-size scan.bucket scan.manifest.parallelism scan.max-splits-per-task "
    "sort-compaction.local-sample.magnification sort-spill-threshold spill-compression.zstd-level "
    "variant.shredding.adaptive.maxInferBufferRow variant.shredding.maxInferBufferRow "
    "variant.shredding.maxSchemaDepth variant.shredding.maxSchemaWidth "
    "vector-search.lateral-join.batch-size write-max-writers-to-spill write.batch-size "
    "zorder.var-length-contribution";

constexpr std::string_view kLongKeys =
    "commit.last-safe-snapshot commit.strict-mode.last-safe-snapshot "
    "data-evolution.reassign.skip-contiguous-row-count "
    "data-evolution.row-sidecar.max-selected-rows dynamic-bucket.target-row-num "
    "global-index.row-count-per-shard log.scan.timestamp-millis lookup.cache-rows "
    "metadata.iceberg.unknown-host-retry.initial-delay-ms postpone.target-row-num-per-bucket "
    "scan.bounded.watermark scan.creation-time-millis scan.file-creation-time-millis "
    "scan.snapshot-id scan.timestamp-millis scan.watermark target-file-row-num";

constexpr std::string_view kRealKeys =
    "compaction.delete-ratio-threshold compaction.small-file-ratio "
    "data-evolution.compaction.large-file-ratio data-evolution.row-sidecar.max-selection-ratio "
    "lookup.cache.bloom.filter.fpp lookup.cache.high-priority-pool-ratio lookup.hash-load-factor "
    "orc.dictionary.key.threshold variant.shredding.adaptive.retentionRatio "
    "variant.shredding.minFieldCardinalityRatio";

constexpr std::string_view kSizeKeys =
    "blob.copy-buffer-size blob.target-file-size cache-page-size "
    "compaction.incremental-size-threshold compaction.total-size-threshold "
    "data-evolution.row-id-conflict-rewrite.max-size deletion-vector.index-file.target-size "
    "file-index.in-manifest-threshold file-reader-async-threshold file.block-size "
    "local-kv-db.block-size local-merge-buffer-size lookup.cache-max-disk-size "
    "lookup.cache-max-memory-size lookup.merge-buffer-size manifest-sort.max-rewrite-size "
    "manifest.full-compaction-threshold-size manifest.target-file-size page-size "
    "postpone.target-size-per-bucket sort-spill-buffer-size source.split.open-file-cost "
    "source.split.target-size vector.target-file-size write-buffer-spill.max-disk-size "
    "write.batch-memory";

constexpr std::string_view kDurationKeys =
    "changelog.time-retained clustering.history-partition.idle-to-full-sort commit.max-retry-wait "
    "commit.min-retry-wait compaction.optimization-interval continuous.discovery-interval "
    "cross-partition-upsert.index-ttl lookup.cache-file-retention "
    "lookup.continuous.discovery-interval partition.idle-time-to-report-statistic "
    "record-level.expire-time scan.plan-auto-tag-for-read.time-retained "
    "snapshot.watermark-idle-timeout streaming.read.snapshot.delay "
    "visibility-callback.check-interval visibility-callback.timeout";

constexpr std::string_view kTextKeys =
    "blob-descriptor-field blob-descriptor.source-table blob-field blob-view-field "
    "blob.stored-descriptor-fields branch chain-table.chain-partition-keys "
    "changelog-file.compression changelog-file.stats-mode "
    "changelog.precommit-compact.thread-num clustering.strategy commit.callbacks "
    "commit.custom-listeners commit.user-prefix compaction.bucket-distribution-strategy "
    "consumer-id data-file.external-paths data-file.external-paths.specific-fs "
    "data-file.external-paths.weights end-input.watermark fields.*.default-value "
    "fields.*.map.storage-layout fields.*.nested-key fields.*.nested-key-null-strategy "
    "fields.*.nested-sequence-field fields.*.stats-mode fields.*.ts-field "
    "file.compression.per.level file.format file.format.per.level "
    "filesystem.job-level-settings.enabled format-table.commit-hive-sync-url "
    "format-table.file.compression format-table.repair.collect-statistics "
    "format-table.statistics.parallelism global-index.external-path incremental-between "
    "incremental-between-timestamp incremental-to-auto-tag legacy-timestamp-mapping.enabled "
    "lookup.async lookup.async-thread-number lookup.bootstrap-parallelism lookup.cache "
    "lookup.cache-spill-compression lookup.dynamic-partition.refresh-interval "
    "lookup.dynamic-partition.refresh.async lookup.refresh.async "
    "lookup.refresh.async.pending-snapshot-count lookup.refresh.full-load-threshold "
    "lookup.refresh.time-periods-blacklist manifest.compression manifest.format "
    "materialized-table.definition-query materialized-table.interval-freshness "
    "materialized-table.refresh-handler-bytes materialized-table.refresh-handler-description "
    "metadata.iceberg.database metadata.iceberg.hadoop-conf-dir metadata.iceberg.hive-client-class "
    "metadata.iceberg.hive-conf-dir metadata.iceberg.manifest-compression metadata.iceberg.table "
    "metadata.iceberg.uri metadata.stats-mode metadata.stats-mode.per.level "
    "metastore.tag-to-partition parquet.variant.shreddingSchema partition "
    "partition.idle-time-to-done partition.mark-done-action "
    "partition.mark-done-action.custom.class partition.mark-done-action.http.params "
    "partition.mark-done-action.http.url partition.mark-done-action.mode "
    "partition.mark-done.recover-from-state partition.time-interval path pk-fm.index.columns "
    "precommit-compact primary-key read.allow.fullScan read.changelog "
    "read.shuffle-bucket-with-partition read.stream.maxBytesPerTrigger "
    "read.stream.maxFilesPerTrigger read.stream.maxRowsPerTrigger read.stream.maxTriggerDelayMs "
    "read.stream.minRowsPerTrigger requiredSparkConfsCheck.enabled scan.bounded "
    "scan.dedicated-split-generation scan.fallback-branch scan.fallback-delta-branch "
    "scan.fallback-snapshot-branch scan.infer-parallelism scan.infer-parallelism.max "
    "scan.max-snapshot.count scan.parallelism scan.partitions scan.primary-branch "
    "scan.remove-normalize scan.split-enumerator.batch-size scan.split-enumerator.mode "
    "scan.tag-name scan.timestamp scan.version scan.watermark.alignment.group "
    "scan.watermark.alignment.max-drift scan.watermark.alignment.update-interval "
    "scan.watermark.emit.strategy scan.watermark.idle-timeout sink.clustering.sample-factor "
    "sink.clustering.sort-in-cluster sink.clustering.strategy sink.committer-cpu "
    "sink.committer-memory sink.committer-operator-chaining sink.coordinator-commit.enabled "
    "sink.cross-partition.managed-memory sink.key-only-deletes.enabled "
    "sink.managed.writer-buffer-memory sink.operator-uid.suffix sink.parallelism "
    "sink.savepoint.auto-tag sink.use-managed-memory-allocator "
    "sink.writer-coordinator.cache-expire-after-access sink.writer-coordinator.cache-memory "
    "sink.writer-coordinator.cache-soft-values sink.writer-coordinator.enabled "
    "sink.writer-coordinator.page-size sink.writer-coordinator.prefetch-manifests sink.writer-cpu "
    "sink.writer-memory sink.writer-refresh-detectors source.checkpoint-align.enabled "
    "source.checkpoint-align.timeout source.operator-uid.suffix "
    "source.split.target-size-with-column-pruning spill-compression tag.batch.customized-name "
    "tag.callbacks unaware-bucket.compaction.parallelism unaware-bucket.no-shuffle "
    "variant.shreddingSchema vector-search.lateral-join.parallelism vector.file.format "
    "video-frame-field write.data-evolution.update-conflict-retry.max-attempts "
    "write.data-evolution.update-conflict-retry.wait-ms write.hive-style-dynamic-partition.enabled "
    "write.merge-schema write.merge-schema.explicit-cast write.merge-schema.type-widening "
    "write.use-v2-write";

constexpr std::string_view kColumnListKeys =
    "clustering.columns file-index.bitmap.columns "
    "file-index.bloom-filter.columns file-index.bsi.columns file-index.range-bitmap.columns "
    "manifest-sort.partition-field pk-bitmap.index.columns pk-btree.index.columns "
    "pk-full-text.index.columns pk-multivalue.index.columns record-level.time-field "
    "sink.clustering.by-columns vector-field";

// Paimon refuses to change these. `path` is the table's own location.
constexpr std::string_view kImmutableKeys =
    "blob-descriptor-field blob-field blob-view-field blob.stored-descriptor-fields "
    "data-evolution.enabled dynamic-bucket.initial-buckets partition path "
    "pk-clustering-override primary-key primary-key.nullable row-tracking.enabled "
    "sequence.snapshot-ordering type video-frame-field";

constexpr auto kChoiceKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"batch-scan-mode", "none,compact"},
    {"clustering.incremental.mode", "global-sort,local-sort"},
    {"consumer.mode", "exactly-once,at-least-once"},
    {"continuous-compaction.initial-scan-mode", "earliest,latest"},
    {"data-file.external-paths.strategy",
     "none,specific-fs,round-robin,entropy-inject,weight-robin"},
    {"format-table.implementation", "paimon,engine"},
    {"full-text-index.search-mode", "fast,full,detail"},
    {"global-index.column-update-action", "throw_error,drop_partition_index,ignore"},
    {"incremental-between-scan-mode", "auto,delta,changelog,diff"},
    {"log.scan",
     "default,latest-full,full,latest,latest-delta,compacted-full,from-timestamp,from-creation-"
     "timestamp,from-file-creation-time,from-snapshot,from-snapshot-full,incremental"},
    {"lookup-compact", "radical,gentle"},
    {"materialized-table.interval-freshness.time-unit", "second,minute,hour,day"},
    {"materialized-table.logical-refresh-mode", "continuous,full,automatic"},
    {"materialized-table.refresh-mode", "continuous,full,automatic"},
    {"materialized-table.refresh-status", "initializing,activated,suspended"},
    {"metadata.iceberg.storage",
     "disabled,table-location,hadoop-catalog,hive-catalog,rest-catalog"},
    {"metadata.iceberg.storage-location", "table-location,catalog-location"},
    {"metastore.tag-to-partition.preview", "none,process-time,watermark,batch"},
    {"partition.sink-strategy", "none,hash,partition_dynamic"},
    {"scalar-index.search-mode", "fast,full,detail"},
    {"scan.mode",
     "default,latest-full,full,latest,latest-delta,compacted-full,from-timestamp,from-creation-"
     "timestamp,from-file-creation-time,from-snapshot,from-snapshot-full,incremental"},
    {"snapshot.expire.execution-mode", "sync,async"},
    {"sort-compaction.range-strategy", "size,quantity"},
    {"sort-engine", "min-heap,loser-tree"},
    {"stream-scan-mode", "none,compact-bucket-table,file-monitor"},
    {"type", "table,format-table,materialized-table,object-table,lance-table,iceberg-table"},
    {"variant.shredding.inferenceMode", "per-file,adaptive"},
    {"write.sequence-number-init-mode", "scan,snapshot"},
});

std::vector<std::string_view> SplitAtSpaces(std::string_view list) {
  std::vector<std::string_view> words;
  for (size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
    end = std::min(list.find(' ', begin), list.size());
    words.push_back(list.substr(begin, end - begin));
  }
  return words;
}

}  // namespace

std::vector<OptionKey> ForeignOptionKeys() {
  using enum OptionForm;
  std::vector<OptionKey> keys;
  for (const auto& [form, list] : {std::pair{kFlag, kFlagKeys},
                                   {kInt, kIntKeys},
                                   {kLong, kLongKeys},
                                   {kReal, kRealKeys},
                                   {kSize, kSizeKeys},
                                   {kDuration, kDurationKeys},
                                   {kText, kTextKeys},
                                   {kColumns, kColumnListKeys}}) {
    for (const std::string_view name : SplitAtSpaces(list)) keys.push_back({name, form});
  }
  for (const auto& [name, choices] : kChoiceKeys) keys.push_back({name, kChoice, choices});
  const std::vector<std::string_view> immutable = SplitAtSpaces(kImmutableKeys);
  for (OptionKey& key : keys) {
    if (std::ranges::count(immutable, key.names) > 0) key.mutability = Mutability::kNever;
  }
  return keys;
}

}  // namespace lakevec
