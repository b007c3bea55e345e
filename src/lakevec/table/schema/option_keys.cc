#include "lakevec/table/schema/option_keys.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/catalog/catalog.h"

namespace lakevec {
namespace {

template <auto Member>
void Into(const OptionValue& value, TableOptions& options) {
  auto& member = options.*Member;
  using MemberType = std::remove_reference_t<decltype(member)>;
  if constexpr (std::is_same_v<MemberType, std::vector<std::string>>) {
    if (!Trim(value.text).empty()) member = SplitText(value.text, ',');
  } else if constexpr (std::is_convertible_v<std::string, MemberType>) {
    member = value.text;
  } else {
    member = static_cast<MemberType>(value.number);
  }
}

// The defaults that the manual gives are those of a table that lakevec creates.
std::vector<OptionKey> OwnOptionKeys() {
  using enum OptionForm;
  using enum Mutability;
  using enum IfBad;
  using T = TableOptions;
  // clang-format off
  return {
      // names, form, choices, least, mutability, if_bad, store, fallback, meaning
      {"bucket", kInt, "", -2, kNever, kRefuseReads, Into<&T::buckets>,
       "1", "Buckets in each partition"},
      {"bucket-key", kColumns, "", 0, kNever, kRefuseReads, Into<&T::bucket_key>,
       "The key", "The columns whose hash chooses the bucket"},
      {"bucket-function.type", kText, "", 0, kNever, kRefuseReads, Into<&T::bucket_function>},
      {"partition.default-name", kText, "", 0, kNever, kRefuseReads,
       Into<&T::default_partition_name>},
      {"partition.legacy-name", kFlag, "", 0, kNever, kRefuseReads,
       Into<&T::legacy_partition_names>},
      {"data-file.path-directory", kText, "", 0, kNever, kRefuseReads, Into<&T::data_folder>,
       "", "A folder within the table for data files"},
      {"data-file.prefix", kText, "", 0, kAlways, kRefuseWrites, Into<&T::data_file_prefix>},
      {"changelog-file.prefix", kText, "", 0, kAlways, kRefuseWrites,
       Into<&T::changelog_file_prefix>},
      {"index-file-in-data-file-dir", kFlag, "", 0, kNever, kRefuseReads,
       Into<&T::index_beside_data>, "false", "Puts index files beside data files"},

      {"merge-engine", kChoice, kMergeEngineNames, 0, kNever, kRefuseReads, Into<&T::merge_engine>,
       "deduplicate", "Or first-row, partial-update or aggregation"},
      {"deletion-vectors.enabled", kFlag, "", 0, kNever, kRefuseReads, Into<&T::deletion_vectors>,
       "true", "The index needs it, except under first-row"},
      {"sequence.field", kColumns, "", 0, kOnceMerged, kRefuseReads, Into<&T::sequence_fields>,
       "", "Columns that order the versions of a row"},
      {"sequence.field.sort-order", kChoice, "ascending,descending", 0, kOnceMerged, kUseDefault,
       Into<&T::sequence_order>, "ascending", "Or descending, where the lowest value wins"},
      {"rowkind.field", kColumns, "", 0, kNever, kRefuseReads, Into<&T::rowkind_field>,
       "", "A column of +I, -U, +U or -D"},
      {"ignore-delete,first-row.ignore-delete,deduplicate.ignore-delete,"
       "partial-update.ignore-delete", kFlag, "", 0, kOnceMerged, kRefuseReads,
       Into<&T::ignore_delete>, "false", "Drops deletions. It cannot be turned off again."},
      {"ignore-update-before", kFlag, "", 0, kAlways, kRefuseWrites, Into<&T::ignore_update_before>,
       "false", "Drops rows of the kind -U. It cannot be turned off again."},
      {"aggregation.remove-record-on-delete", kFlag, "", 0, kNever, kRefuseWrites,
       Into<&T::aggregation_removes_on_delete>},
      {"partial-update.remove-record-on-delete", kFlag, "", 0, kNever, kRefuseWrites,
       Into<&T::partial_update_removes_on_delete>},
      {"partial-update.remove-record-on-sequence-group", kColumns, "", 0, kNever, kRefuseReads,
       Into<&T::removing_sequence_groups>},
      {"force-lookup", kFlag, "", 0, kNever, kRefuseWrites, Into<&T::force_lookup>},
      // MergeEngine and IndexDefinition resolve the keys of columns.
      {"fields.default-aggregate-function", kText, "", 0, kOnceMerged},
      {"fields.*.aggregate-function", kText, "", 0, kOnceMerged},
      {"fields.*.ignore-retract", kFlag, "", 0, kOnceMerged},
      {"fields.*.distinct", kFlag, "", 0, kOnceMerged},
      {"fields.*.list-agg-delimiter", kText, "", 0, kOnceMerged},
      {"fields.*.sequence-group", kColumns, "", 0, kOnceMerged},
      {"pk-vector.index.columns", kColumns, "", 0, kByIndex},
      {"fields.*.pk-vector.index.type", kText, "", 0, kByIndex},
      {"fields.*.pk-vector.index.options", kText, "", 0, kByIndex},
      {"fields.*.pk-vector.distance.metric", kText, "", 0, kByIndex},

      {"write-only,write.compaction-skip", kFlag, "", 0, kByOwner, kRefuseWrites,
       Into<&T::write_only>, "true", "Keeps other engines from compacting. Changed by claim and release."},
      {kCompactorOption, kFlag, "", 0, kByOwner, kRefuseWrites, Into<&T::lakevec_compacts>,
       "true", "With write-only, says that lakevec owns the table. Changed likewise."},
      {kCatalogOption, kText, "", 0, kAlways, kRefuseWrites, nullptr,
       "The URI of the REST catalog through which it was made or claimed",
       "Makes lakevec refuse changes by the table's path. Reset it in a copy of the folder."},
      {kGuessedKeyOption, kFlag, "", 0, kAlways, kRefuseWrites, Into<&T::key_is_guessed>,
       "true if create guessed the key",
       "A write that repeats a key is an error. Reset it to confirm the key."},
      {"lakevec.table-wide-index", kFlag, "", 0, kAlways, kRefuseWrites,
       Into<&T::table_wide_index>, "true",
       "Keeps a side index that spans the buckets, if there are many. Searches gain, and writes pay."},
      {"write-buffer-size", kSize, "", 1, kAlways, kRefuseWrites, Into<&T::write_buffer_bytes>,
       "2 GiB", "Rows sorted at once, within the memory limit"},
      {"target-file-size", kSize, "", 1, kAlways, kRefuseWrites, Into<&T::target_file_bytes>,
       "128 MiB", "Of a data file"},
      {"file.compression", kChoice, "zstd,snappy,gzip,lz4,none,uncompressed", 0, kAlways,
       kUseDefault, Into<&T::compression>, "zstd", "Or snappy, gzip, lz4 or none"},
      {"data-file.thin-mode", kFlag, "", 0, kAlways, kRefuseWrites, Into<&T::thin_data_files>,
       "false", "Stores key columns once in a data file"},
      {"num-levels", kInt, "", 2, kAlways, kRefuseWrites, Into<&T::levels>,
       "32", "Levels of each bucket, with level 0"},
      {"num-sorted-run.compaction-trigger", kInt, "", 1, kAlways, kRefuseWrites,
       Into<&T::compaction_trigger>, "31", "Without num-levels, one less than it"},
      {"compaction.size-ratio", kInt, "", 0, kAlways, kRefuseWrites, Into<&T::size_ratio_percent>,
       "700 with an index, or 1",
       "A level is merged unless it exceeds the newer ones by this percentage"},
      {"lakevec.write-merge-size", kSize, "", 0, kAlways, kRefuseWrites,
       Into<&T::write_merge_size>, "4 MiB", "Larger merges run in the background"},
      {"lakevec.merge-delay", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::merge_delay_millis>, "30 s", "How long such a merge waits for further writes"},
      {"commit.timeout", kDuration, "", 0, kAlways, kRefuseWrites, Into<&T::commit_timeout_millis>,
       "5 min", "How long a writer retries against its rivals"},
      {"manifest.merge-min-count", kInt, "", 1, kAlways, kRefuseWrites,
       Into<&T::manifests_to_merge>, "30", "Small manifests that make a commit merge them"},

      {"changelog-producer", kChoice, "none,input,lookup,full-compaction", 0, kAlways,
       kRefuseWrites, Into<&T::changelog_producer>, "none", "Or input or lookup: what streaming readers are sent"},
      {"changelog-file.format", kText, "", 0, kAlways, kRefuseWrites, Into<&T::changelog_format>},
      {"changelog-producer.row-deduplicate", kFlag, "", 0, kAlways, kRefuseWrites,
       Into<&T::changelog_omits_equal_rows>, "false", "Under lookup, leaves out updates that change no value"},
      {"changelog-producer.row-deduplicate-ignore-fields", kColumns, "", 0, kAlways, kRefuseWrites,
       Into<&T::changelog_uncompared_columns>, "", "Columns whose changes do not count for that"},
      {"changelog-producer.ignore-update-before", kFlag, "", 0, kAlways, kRefuseWrites,
       Into<&T::changelog_omits_update_before>, "false", "Under lookup, leaves out -U rows"},
      {"changelog-producer.ignore-delete", kFlag, "", 0, kAlways, kRefuseWrites,
       Into<&T::changelog_omits_deletes>, "false", "Under lookup, leaves out -D rows"},

      {"snapshot.time-retained", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::snapshot_retention_millis>, "1 h", "Older snapshots expire"},
      {"snapshot.num-retained.min", kInt, "", 1, kAlways, kRefuseWrites, Into<&T::min_snapshots>,
       "10", "Snapshots kept however old"},
      {"snapshot.num-retained.max", kInt, "", 1, kAlways, kRefuseWrites, Into<&T::max_snapshots>,
       "No limit", "Snapshots kept however new"},
      {"snapshot.expire.limit", kInt, "", 1, kAlways, kRefuseWrites,
       Into<&T::snapshots_expired_at_once>, "50", "The most that one write expires"},
      {"lakevec.commit-id.time-retained", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::commit_id_retention_millis>, "7 d, or while its snapshot remains",
       "How long a repeated write is known by its commit id"},
      {"consumer.expiration-time", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::consumer_retention_millis>, "Never", "A streaming reader that is idle this long stops holding snapshots"},

      {"partition.expiration-time", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::partition_retention_millis>, "Never", "Older partitions are dropped"},
      {"partition.expiration-strategy", kText, "", 0, kAlways, kRefuseWrites,
       Into<&T::partition_expiry_strategy>, "values-time", "Or update-time, which goes by a partition's newest file"},
      {"partition.timestamp-pattern", kText, "", 0, kAlways, kRefuseWrites,
       Into<&T::partition_time_pattern>, "The first column", "Makes a time of a partition's values, as in $day $hour:00:00"},
      {"partition.timestamp-formatter", kText, "", 0, kAlways, kRefuseWrites,
       Into<&T::partition_time_format>, "A date, perhaps with a time", "How that time is spelt, as in yyyyMMdd"},
      {"partition.expiration-check-interval", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::partition_check_millis>, "1 h", "How often writes look for such partitions"},
      {"partition.expiration-max-num", kInt, "", 0, kAlways, kRefuseWrites,
       Into<&T::partitions_expired_at_once>, "100", "The most that one check drops"},

      {"tag.automatic-creation", kChoice, "none,process-time,watermark,batch", 0, kAlways,
       kRefuseWrites, Into<&T::tag_clock>, "none", "Or process-time or watermark: tags the first snapshot after each period"},
      {"tag.creation-period", kChoice, "daily,hourly,two-hours", 0, kAlways, kRefuseWrites,
       Into<&T::tag_period>, "daily", "Or hourly or two-hours"},
      {"tag.creation-period-duration", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::tag_period_millis>, "", "Any other period, in whole minutes"},
      {"tag.creation-delay", kDuration, "", 0, kAlways, kRefuseWrites, Into<&T::tag_delay_millis>,
       "0", "How long after a period's end its tag waits"},
      {"tag.period-formatter", kChoice, "with_dashes,without_dashes,without_dashes_and_spaces", 0,
       kAlways, kRefuseWrites, Into<&T::tag_spelling>, "with_dashes", "Or without_dashes or without_dashes_and_spaces"},
      {"tag.automatic-completion", kFlag, "", 0, kAlways, kRefuseWrites, Into<&T::completes_tags>,
       "false", "Also makes the tags of periods without a snapshot"},
      {"sink.process-time-zone", kText, "", 0, kAlways, kRefuseWrites, Into<&T::process_time_zone>,
       "The machine's", "The zone of periods under process-time"},
      {"sink.watermark-time-zone", kText, "", 0, kAlways, kRefuseWrites,
       Into<&T::watermark_time_zone>, "UTC", "The zone of periods under watermark"},
      {"tag.num-retained-max", kInt, "", 0, kAlways, kRefuseWrites, Into<&T::max_automatic_tags>,
       "No limit", "Automatic tags kept"},
      {"tag.default-time-retained", kDuration, "", 0, kAlways, kRefuseWrites,
       Into<&T::tag_retention_millis>, "For ever", "How long each new tag is kept"},
      {"tag.time-expire-enabled", kFlag, "", 0, kAlways, kRefuseWrites, Into<&T::tags_expire>},

      {"vector-index.search-mode,global-index.search-mode", kChoice, "full,detail,fast", 0, kAlways,
       kRefuseSearches, Into<&T::search_mode>, "full", "fast leaves out files that lack a payload"},
      {"orc.timestamp-ltz.legacy.type", kFlag, "", 0, kAlways, kUseDefault,
       Into<&T::legacy_orc_instants>},
  };
  // clang-format on
}

bool MatchesKeyPattern(std::string_view pattern, std::string_view key) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return key == pattern;
  return key.size() >= pattern.size() && key.starts_with(pattern.substr(0, star)) &&
         key.ends_with(pattern.substr(star + 1));
}

}  // namespace

OptionValue OptionKey::Parse(const Options& options, const std::string& key) const {
  OptionValue value{.text = options.Text(key)};
  switch (form) {
    case OptionForm::kFlag:
      value.number = options.Flag(key) ? 1 : 0;
      break;
    case OptionForm::kInt:
      value.number = options.Integer(key, 0, least);
      break;
    case OptionForm::kLong:
      value.number = options.Integer(key, 0, least, std::numeric_limits<int64_t>::max());
      break;
    case OptionForm::kReal:
      Require(std::isfinite(ParseDouble(Trim(value.text)).value_or(NAN)),
              "{} is '{}', expected a number", key, value.text);
      break;
    case OptionForm::kSize:
      value.number = options.Bytes(key, 0);
      Require(value.number >= least, "{} is '{}', expected a size above zero", key, value.text);
      break;
    case OptionForm::kDuration:
      value.number = options.Millis(key, 0);
      break;
    case OptionForm::kChoice: {
      const std::vector<std::string> allowed = SplitText(choices, ',');
      value.number = std::ranges::find(allowed, Lower(Trim(value.text))) - allowed.begin();
      if (value.number < std::ssize(allowed)) break;
      Fail(Errc::kInvalidArgument, "{} is '{}', expected one of {}", key, value.text,
           Join(allowed, ", "));
    }
    case OptionForm::kColumns:
    case OptionForm::kText:
      break;
  }
  return value;
}

std::span<const OptionKey> OptionKeys() {
  static const std::vector<OptionKey> kKeys = [] {
    std::vector<OptionKey> keys = OwnOptionKeys();
    std::ranges::copy(ForeignOptionKeys(), std::back_inserter(keys));
    return keys;
  }();
  return kKeys;
}

const OptionKey* FindOptionKey(std::string_view key) {
  const auto matches = [&](const std::string& name) { return MatchesKeyPattern(name, key); };
  const auto found = std::ranges::find_if(OptionKeys(), [&](const OptionKey& entry) {
    return std::ranges::any_of(SplitText(entry.names, ','), matches);
  });
  return found == OptionKeys().end() ? nullptr : &*found;
}

std::vector<OptionInfo> TableOptionTable() {
  std::vector<OptionInfo> table;
  for (const OptionKey& key : OptionKeys()) {
    if (key.meaning.empty()) continue;
    table.push_back({key.names.substr(0, key.names.find(',')), key.fallback, key.meaning});
  }
  return table;
}

std::string_view ColumnsInKey(std::string_view key, const Schema& schema) {
  constexpr std::string_view kPrefix = "fields.";
  if (!key.starts_with(kPrefix) || key == "fields.default-aggregate-function") return {};
  key.remove_prefix(kPrefix.size());
  const auto is_column = [&](const std::string& name) { return schema.Find(name).has_value(); };
  for (size_t end = key.rfind('.'); end != key.npos && end > 0; end = key.rfind('.', end - 1)) {
    if (std::ranges::all_of(SplitText(key.substr(0, end), ','), is_column))
      return key.substr(0, end);
  }
  return key.substr(0, key.find('.'));
}

TableOptions TableOptions::Parse(const Properties& stored) {
  const Options options(stored);
  TableOptions parsed;
  for (const OptionKey& entry : OptionKeys()) {
    if (entry.store == nullptr) continue;
    const std::vector<std::string> names = SplitText(entry.names, ',');
    const auto name = std::ranges::find_if(names, [&](auto& key) { return stored.contains(key); });
    if (name == names.end()) continue;
    try {
      entry.store(entry.Parse(options, *name), parsed);
    } catch (const Error& error) {
      if (entry.if_bad == IfBad::kRefuseReads) throw;
      if (entry.if_bad == IfBad::kUseDefault) {
        parsed.ignored.emplace_back(error.what());
      } else if (entry.if_bad == IfBad::kRefuseSearches) {
        parsed.search_error = error.what();
      } else if (parsed.write_error.empty()) {
        parsed.write_error = error.what();
      }
    }
  }
  return parsed;
}

}  // namespace lakevec
