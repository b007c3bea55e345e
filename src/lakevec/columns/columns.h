// Reading, building and rearranging Arrow columns of the engine's own types (arrow_types.h).
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/base/error.h"
#include "lakevec/format/datum.h"
#include "lakevec/simd/raw_vector.h"

namespace lakevec {

using Column = std::shared_ptr<arrow::Array>;
using Columns = std::vector<Column>;  // Of equal length: a batch of rows.

size_t RowCount(const Columns& columns);
size_t MemoryBytes(const Column& column);
// The column numbers from 0 to count - 1.
std::vector<size_t> FirstColumns(size_t count);

// A row of one of several sources: files, or batches.
struct RowRef {
  static constexpr uint32_t kNull = std::numeric_limits<uint32_t>::max();

  uint32_t source = kNull;
  uint32_t position = 0;

  auto operator<=>(const RowRef&) const = default;
};

// Arrow's text, binary and list arrays have 32-bit offsets, so one column holds at most 2 GiB or
// 2^31 elements. A function that would build a larger column throws this, and has no effect.
class ColumnOverflow : public Error {
 public:
  ColumnOverflow()
      : Error(Errc::kUnsupported, "the values of one column exceed 2 GiB in one batch of rows") {}
};

// Calls visit(begin, end). If that throws ColumnOverflow, visits each half of the range instead, in
// order and in the same way.
void SplitOnOverflow(size_t begin, size_t end, const std::function<void(size_t, size_t)>& visit);

// Consecutive rows that are handled together.
struct BatchRange {
  size_t begin = 0;
  size_t end = 0;
  size_t bytes = 0;
};

// Cuts the rows from `begin` to `end` into batches, where row i takes bytes_of(i). A batch ends
// with the row that brings it to `most_rows` or to `most_bytes`.
std::vector<BatchRange> CutIntoBatches(size_t begin, size_t end, size_t most_rows,
                                       size_t most_bytes,
                                       const std::function<size_t(size_t)>& bytes_of);

// A column's values as datums. A nested value reads as 0, which tells only that it is not null.
// The column must outlive the view.
class ColumnView {
 public:
  explicit ColumnView(const arrow::Array& column);

  Datum operator[](size_t row) const;

 private:
  using Reader = Datum (*)(const arrow::ArrayData&, int64_t index);

  const arrow::ArrayData* data_;
  Reader read_;
};

// Views of some of a batch's columns, read a row at a time.
class RowView {
 public:
  RowView(const Columns& columns, std::span<const size_t> indexes);

  // The returned values are valid until the next call.
  std::span<const Datum> operator[](size_t row);

 private:
  std::vector<ColumnView> views_;
  std::vector<Datum> values_;
};

// Builds a column of `values`. `type` must not be nested.
Column BuildColumn(const DataType& type, std::span<const Datum> values);

// Returns a column of nulls, or of zeros and empty values if `type` is NOT NULL.
Column BlankColumn(const DataType& type, size_t rows);

// Copies `rows` out of `sources`, which all have `type`. A row whose source is kNull gives a null.
Column Gather(const std::shared_ptr<arrow::DataType>& type, std::span<const Column> sources,
              std::span<const RowRef> rows);
Columns GatherRows(const Columns& batch, std::span<const RowRef> rows);

// Copies the vectors at `rows` into a float vector column. A null address gives a null.
Column GatherVectors(std::span<const RawVector> rows, size_t dim);

// Returns the address of each vector in a float vector column, or null for a null vector.
std::vector<RawVector> VectorAddresses(const arrow::Array& column);

}  // namespace lakevec
