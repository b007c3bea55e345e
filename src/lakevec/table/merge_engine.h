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
#include "lakevec/table/aggregate.h"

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
};

// The versions of some keys, in key order. Those of one key lie together, oldest first.
struct KeyGroups {
  std::vector<RowRef> rows;
  std::vector<uint32_t> starts = {0};  // One more than there are keys.

  size_t size() const { return starts.size() - 1; }
  void Add(std::span<const RowVersion> versions);
};

class MergeEngine {
 public:
  enum class Kind { kDeduplicate, kFirstRow, kPartialUpdate, kAggregation };

  // Throws if the options that concern merging are wrong or unsupported.
  explicit MergeEngine(const Schema& schema);

  Kind kind() const { return kind_; }
  std::string_view name() const;

  // Whether the result depends on the values of older versions, and not only on their order.
  bool reads_old_values() const { return kind_ >= Kind::kPartialUpdate || !sequence_.empty(); }
  // Whether -D makes an engine that accumulates start afresh.
  bool clears_on_delete() const { return remove_on_delete_; }
  // The columns that order versions. A delete must carry the row's own values in these.
  std::vector<size_t> OrderingColumns() const;

  // These throw kInvalidArgument, naming the option that would allow the operation.
  void CheckRetraction(RowKind kind) const;
  void CheckDeleteByKey() const;

  // Drops the versions that cannot affect the result, judging by their kinds alone.
  void Prune(std::vector<RowVersion>& versions) const;

  // One stored row for each key, which is a retraction if the key ends up deleted. Key i has the
  // rows from starts[i] - starts[0] up to starts[i + 1] - starts[0], which have been pruned.
  Columns Merge(const Columns& versions, std::span<const uint32_t> starts) const;

 private:
  class Fold;

  // Columns of a partial-update table that change together, when the `order` columns advance.
  struct SequenceGroup {
    std::vector<size_t> order;
    std::vector<size_t> members;
    bool removes_row = false;
  };

  void ReadSequenceGroups(const Schema& schema, const Options& options);
  void ReadAggregates(const Schema& schema, const Options& options);

  Kind kind_ = Kind::kDeduplicate;
  std::vector<Field> fields_;
  bool ignore_delete_ = false;
  bool remove_on_delete_ = false;
  std::vector<size_t> sequence_;
  bool descending_ = false;
  std::vector<SequenceGroup> groups_;
  std::vector<size_t> ungrouped_;                     // Columns in neither the key nor a group.
  std::vector<std::optional<Aggregate>> aggregates_;  // By column.
};

}  // namespace lakevec
