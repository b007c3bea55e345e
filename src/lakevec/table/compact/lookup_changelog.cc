#include "lakevec/table/compact/lookup_changelog.h"

#include <arrow/array/array_base.h>
#include <arrow/compare.h>

#include <algorithm>

#include "lakevec/table/files/merge_rows.h"
#include "lakevec/table/version/run_writer.h"

namespace lakevec {
namespace {

// Finds the rows that a bucket shows without its level 0.
class PublishedRows {
 public:
  PublishedRows(Context& context, const Bucket& bucket)
      : context_(context),
        tree_(bucket.reader().Stored(context)),
        newest_first_(bucket.runs().rend() - static_cast<ptrdiff_t>(bucket.upper_runs()),
                      bucket.runs().rend()),
        lookup_(context, tree_->parts, newest_first_) {}

  const std::vector<Part>& parts() const { return tree_->parts; }

  // The newest row above level 0 is the whole result: see MergeEngine::looks_up.
  std::optional<RowRef> Find(std::string_view key) {
    const std::optional<RowRef> row = lookup_.Find(key);
    return row && !IsRetraction(KindOf(*row)) ? row : std::nullopt;
  }

  RowKind KindOf(RowRef row) const {
    return parts()[row.source].file->ReadStamps(context_)->kinds[row.position];
  }

 private:
  Context& context_;
  const std::shared_ptr<const LsmTree> tree_;
  const std::vector<SortedRun> newest_first_;
  KeyLookup lookup_;
};

size_t AverageRowBytes(std::span<const ManifestEntry> files, std::span<const ManifestEntry> more) {
  size_t bytes = 0;
  size_t rows = 1;
  for (const std::span<const ManifestEntry> some : {files, more}) {
    for (const ManifestEntry& entry : some) {
      bytes += entry.file.size;
      rows += entry.file.rows;
    }
  }
  return bytes / rows;
}

class LookupChangelog {
 public:
  LookupChangelog(Context& context, const Bucket& before, const Bucket& after,
                  bool omits_equal_rows, NewFiles& new_files)
      : context_(context),
        definition_(*after.definition()),
        options_(definition_.options),
        omits_equal_rows_(omits_equal_rows || options_.changelog_omits_equal_rows),
        old_rows_(context, before),
        new_rows_(context, after),
        parts_(old_rows_.parts()),
        // An update takes two rows.
        writer_(context, after, new_files, 2 * AverageRowBytes(before.files(), after.files()),
                FileRole::kChangelog),
        level_(after.upper_runs() > 0 ? after.runs()[after.upper_runs() - 1].level : 1) {
    parts_.insert(parts_.end(), new_rows_.parts().begin(), new_rows_.parts().end());
    for (size_t c = 0; c < definition_.width(); ++c) {
      const bool is_ignored =
          options_.changelog_omits_equal_rows &&
          std::ranges::count(options_.changelog_uncompared_columns, definition_.stored[c].name) > 0;
      if (!is_ignored) compared_columns_.push_back(c);
    }
  }

  // Writes the changes of the keys in the level-0 files of `written`.
  std::vector<ManifestEntry> Write(const Bucket& written) {
    context_.BeginStage("writing the changelog");
    const auto tree = written.reader().Stored(context_);
    const auto level0 = std::span(written.runs()).subspan(written.upper_runs());
    for (KeyMerger merger(context_, tree->parts, level0); merger.Next();) {
      definition_.engine.Prune(merger.versions());
      if (!merger.versions().empty()) AddChange(merger.key());
      if (changes_.size() == writer_.keys_per_round()) Flush();
    }
    Flush();
    std::vector<ManifestEntry> entries = writer_.entries();
    for (ManifestEntry& entry : entries) entry.file.level = level_;  // As Java labels them.
    return entries;
  }

 private:
  void AddChange(std::string_view key) {
    const bool keeps_first_row = definition_.engine.kind() == MergeKind::kFirstRow;
    const std::optional<RowRef> old_row = old_rows_.Find(key);
    if (old_row && keeps_first_row) return;
    std::optional<RowRef> new_row = new_rows_.Find(key);
    // Under first-row, Java sends a key's first row with the kind that it came with, even +U.
    const RowKind first_kind =
        new_row && keeps_first_row ? new_rows_.KindOf(*new_row) : RowKind::kInsert;
    if (new_row) new_row->source += old_rows_.parts().size();

    if (old_row && new_row) {
      const bool needs_old_row = omits_equal_rows_ || !options_.changelog_omits_update_before;
      if (needs_old_row) AddRow(*old_row, RowKind::kUpdateBefore);
      AddRow(*new_row, RowKind::kUpdateAfter);
    } else if (new_row) {
      AddRow(*new_row, first_kind);
    } else if (old_row && !options_.changelog_omits_deletes) {
      AddRow(*old_row, RowKind::kDelete);
    } else {
      return;
    }
    changes_.starts.push_back(changes_.rows.size());
  }

  void AddRow(RowRef row, RowKind kind) {
    changes_.rows.push_back(row);
    kinds_.push_back(kind);
  }

  void Flush() {
    writer_.Write(changes_.size(), KeyByteEstimator(context_, definition_, parts_, changes_),
                  [&](size_t begin, size_t end) { return RowsOfChanges(begin, end); });
    changes_ = {};
    kinds_.clear();
    ReleaseLargeFiles(context_, parts_);
  }

  Columns RowsOfChanges(size_t begin, size_t end) const {
    const uint32_t first = changes_.starts[begin];
    const auto rows = std::span(changes_.rows).subspan(first, changes_.starts[end] - first);
    Columns batch =
        TakeRows(context_, definition_, parts_, rows, FirstColumns(definition_.stored.size()));
    std::vector<RowRef> kept;
    std::vector<Datum> kinds;
    for (uint32_t row = 0; row < rows.size(); ++row) {
      const RowKind kind = kinds_[first + row];
      if (kind == RowKind::kUpdateBefore && omits_equal_rows_ && EqualsNextRow(batch, row)) {
        ++row;
      } else if (kind != RowKind::kUpdateBefore || !options_.changelog_omits_update_before) {
        kept.push_back({0, row});
        kinds.emplace_back(static_cast<int64_t>(kind));
      }
    }
    if (kept.size() < rows.size()) batch = GatherRows(batch, kept);
    const size_t column = definition_.kind_column();
    batch[column] = BuildColumn(definition_.stored[column].type, kinds);
    return batch;
  }

  // As in Java, NaN equals itself, and -0.0 differs from 0.0.
  bool EqualsNextRow(const Columns& batch, int64_t row) const {
    const auto rules = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
    return std::ranges::all_of(compared_columns_, [&](size_t c) {
      return arrow::ArrayRangeEquals(*batch[c], *batch[c], row, row + 1, row + 1, rules);
    });
  }

  Context& context_;
  const Definition& definition_;
  const TableOptions& options_;
  const bool omits_equal_rows_;
  std::vector<size_t> compared_columns_;
  PublishedRows old_rows_;
  PublishedRows new_rows_;
  std::vector<Part> parts_;  // Those of `old_rows_`, and then those of `new_rows_`.
  RunWriter writer_;
  const int32_t level_;
  KeyGroups changes_;           // The one or two rows of each key that is not yet written.
  std::vector<RowKind> kinds_;  // For each of `changes_.rows`.
};

bool OwesChangelog(const Bucket& written) {
  return written.has_level0() &&
         written.definition()->options.changelog_producer == ChangelogProducer::kLookup;
}

}  // namespace

std::vector<ManifestEntry> WriteLookupChangelog(Context& context, const Bucket& before,
                                                const Bucket& after, NewFiles& new_files) {
  if (!OwesChangelog(before)) return {};
  return LookupChangelog(context, before, after, /*omits_equal_rows=*/false, new_files)
      .Write(before);
}

std::vector<ManifestEntry> WriteReplayChangelog(Context& context, const Bucket& replayed,
                                                const Bucket& before, const Bucket& after,
                                                NewFiles& new_files) {
  if (!OwesChangelog(replayed)) return {};
  return LookupChangelog(context, before, after, /*omits_equal_rows=*/true, new_files)
      .Write(replayed);
}

}  // namespace lakevec
