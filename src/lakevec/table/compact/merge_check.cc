#include "lakevec/table/compact/merge_check.h"

#include "lakevec/table/files/data_file_writer.h"
#include "lakevec/table/files/merge_rows.h"

namespace lakevec {

void CheckMerges(Context& context, const Bucket& bucket, size_t first_run) {
  constexpr size_t kKeysAtOnce = 4096;
  const Definition& definition = *bucket.definition();
  if (!definition.engine.can_fail()) return;
  const auto tree = bucket.reader().Stored(context);
  const std::span runs(tree->runs);
  std::vector<KeyLookup> older;
  for (size_t r = 0; r < first_run; ++r)
    older.emplace_back(context, tree->parts, runs.subspan(r, 1));

  KeyGroups groups;
  const auto check = [&] {
    SplitOnOverflow(0, groups.size(), [&](size_t begin, size_t end) {
      CheckNotNull(definition, MergeStoredRows(context, definition, tree->parts, groups, begin, end,
                                               Retractions::kDrop));
    });
    groups = {};
  };
  std::vector<RowVersion> versions;
  for (KeyMerger merger(context, tree->parts, runs.subspan(first_run)); merger.Next();) {
    versions.clear();
    for (size_t r = 0; r < older.size(); ++r) {
      const std::optional<RowRef> row = older[r].Find(merger.key());
      if (!row) continue;
      const auto stamps = tree->parts[row->source].file->ReadStamps(context);
      versions.push_back(
          {*row, stamps->sequences[row->position], stamps->kinds[row->position], runs[r].level});
    }
    versions.insert(versions.end(), merger.versions().begin(), merger.versions().end());
    definition.engine.Prune(versions);
    if (versions.empty() || !definition.engine.FoldsWhenPublished(versions)) continue;
    groups.Add(versions, /*fold=*/true);
    if (groups.size() == kKeysAtOnce) check();
  }
  check();
}

}  // namespace lakevec
