#include "lakevec/table/commit/ownership.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/catalog/rest_table.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {

void MarkOwned(Properties& options) {
  options.erase("write.compaction-skip");
  options["write-only"] = "true";
  options[kCompactorOption] = "true";
}

void MarkReleased(Properties& options) {
  options.erase("write.compaction-skip");
  options.erase("write-only");
  options[kCompactorOption] = "false";  // Without the key, the next write could adopt the table.
}

void MarkCatalog(const Store& store, Properties& options) {
  if (store.server()) options[kCatalogOption] = store.server()->catalog_uri();
}

void RefuseToBypassCatalog(const Version& version) {
  const Properties& options = version.definition->schema.options;
  const auto uri = options.find(kCatalogOption);
  if (uri == options.end() || version.store->server()) return;
  Fail(
      Errc::kUnsupported,
      "the table at {} belongs to the REST catalog at {}, whose server would not see a change made "
      "by its path. Open it through that catalog (lakevec.catalog, or --catalog). If this is a "
      "copy that no catalog has, reset its option {}",
      version.store->root(), Printable(uri->second), kCatalogOption);
}

bool IsAdoptable(const Version& version) {
  if (version.definition->schema.options.contains(kCompactorOption) || !version.snapshot ||
      !version.snapshot->by_lakevec()) {
    return false;
  }
  const Store& store = *version.store;
  return std::ranges::all_of(
      ReadSnapshots(store, store.snapshots().EarliestId(), version.snapshot_id()),
      &Snapshot::by_lakevec);
}

std::string DescribeNotOwned(const Version& version) {
  const std::optional<bool> marked = version.definition->options.lakevec_compacts;
  const char* reason = !marked   ? "another engine may be compacting it"
                       : *marked ? "write-only has been turned off, so other engines compact it"
                                 : "it has been released to other engines";
  return fmt::format(
      "lakevec does not own the table at {}: {}, and a second compactor would bring deleted rows "
      "back. To change the table, stop its jobs and claim it (lakevec claim). Reading, "
      "searching and a side index need no claim",
      version.store->root(), reason);
}

std::string DescribeRivalCompaction(const Snapshot& compaction) {
  return fmt::format(
      "another engine (user '{}') compacted the table in snapshot {} although lakevec owns it, "
      "which "
      "can bring deleted rows back, so lakevec has stopped writing. Stop that job, or restart it "
      "without overriding write-only. Then run verify to see the damage, and claim to undo it and "
      "go on",
      Printable(compaction.commit_user), compaction.id);
}

}  // namespace lakevec
