#include "lakevec/table/upkeep/partition_expiry.h"

#include <algorithm>
#include <map>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/table/commit/commit.h"

namespace lakevec {
namespace {

using PartitionValues = std::vector<std::optional<std::string>>;

// The partition's values as Java prints them internally, where a date is a number of days.
PartitionValues ValuesOf(const Definition& definition, const std::string& partition) {
  const std::vector<DataType>& types = definition.partition.types;
  PartitionValues values;
  for (const Datum& value : DecodeRow(types, partition)) {
    const DataType& type = types[values.size()];
    values.push_back(IsNull(value) ? std::nullopt
                                   : std::optional(PartitionValueText(type, value, {})));
  }
  return values;
}

// Reads a time from a partition's values.
class PartitionClock {
 public:
  explicit PartitionClock(const Definition& definition)
      : columns_(definition.schema.partition_keys),
        template_(definition.options.partition_time_pattern.value_or("$" + columns_.at(0))) {
    if (const std::optional<std::string>& format = definition.options.partition_time_format) {
      formats_.push_back(
          WithErrorContext("partition.timestamp-formatter", [&] { return TimePattern(*format); }));
      return;
    }
    formats_ = {TimePattern("y-M-d"), TimePattern("y-M-d H:m:s")};
    for (size_t digits = 1; digits <= 9; ++digits) {
      formats_.emplace_back("y-M-d H:m:s." + std::string(digits, 'S'));
    }
  }

  // In wall millis.
  std::optional<int64_t> TimeOf(const PartitionValues& values) const {
    const std::optional<std::string> text = FillTemplate(values);
    for (size_t i = 0; text && i < formats_.size(); ++i) {
      if (const std::optional<int64_t> time = formats_[i].Parse(*text)) return time;
    }
    return std::nullopt;
  }

 private:
  // Each $column stands for its value, and of two names that fit, the longer is meant.
  std::optional<std::string> FillTemplate(const PartitionValues& values) const {
    std::string text;
    for (std::string_view rest = template_; !rest.empty();) {
      std::optional<size_t> column;
      for (size_t c = 0; c < columns_.size(); ++c) {
        const bool longer = !column || columns_[c].size() > columns_[*column].size();
        if (longer && rest.starts_with("$" + columns_[c])) column = c;
      }
      const std::optional<std::string> piece =
          column ? values[*column] : std::string(1, rest.front());
      if (!piece) return std::nullopt;
      text += *piece;
      rest.remove_prefix(1 + (column ? columns_[*column].size() : 0));
    }
    return text;
  }

  std::vector<std::string> columns_;
  std::string template_;
  std::vector<TimePattern> formats_;
};

bool GoesByValues(const TableOptions& options) {
  const std::string& strategy = options.partition_expiry_strategy;
  if (strategy == "values-time" || strategy == "update-time") return strategy == "values-time";
  Fail(Errc::kUnsupported,
       "lakevec lacks partition.expiration-strategy={}; use values-time or update-time", strategy);
}

// Returns the expired partitions in the order of their values, up to partition.expiration-max-num.
std::vector<std::string> ExpiredPartitions(const Version& version) {
  const Definition& definition = *version.definition;
  const TableOptions& options = definition.options;
  if (!options.partition_retention_millis || definition.partition.indexes.empty()) return {};
  const int64_t now = NowMillis();
  std::map<std::string, int64_t> newest_files;
  for (const auto& [id, bucket] : version.buckets) {
    for (const ManifestEntry& entry : bucket->files()) {
      int64_t& newest = newest_files[id.partition];
      newest = std::max(newest, entry.file.creation_millis.value_or(now));
    }
  }
  const auto clock =
      GoesByValues(options) ? std::optional(PartitionClock(definition)) : std::nullopt;
  const int64_t cutoff = (clock ? WallMillis(now) : now) - *options.partition_retention_millis;
  std::map<PartitionValues, std::string> expired;
  for (const auto& [partition, newest_file] : newest_files) {
    const PartitionValues values = ValuesOf(definition, partition);
    const std::optional<int64_t> time = clock ? clock->TimeOf(values) : newest_file;
    if (time && *time < cutoff) expired[values] = partition;
  }
  std::vector<std::string> first;
  for (const auto& [values, partition] : expired) {
    if (std::ssize(first) < options.partitions_expired_at_once) first.push_back(partition);
  }
  return first;
}

}  // namespace

void CheckPartitionExpiryOptions(const Definition& definition) {
  if (!definition.options.partition_retention_millis) return;
  Require(!definition.partition.indexes.empty(),
          "partition.expiration-time needs a table with partitions");
  if (GoesByValues(definition.options)) PartitionClock{definition};
}

int64_t ExpirePartitions(Context& context, WriteTurn& turn) {
  std::vector<std::string> expired;
  turn.Retry(context, [&](const VersionPtr& base) {
    expired = ExpiredPartitions(*base);
    if (expired.empty()) return Attempt::kDone;
    base->definition->CheckWritable();
    const OperationRecord operation{"expire_partitions"};
    Commit commit{.kind = kOverwriteCommit, .properties = EncodeOperations({&operation, 1})};
    for (const auto& [id, bucket] : base->buckets) {
      if (std::ranges::count(expired, id.partition) > 0) commit.buckets[id] = bucket->With({}, {});
    }
    return TryCommit(context, turn, *base, commit) ? Attempt::kDone : Attempt::kLost;
  });
  return std::ssize(expired);
}

}  // namespace lakevec
