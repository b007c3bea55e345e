#include "lakevec/table/upkeep/upkeep.h"

#include "lakevec/base/system.h"
#include "lakevec/table/schema/features.h"
#include "lakevec/table/upkeep/automatic_tags.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/partition_expiry.h"
#include "lakevec/table/upkeep/tags.h"

namespace lakevec {

void CheckUpkeepOptions(const Definition& definition) {
  RefuseUnsupportedOptions(definition.schema.options, Access::kExpire);
  RefuseUnsupportedOptions(definition.schema.options, Access::kTag);
  CheckAutomaticTagOptions(definition.options);
  CheckPartitionExpiryOptions(definition);
}

int64_t LastUpkeepMillis(const Version& version) {
  if (!version.snapshot) return NowMillis();
  return version.snapshot->by_lakevec() ? version.snapshot->time_millis : 0;
}

UpkeepResult KeepUp(Context& context, WriteTurn& turn, int64_t last_millis) {
  // Other engines can give any tag a lifetime, but reading every tag is too much for each write.
  constexpr int64_t kTagCheckMillis = 60'000;
  const auto is_due = [&](int64_t interval) {
    return interval == 0 || last_millis == 0 || NowMillis() / interval > last_millis / interval;
  };
  UpkeepResult result;
  const auto perform = [&](std::string_view failure, const std::function<void()>& duty) {
    try {
      duty();
    } catch (const Error& error) {
      if (error.code() == Errc::kCancelled) throw;
      context.Warn(fmt::format("{}: {}", failure, error.what()));
    }
  };

  // In Java's order: a tag is made before its snapshot can expire, and a consumer goes before the
  // snapshots that it holds.
  const VersionPtr latest = turn.Latest();
  const TableOptions& options = latest->definition->options;
  perform("automatic tags were not made", [&] {
    result.created_tags = CreateAutomaticTags(turn, *latest);
    if (result.created_tags > 0) result.expired_tags = TrimAutomaticTags(turn, *latest);
  });
  if (options.tags_expire && (options.tag_retention_millis || is_due(kTagCheckMillis))) {
    perform("old tags were not expired", [&] { result.expired_tags += ExpireTags(turn, *latest); });
  }
  if (options.partition_retention_millis && is_due(options.partition_check_millis)) {
    perform("old partitions were not expired",
            [&] { result.expired_partitions = ExpirePartitions(context, turn); });
  }
  perform("old snapshots were not expired", [&] {
    result.expired_consumers = ExpireConsumers(turn, *latest);
    result.expired_snapshots = ExpireOldSnapshots(context, turn, *latest);
  });
  return result;
}

}  // namespace lakevec
