#include "lakevec/table/write/key_counts.h"

#include <algorithm>

namespace lakevec {
namespace {

// Tells whether some runs of a bucket have a row for a key, by the key's newest version. That may
// be at level 0, and not yet visible, since it will be published before the new rows are.
class KeyPresence {
 public:
  KeyPresence(Context& context, const Bucket& bucket, std::span<const SortedRun> runs)
      : context_(context),
        bucket_(bucket),
        tree_(bucket.reader().Stored(context)),
        newest_first_(runs.rbegin(), runs.rend()),
        lookup_(context, tree_->parts, newest_first_) {}

  bool Has(std::string_view key) {
    const std::optional<RowRef> row = lookup_.Find(key);
    if (!row || bucket_.files()[row->source].file.retractions == 0) return row.has_value();
    const RowKind kind = tree_->parts[row->source].file->ReadStamps(context_)->kinds[row->position];
    const MergeEngine& engine = bucket_.definition()->engine;
    // The other engines take values out of the row, and keep it.
    if (engine.kind() == MergeKind::kDeduplicate) return !IsRetraction(kind);
    return kind != RowKind::kDelete || !engine.clears_on_delete();
  }

 private:
  Context& context_;
  const Bucket& bucket_;
  const std::shared_ptr<const LsmTree> tree_;
  const std::vector<SortedRun> newest_first_;
  KeyLookup lookup_;
};

// Whether the files, in their order, have rising keys and no retraction.
bool IsOneRunOfInserts(std::span<const ManifestEntry* const> files, std::span<const Part> parts) {
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i]->file.retractions != 0) return false;
    if (i > 0 && parts[i].file->min_key() <= parts[i - 1].file->max_key()) return false;
  }
  return true;
}

}  // namespace

void KeysOfWrites::Add(const Definition& definition, std::span<const Columns> batches,
                       bool deletes) {
  for (const Columns& batch : batches) {
    RouteRows(definition, definition.buckets, batch, keys_.size(), rows_);
    keys_.Append(batch, definition.key.indexes);
  }
  writes_.resize(keys_.size(), deletes_.size());
  deletes_.push_back(deletes);
}

void KeysOfWrites::Sort() {
  for (auto& [id, rows] : rows_) keys_.Sort(rows);
}

void KeysOfWrites::Credit(const BucketId& bucket, std::string_view key, bool existed,
                          std::span<KeyCounts> counts) const {
  std::optional<uint32_t> previous;
  const auto key_of = [&](uint32_t row) { return keys_[row]; };
  for (const uint32_t row : std::ranges::equal_range(rows_.at(bucket), key, {}, key_of)) {
    const uint32_t write = writes_[row];
    if (std::exchange(previous, write) == write) continue;
    if (!deletes_[write]) ++(existed ? counts[write].replaced : counts[write].inserted);
    existed = !deletes_[write];
  }
}

std::vector<KeyCounts> KeyCounter::CountInBucket(
    Context& context, const Bucket& bucket, std::span<const ManifestEntry* const> files) const {
  // Each new file is a run of its own, and they come last.
  const auto runs = std::span(bucket.runs());
  const auto older = runs.first(runs.size() - files.size());
  std::vector<SortedRun> added(runs.begin() + std::ssize(older), runs.end());
  if (IsOneRunOfInserts(files, std::span(bucket.parts()).last(files.size()))) {
    added = {{0, added.front().begin, added.back().end}};
    // So a first load reads nothing.
    if (older.empty() && shared_ == nullptr) {
      KeyCounts all;
      for (const ManifestEntry* entry : files) all.inserted += entry->file.rows;
      return {all};
    }
  }
  std::vector<KeyCounts> counts(writes());
  KeyPresence presence(context, bucket, older);
  for (KeyMerger merger(context, bucket.parts(), added); merger.Next();) {
    if (IsRetraction(merger.versions().back().kind)) continue;
    const bool existed = presence.Has(merger.key());
    if (shared_ != nullptr) {
      shared_->Credit(bucket.id(), merger.key(), existed, counts);
    } else {
      ++(existed ? counts[0].replaced : counts[0].inserted);
    }
  }
  return counts;
}

std::vector<KeyCounts> KeyCounter::Count(Context& context, const Version& version,
                                         std::span<const ManifestEntry> files) {
  std::map<BucketId, std::vector<const ManifestEntry*>> by_bucket;
  for (const ManifestEntry& entry : files) by_bucket[entry.bucket].push_back(&entry);
  std::vector<std::shared_ptr<const Bucket>> stale;
  for (const auto& [id, own] : by_bucket) {
    const auto bucket = version.buckets.at(id);
    const Counted& known = counted_[id];
    if (!known.bucket || !known.bucket->SameContents(*bucket)) stale.push_back(bucket);
  }
  context.ParallelFor(stale.size(), [&](size_t i) {
    const BucketId& id = stale[i]->id();
    std::vector<KeyCounts> counts = CountInBucket(context, *stale[i], by_bucket.at(id));
    counted_.at(id) = {stale[i], std::move(counts)};
  });

  const bool replaces = version.definition->engine.kind() != MergeKind::kFirstRow;
  std::vector<KeyCounts> totals(writes());
  for (const auto& [id, known] : counted_) {
    for (size_t write = 0; write < totals.size(); ++write) {
      totals[write].inserted += known.counts[write].inserted;
      totals[write].replaced += replaces ? known.counts[write].replaced : 0;
    }
  }
  return totals;
}

}  // namespace lakevec
