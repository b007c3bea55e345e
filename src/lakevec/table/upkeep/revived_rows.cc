#include "lakevec/table/upkeep/revived_rows.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

// Looks a key up in every run of a tree, since a damaged tree can have it in several.
class VersionLookup {
 public:
  VersionLookup(Context& context, std::shared_ptr<const LsmTree> tree, size_t first_run = 0)
      : context_(context), tree_(std::move(tree)) {
    for (const SortedRun& run : std::span(tree_->runs).subspan(first_run)) {
      lookups_.emplace_back(context, tree_->parts, std::span(&run, 1));
    }
  }

  // Whether a live row of `key` passes test(sequence, kind).
  bool Has(std::string_view key, const std::function<bool(int64_t, RowKind)>& test) {
    return std::ranges::any_of(lookups_, [&](KeyLookup& lookup) {
      const std::optional<RowRef> row = lookup.Find(key);
      if (!row) return false;
      const auto stamps = tree_->parts[row->source].file->ReadStamps(context_);
      return test(stamps->sequences[row->position], stamps->kinds[row->position]);
    });
  }

 private:
  Context& context_;
  std::shared_ptr<const LsmTree> tree_;
  std::vector<KeyLookup> lookups_;
};

std::string KeyText(Context& context, const Definition& definition, const Part& part,
                    uint32_t row) {
  const RowRef place{0, row};
  const ColumnSet& key = definition.primary_key;
  const Columns columns = TakeRows(context, definition, {&part, 1}, {&place, 1}, key.indexes);
  std::vector<std::string> values;
  for (size_t i = 0; i < columns.size(); ++i) {
    values.push_back(FormatDatum(key.types[i], ColumnView(*columns[i])[0]));
  }
  return Join(values);
}

// Counts the rows that the compaction from `before` to `after` revived and that are still live in
// `now`. A compaction keeps sequence numbers, so a legitimate row of `after` was either visible in
// `before` with the same number, or comes from a row that was waiting at level 0.
void CompareBuckets(Context& context, const Bucket& before, const Bucket& after, const Bucket& now,
                    RevivedRows& revived) {
  const auto was_visible = before.reader().Visible(context);
  VersionLookup visible(context, was_visible);
  VersionLookup waiting(context, before.reader().Stored(context), before.upper_runs());
  VersionLookup current(context, now.reader().Visible(context));
  const bool deduplicates = now.definition()->engine.kind() == MergeKind::kDeduplicate;
  const auto can_make_row = [&](int64_t /*sequence*/, RowKind kind) {
    return !deduplicates || !IsRetraction(kind);
  };
  const auto tree = after.reader().Visible(context);
  for (const Part& part : tree->parts) {
    context.Check();
    const auto old = std::ranges::find(was_visible->parts, part.file, &Part::file);
    const bool is_new = old == was_visible->parts.end();
    if (!is_new && !old->hidden) continue;
    const auto keys = part.file->ReadKeys(context);
    const auto stamps = part.file->ReadStamps(context);
    for (uint32_t row = part.NextLive(0); row < keys->size(); row = part.NextLive(row + 1)) {
      const std::string_view key = (*keys)[row];
      const auto is_this_row = [&](int64_t sequence, RowKind /*kind*/) {
        return sequence == stamps->sequences[row];
      };
      const bool came_back = is_new
                                 ? !visible.Has(key, is_this_row) && !waiting.Has(key, can_make_row)
                                 : old->Hides(row) && now.definition()->unique_above_level0;
      if (!came_back || !current.Has(key, is_this_row)) continue;
      if (revived.rows++ == 0) revived.example_key = KeyText(context, *now.definition(), part, row);
    }
  }
}

}  // namespace

std::vector<RevivedRows> FindRevivedRows(Context& context, const Version& version,
                                         std::span<const Snapshot> history) {
  Store& store = *version.store;
  const auto load = [&](const Snapshot& snapshot) {
    return Version::Load(version.store, version.definition, snapshot, &version);
  };
  std::vector<RevivedRows> found;
  bool lakevec_has_written = false;
  for (size_t i = 1; i < history.size(); ++i) {
    lakevec_has_written |= history[i - 1].by_lakevec();
    if (!(lakevec_has_written || version.definition->owned()) ||
        !IsForeignCompaction(store, history[i])) {
      continue;
    }
    const Definition then(store.ReadSchema(history[i].schema_id));
    if (!(lakevec_has_written || then.owned()) ||
        then.unique_above_level0 != version.definition->unique_above_level0) {
      continue;
    }
    const VersionPtr before = load(history[i - 1]);
    const VersionPtr after = load(history[i]);
    RevivedRows revived{history[i].id};
    for (const auto& [id, bucket] : after->buckets) {
      const auto old = before->BucketOrEmpty(id);
      if (old->SameContents(*bucket)) continue;
      CompareBuckets(context, *old, *bucket, *version.BucketOrEmpty(id), revived);
    }
    if (revived.rows > 0) found.push_back(std::move(revived));
  }
  return found;
}

}  // namespace lakevec
