// How the versions of one key become one row: Paimon's four merge engines.
//
// The engine works on *stored* batches, which hold the table's columns and then _SEQUENCE_NUMBER
// and _VALUE_KIND. The write buffer, compaction and merge-on-read all use it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/format/schema.h"
#include "lakevec/table/schema/aggregate.h"
#include "lakevec/table/schema/table_options.h"

namespace lakevec {

// The values of _VALUE_KIND.
enum class RowKind : int8_t { kInsert = 0, kUpdateBefore = 1, kUpdateAfter = 2, kDelete = 3 };

inline bool IsRetraction(RowKind kind) {
  return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete;
}

struct RowVersion {
  RowRef row;
  int64_t sequence = 0;
  RowKind kind = RowKind::kInsert;
  int32_t level = 0;
};

// The versions of some keys, in key order. Those of one key lie together, oldest first.
struct KeyGroups {
  std::vector<RowRef> rows;
  std::vector<uint32_t> starts = {0};  // One more than there are keys.
  std::vector<uint8_t> folds;          // For each key, whether the merge engine runs on it.

  size_t size() const { return starts.size() - 1; }
  // A key with one version keeps it as it is, unless `fold` is set.
  void Add(std::span<const RowVersion> versions, bool fold = false);
};

class MergeEngine {
 public:
  // Throws if the options that concern merging are wrong or unsupported.
  MergeEngine(const Schema& schema, const TableOptions& table);

  MergeKind kind() const { return kind_; }
  std::string name() const;

  // Whether the result depends on the values of older versions, and not only on their order.
  bool reads_old_values() const { return kind_ >= MergeKind::kPartialUpdate || !sequence_.empty(); }
  // Whether a compaction looks up the old row of each level-0 key, and stores what the two merge
  // to. A row above level 0 is then a whole result, which replaces the key's rows in older levels
  // instead of adding to them. Deletion vectors, changelog-producer=lookup and force-lookup each
  // bring this about.
  bool looks_up() const { return looks_up_; }
  // Whether -D makes an engine that accumulates start afresh.
  bool clears_on_delete() const { return remove_on_delete_; }
  // The columns that order versions. A delete must carry the deleted row's values in these columns.
  std::vector<size_t> OrderingColumns() const;
  // Orders two values of a sequence.field. Nulls come first in either direction.
  int CompareSequence(const Datum& a, const Datum& b) const;
  // Whether merging can throw, as when a sum overflows or a NOT NULL column would become null.
  bool can_fail() const { return can_fail_; }

  // Whether the engine must run on these pruned versions, the newest of which is at level 0. If it
  // looks_up(), Java runs it even on a key's only version, and that can change the row: a
  // retracted sum turns negative, and a sequence group without a sequence value is cleared.
  bool FoldsWhenPublished(std::span<const RowVersion> versions) const;
  bool changes_lone_insert() const { return looks_up_ && changes_lone_insert_; }

  // These throw kInvalidArgument, naming the option that would allow the operation.
  void CheckRetraction(RowKind kind) const;
  void CheckDeleteByKey() const;

  // Drops the versions that cannot affect the result, judging by their kinds and levels alone.
  void Prune(std::vector<RowVersion>& versions) const;

  // Returns one stored row for each of the keys `begin` to `end` of `groups`. The row is a
  // retraction if the key ends up deleted. `versions` holds exactly those keys' rows, already
  // pruned.
  Columns Merge(const Columns& versions, const KeyGroups& groups, size_t begin, size_t end) const;

 private:
  class BatchMerger;

  // Columns of a partial-update table that change together, when the `order` columns advance.
  struct SequenceGroup {
    std::vector<size_t> order;
    std::vector<size_t> members;
    bool removes_row = false;
  };

  void ReadSequenceGroups(const Schema& schema, const Options& options, const TableOptions& table);
  void ReadAggregates(const Schema& schema, const Options& options);

  MergeKind kind_;
  std::vector<Field> fields_;
  bool ignore_delete_;
  bool deletion_vectors_;
  bool looks_up_;
  bool remove_on_delete_ = false;
  bool can_fail_ = false;
  bool changes_lone_insert_ = false;
  std::vector<size_t> sequence_;
  bool descending_;
  std::vector<SequenceGroup> groups_;
  std::vector<size_t> ungrouped_;                     // Columns in neither the key nor a group.
  std::vector<std::optional<Aggregate>> aggregates_;  // By column.
};

}  // namespace lakevec
