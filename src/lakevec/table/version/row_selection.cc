#include "lakevec/table/version/row_selection.h"

#include <arrow/array/array_nested.h>

#include <algorithm>
#include <map>

#include "lakevec/base/parallel_io.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

using Op = Predicate::Op;
using Rows = std::vector<uint32_t>;  // Positions in a chunk, ascending.

// Evaluates a predicate on one chunk. Each condition is tested only on the rows still undecided.
class ChunkFilter {
 public:
  ChunkFilter(Context& context, const DataFile& file, size_t chunk)
      : context_(context), file_(file), chunk_(chunk) {}

  Rows Passing(const Predicate& predicate, Rows rows) {
    if (rows.empty()) return rows;
    context_.Check();
    if (predicate.op == Op::kAll) {
      for (const Predicate& child : predicate.children) rows = Passing(child, std::move(rows));
      return rows;
    }
    if (predicate.op == Op::kAny) {
      Rows failing = rows;
      for (const Predicate& child : predicate.children) {
        failing = Without(failing, Passing(child, failing));
      }
      return Without(rows, failing);
    }
    const Column column = Read(predicate.column);
    const ColumnView values(*column);
    if (predicate.op == Op::kCompareColumns) {
      const Column other_column = Read(predicate.other_column);
      const ColumnView others(*other_column);
      std::erase_if(rows,
                    [&](uint32_t row) { return !predicate.Passes(values[row], others[row]); });
    } else if (predicate.op == Op::kArrayContains) {
      KeepContaining(predicate, static_cast<const arrow::ListArray&>(*column), rows);
    } else {
      std::erase_if(rows, [&](uint32_t row) { return !predicate.Passes(values[row]); });
    }
    return rows;
  }

 private:
  Column Read(size_t column) const {
    return file_.ReadChunk(context_, column, chunk_, Reuse::kLikely);
  }

  static Rows Without(const Rows& rows, const Rows& others) {
    Rows rest;
    std::ranges::set_difference(rows, others, std::back_inserter(rest));
    return rest;
  }

  static void KeepContaining(const Predicate& predicate, const arrow::ListArray& arrays,
                             Rows& rows) {
    const ColumnView elements(*arrays.values());
    std::erase_if(rows, [&](uint32_t row) {
      if (arrays.IsNull(row)) return true;
      bool found = false;
      for (int32_t i = arrays.value_offset(row); i < arrays.value_offset(row + 1) && !found; ++i) {
        found = !IsNull(elements[i]) && predicate.Lists(elements[i]);
      }
      return found == predicate.negated;
    });
  }

  Context& context_;
  const DataFile& file_;
  size_t chunk_;
};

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
    if (part.live_rows() == 0) return;
    const auto starts = StatisticsAllow(bucket, p, filter) ? part.file->ChunkStarts(context)
                                                           : std::vector<uint32_t>();
    Bitmap passing(part.file->rows());
    std::mutex mutex;  // Guards `passing`.
    ParallelIo(part.file->remote(), starts.empty() ? 0 : starts.size() - 1, [&](size_t chunk) {
      Rows rows;
      for (uint32_t position = starts[chunk]; position < starts[chunk + 1]; ++position) {
        if (!part.Hides(position)) rows.push_back(position - starts[chunk]);
      }
      rows = ChunkFilter(context, *part.file, chunk).Passing(filter.predicate(), std::move(rows));
      const std::lock_guard lock(mutex);
      for (const uint32_t row : rows) passing.Set(starts[chunk] + row);
    });
    passing.Invert();
    part.hidden = passing.count() > 0 ? std::make_shared<Bitmap>(std::move(passing)) : nullptr;
  });
  return tree;
}

}  // namespace lakevec
