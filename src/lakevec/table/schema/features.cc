#include "lakevec/table/schema/features.h"

#include <algorithm>
#include <array>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

struct FeatureRule {
  Access access;
  std::string_view key;       // A leading * stands for any prefix.
  std::string_view harmless;  // The values that lakevec handles, separated by commas.
};

using enum Access;

// docs/compatibility.md lists these.
constexpr auto kRules = std::to_array<FeatureRule>({
    {kRead, "type", "table"},
    {kRead, "branch", "main"},
    {kRead, "chain-table.enabled", "false"},
    {kRead, "data-evolution.nested-field.enabled", "false"},
    {kRead, "deletion-vectors.merge-on-read", "false"},
    {kRead, "manifest.format", "avro"},
    {kRead, "*.map.storage-layout", "default"},
    {kRead, "pk-clustering-override", "false"},
    {kRead, "postpone.merge-on-read", "false"},
    {kRead, "primary-key.nullable", "false"},
    {kRead, "query-auth.enabled", "false"},
    {kRead, "scan.fallback-branch", ""},
    {kRead, "scan.primary-branch", ""},
    {kRead, "sequence.snapshot-ordering", "false"},
    {kRead, "vector.file.format", "parquet"},
    {kRead, "video-frame-field", ""},

    {kReadWithoutEvolution, "data-evolution.enabled", "false"},
    {kReadWithoutEvolution, "row-tracking.enabled", "false"},
    {kReadWithoutEvolution, "vector.file.format", ""},

    {kWrite, "bucket-function.type", "default"},
    {kWrite, "changelog-producer", "none,input,lookup"},
    {kWrite, "commit.callbacks", ""},
    {kWrite, "data-file.external-paths", ""},
    {kWrite, "deletion-vectors.bitmap64", "false"},
    {kWrite, "file.format", "parquet"},
    {kWrite, "file.format.per.level", ""},
    {kWrite, "metadata.iceberg.storage", "disabled"},
    {kWrite, "metastore.partitioned-table", "false"},
    {kWrite, "pk-full-text.index.columns", ""},
    {kWrite, "record-level.expire-time", ""},
    {kWrite, "write.sequence-number-init-mode", "scan"},

    {kExpire, "changelog.num-retained.max", ""},
    {kExpire, "changelog.num-retained.min", ""},
    {kExpire, "changelog.time-retained", ""},

    {kTag, "metastore.tag-to-partition", ""},
    {kTag, "snapshot.watermark-idle-timeout", ""},
    {kTag, "tag.callbacks", ""},
    {kTag, "tag.create-success-file", "false"},
});

bool Matches(std::string_view pattern, std::string_view key) {
  return pattern.starts_with('*') ? key.ends_with(pattern.substr(1)) : key == pattern;
}

}  // namespace

void RefuseUnsupportedOptions(const Properties& options, Access access) {
  constexpr std::array kVerbs = {"read", "read", "write", "expire", "tag"};
  for (const auto& [key, value] : options) {
    for (const FeatureRule& rule : kRules) {
      if (rule.access != access || !Matches(rule.key, key)) continue;
      if (std::ranges::count(SplitText(rule.harmless, ','), Lower(Trim(value))) > 0) continue;
      // The message omits free-form values, since a location or a class name could hold a secret.
      Fail(Errc::kUnsupported, "lakevec cannot {} a table with the option {}{}",
           kVerbs.at(static_cast<size_t>(access)), key, rule.harmless.empty() ? "" : "=" + value);
    }
  }
}

}  // namespace lakevec
