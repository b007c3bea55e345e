#include "lakevec/table/version/row_selection.h"

#include <algorithm>
#include <map>

#include "lakevec/base/parallel_io.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

// This many rows are evaluated as quickly as an index could answer for them, so none is built.
constexpr size_t kFewRowsToFilter = 256;

// Finds the rows of one file that pass a predicate. Each condition is tested only on the rows that
// are still undecided.
class FileFilter {
 public:
  FileFilter(Context& context, const DataFile& file) : context_(context), file_(file) {}

  // Removes from `rows` those that do not pass.
  void Apply(const Predicate& predicate, Bitmap& rows) const {
    using Op = Predicate::Op;
    if (rows.count() == 0) return;
    context_.Check();
    if (predicate.op == Op::kAll) {
      for (const Predicate& child : predicate.children) Apply(child, rows);
    } else if (predicate.op == Op::kIsTrue && !predicate.negated) {
      Apply(predicate.children[0], rows);
    } else if (predicate.op == Op::kIsTrue) {
      RemovePassing(predicate.children, rows);
    } else if (!predicate.subject) {  // It is an OR, or else NULL, which has no children.
      Bitmap failing = rows;
      RemovePassing(predicate.children, failing);
      rows.Subtract(failing);
    } else if (const auto index = IndexFor(predicate, rows.count())) {
      rows.IntersectWith(index->Passing(predicate));
    } else {
      rows = Evaluate(predicate, rows);
    }
  }

 private:
  void RemovePassing(std::span<const Predicate> conditions, Bitmap& rows) const {
    for (const Predicate& condition : conditions) {
      Bitmap passing = rows;
      Apply(condition, passing);
      rows.Subtract(passing);
    }
  }

  std::shared_ptr<const ValueIndex> IndexFor(const Predicate& leaf, size_t rows) const {
    if (!leaf.IsIndexableLeaf()) return nullptr;
    return file_.value_indexes().Find(context_, file_, *leaf.subject, rows > kFewRowsToFilter);
  }

  Bitmap Evaluate(const Predicate& leaf, const Bitmap& rows) const {
    const std::vector<uint32_t> starts = file_.ChunkStarts(context_, ColumnsRead(leaf));
    const size_t at_once = Evaluator::RowsAtOnce(leaf);
    Bitmap passing(rows.size());
    std::mutex mutex;  // Guards `passing`.
    ParallelReads(context_, file_.remote(), starts.size() - 1, [&](size_t chunk) {
      const size_t first = starts[chunk];
      const size_t end = starts[chunk + 1];
      Evaluator evaluator([&](size_t column) {
        return file_.Chunks(context_, column).Read(context_, first, end, Reuse::kLikely);
      });
      for (size_t row = rows.NextPresent(first, end); row < end;) {
        Evaluator::Rows some;
        for (; row < end && some.size() < at_once; row = rows.NextPresent(row + 1, end))
          some.push_back(row - first);
        some = evaluator.Passing(leaf, std::move(some));
        for (uint32_t& position : some) position += first;
        const std::lock_guard lock(mutex);
        passing.SetEach(some);
      }
    });
    return passing;
  }

  Context& context_;
  const DataFile& file_;
};

void HideFailing(Context& context, const Predicate& predicate, Part& part) {
  if (part.live_rows() == 0) return;
  part.file->CheckRows(context);
  Bitmap rows = part.hidden ? *part.hidden : Bitmap(part.file->rows());
  rows.Invert();
  FileFilter(context, *part.file).Apply(predicate, rows);
  if (rows.count() == part.live_rows()) return;
  rows.Invert();
  part.hidden = std::make_shared<Bitmap>(std::move(rows));
}

std::vector<Bounds> PartitionBounds(const BucketLayout& bucket) {
  const Definition& definition = *bucket.definition();
  std::vector<Bounds> bounds(definition.width());
  const std::vector<Datum> values = DecodeRow(definition.partition.types, bucket.id().partition);
  for (size_t i = 0; i < values.size(); ++i) {
    bounds[definition.partition.indexes[i]] = {values[i], values[i], IsNull(values[i]),
                                               !IsNull(values[i])};
  }
  return bounds;
}

// A file's statistics are laid out by the schema that it was written with.
Bounds FileBounds(const BucketLayout& bucket, const DataFileMeta& file, const Field& wanted) {
  const auto written_as = bucket.store().SchemaOf(bucket.definition(), file);
  std::vector<Field> fields;
  if (file.value_stats_columns) {
    for (const size_t index : written_as->IndexesOf(*file.value_stats_columns)) {
      fields.push_back(written_as->fields[index]);
    }
  } else {
    fields = WrittenFields(*written_as, file);
  }
  const size_t i = std::ranges::find(fields, wanted.id, &Field::id) - fields.begin();
  // Writers disagree on how NaN enters the bounds of floats.
  if (i == fields.size() || fields[i].type != wanted.type || wanted.type.is_real() ||
      wanted.type.is_nested() || wanted.type.is_blob()) {
    return {};
  }
  std::vector<DataType> types;
  for (const Field& field : fields) types.push_back(field.type);
  const auto& null_counts = file.value_stats.null_counts;
  const int64_t nulls =
      null_counts && i < null_counts->size() ? (*null_counts)[i].value_or(-1) : -1;
  return {DecodeRow(types, file.value_stats.min)[i], DecodeRow(types, file.value_stats.max)[i],
          nulls != 0, nulls != file.rows};
}

bool StatisticsAllow(const BucketLayout& bucket, size_t part, const Filter& filter) {
  if (part >= bucket.parts().size()) return true;  // It was merged in memory.
  std::map<size_t, Bounds> known;
  return MayMatch(filter.predicate(), [&](size_t column) {
    const auto [bounds, is_new] = known.try_emplace(column);
    if (is_new) bounds->second = PartBounds(bucket, part, column);
    return bounds->second;
  });
}

}  // namespace

Bounds PartBounds(const BucketLayout& bucket, size_t part, size_t column) try {
  return FileBounds(bucket, bucket.files()[bucket.OriginOf(part, column).file].file,
                    bucket.definition()->stored[column]);
} catch (const Error&) {
  return {};
}

bool PartitionMayMatch(const BucketLayout& bucket, const Filter& filter) {
  const std::vector<Bounds> bounds = PartitionBounds(bucket);
  return MayMatch(filter.predicate(), [&](size_t column) { return bounds[column]; });
}

LsmTree SelectRows(Context& context, const BucketLayout& bucket, LsmTree tree,
                   const Filter& filter) {
  ParallelReads(context, AnyRemote(tree.parts), tree.parts.size(), [&](size_t p) {
    Part& part = tree.parts[p];
    if (part.live_rows() > 0 && !StatisticsAllow(bucket, p, filter)) part = AllHidden(part.file);
    HideFailing(context, filter.predicate(), part);
  });
  return tree;
}

LsmTree SelectRows(Context& context, LsmTree tree, const Predicate& predicate) {
  ParallelReads(context, AnyRemote(tree.parts), tree.parts.size(),
                [&](size_t p) { HideFailing(context, predicate, tree.parts[p]); });
  return tree;
}

}  // namespace lakevec
