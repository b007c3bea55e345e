// A table's options as typed values. Paimon stores them as text; they are parsed once for each
// schema, by the table of keys in option_keys.cc. The initial values here are Paimon's defaults.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/format/partition_path.h"
#include "lakevec/format/properties.h"

namespace lakevec {

inline constexpr const char* kMergeEngineNames = "deduplicate,first-row,partial-update,aggregation";

// Each enumeration lists its values in the order of the key's choices.
enum class MergeKind { kDeduplicate, kFirstRow, kPartialUpdate, kAggregation };
enum class SortOrder { kAscending, kDescending };
enum class SearchMode { kFull, kDetail, kFast };
enum class Compression { kZstd, kSnappy, kGzip, kLz4, kNone, kUncompressed };
enum class ChangelogProducer { kNone, kInput, kLookup, kFullCompaction };
enum class TagClock { kNone, kProcessTime, kWatermark, kBatch };
enum class TagPeriod { kDaily, kHourly, kTwoHours };
enum class TagSpelling { kWithDashes, kWithoutDashes, kWithoutDashesAndSpaces };

struct TableOptions {
  // Throws kInvalidArgument for a bad value without which the rows could be misread. Any other bad
  // value is recorded below, so that the table still opens and set_options can mend it.
  static TableOptions Parse(const Properties& stored);

  // Where rows and files lie.
  int32_t buckets = -1;  // Negative if the writer assigns them.
  std::vector<std::string> bucket_key;
  std::string bucket_function = "default";
  std::string default_partition_name = PartitionNaming().default_name;
  bool legacy_partition_names = true;
  std::string data_folder;
  std::string data_file_prefix = "data-";
  std::string changelog_file_prefix = "changelog-";
  bool index_beside_data = false;

  // How the versions of a key merge.
  MergeKind merge_engine = MergeKind::kDeduplicate;
  bool deletion_vectors = false;
  std::vector<std::string> sequence_fields;
  SortOrder sequence_order = SortOrder::kAscending;
  std::optional<std::string> rowkind_field;
  bool ignore_delete = false;
  bool ignore_update_before = false;
  bool aggregation_removes_on_delete = false;
  bool partial_update_removes_on_delete = false;
  std::vector<std::string> removing_sequence_groups;
  bool force_lookup = false;  // See MergeEngine::looks_up.

  // The changelog. The last four apply only to the producer `lookup`.
  ChangelogProducer changelog_producer = ChangelogProducer::kNone;
  std::string changelog_format = "parquet";
  bool changelog_omits_equal_rows = false;
  std::vector<std::string> changelog_uncompared_columns;
  bool changelog_omits_update_before = false;
  bool changelog_omits_deletes = false;

  // Writing and compacting.
  bool write_only = false;
  std::optional<bool> lakevec_compacts;  // False once lakevec has released the table.
  bool key_is_guessed = false;
  bool table_wide_index = true;
  int64_t write_buffer_bytes = int64_t{2} << 30;  // Above Java's default, as memory is budgeted.
  int64_t target_file_bytes = 128 << 20;
  Compression compression = Compression::kZstd;
  bool thin_data_files = false;
  std::optional<int32_t> levels;
  int32_t compaction_trigger = 5;
  int32_t size_ratio_percent = 1;
  int64_t write_merge_size = 4 << 20;  // See MergeScope.
  int64_t merge_delay_millis = 30'000;
  int64_t commit_timeout_millis = 300'000;
  int32_t manifests_to_merge = 30;

  // Retention.
  int64_t snapshot_retention_millis = 3'600'000;
  int32_t min_snapshots = 10;
  int32_t max_snapshots = std::numeric_limits<int32_t>::max();
  int32_t snapshots_expired_at_once = 50;
  std::optional<int64_t> consumer_retention_millis;
  std::optional<int64_t> commit_id_retention_millis;

  // Partition expiry.
  std::optional<int64_t> partition_retention_millis;
  int64_t partition_check_millis = 3'600'000;
  std::string partition_expiry_strategy = "values-time";
  int32_t partitions_expired_at_once = 100;
  std::optional<std::string> partition_time_pattern;
  std::optional<std::string> partition_time_format;

  // Automatic tags, and the retention of all tags.
  TagClock tag_clock = TagClock::kNone;
  TagPeriod tag_period = TagPeriod::kDaily;
  std::optional<int64_t> tag_period_millis;  // Takes the place of `tag_period`.
  int64_t tag_delay_millis = 0;
  TagSpelling tag_spelling = TagSpelling::kWithDashes;
  bool completes_tags = false;
  std::optional<int32_t> max_automatic_tags;
  std::optional<int64_t> tag_retention_millis;
  bool tags_expire = true;
  std::optional<std::string> process_time_zone;  // By default the machine's.
  std::string watermark_time_zone = "UTC";

  // Reading.
  SearchMode search_mode = SearchMode::kFull;
  bool legacy_orc_instants = true;

  std::string search_error;          // A bad value that stops searches. Empty if none does.
  std::string write_error;           // The first bad value that stops writes. Empty if none does.
  std::vector<std::string> ignored;  // The bad values that a default stands in for.
};

}  // namespace lakevec
