// The rows in which two versions of a table differ. It needs no changelog, and none of the
// snapshots between the two.
//
// Data files are immutable, so a stored row that both versions show has not changed, and is not
// read. The other rows are paired by key. A key that only one version has was inserted or deleted.
// Where both have it, the values are compared, since a compaction rewrites rows without changing
// them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

inline constexpr const char* kChangeColumn = "_change";

// Yields one row for each key that differs, in no particular order. For one thread at a time.
class ChangeScanner {
 public:
  // Only the `columns` of `after` are compared and returned. `before` has them by field id, or else
  // as nulls. A deleted row has the values that it had in `before`.
  ChangeScanner(Context& context, VersionPtr before, VersionPtr after, std::vector<size_t> columns);

  // The columns, and then kChangeColumn.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // Null at the end. After a failure, the next call tries the same rows again.
  std::shared_ptr<arrow::RecordBatch> Next(Context& context);

 private:
  // The buckets of each version in which some set of keys can lie.
  struct BucketGroup {
    std::vector<const Bucket*> before;
    std::vector<const Bucket*> after;
  };

  // One key's rows in `unpaired_`. The source is RowRef::kNull where a version lacks the key.
  struct RowPair {
    RowRef before;
    RowRef after;
  };

  void GroupBuckets();
  std::shared_ptr<arrow::Schema> ChooseSchema(Context& context) const;
  void OpenGroup(Context& context, const BucketGroup& group);
  bool PairSomeKeys(Context& context);
  Columns TakeOldRows(Context& context, std::span<const RowRef> rows) const;
  std::shared_ptr<arrow::RecordBatch> Compare(Context& context,
                                              std::span<const RowPair> pairs) const;

  const VersionPtr before_;
  const VersionPtr after_;
  const std::vector<size_t> columns_;
  std::vector<std::optional<size_t>> old_positions_;  // Of each of `columns_`, in `before_`.
  std::vector<size_t> old_columns_;                   // Those of them that exist.
  std::shared_ptr<arrow::Schema> schema_;
  std::deque<BucketGroup> groups_;  // Those that are not yet open.

  // The open group's parts, first those of `before_`. They hide the rows that both versions show,
  // and those that have been paired.
  LsmTree unpaired_;
  std::vector<std::shared_ptr<Bitmap>> hidden_;  // The parts' bitmaps, to be changed.
  uint32_t old_parts_ = 0;
  std::vector<RowPair> pairs_;
  std::deque<BatchRange> batches_;  // The ranges of `pairs_` that are still to be compared.
  arrow::RecordBatchVector ready_;  // The last is returned next.
};

}  // namespace lakevec
