#include "lakevec/columns/columns.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>
#include <arrow/util/byte_size.h>

#include <numeric>

#include "lakevec/base/bytes.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

using arrow::ArrayData;

// The validity bitmap, or null if every value is valid.
const uint8_t* Validity(const ArrayData& data) { return data.GetValues<uint8_t>(0, 0); }

bool IsValid(const ArrayData& data, int64_t index) {
  const uint8_t* bits = Validity(data);
  return bits == nullptr || arrow::bit_util::GetBit(bits, data.offset + index);
}

template <typename Stored, typename Value>
Datum ReadNumber(const ArrayData& data, int64_t index) {
  const auto* bytes = data.GetValues<uint8_t>(1, 0) + (data.offset + index) * sizeof(Stored);
  return static_cast<Value>(Load<Stored>(bytes));
}

Datum ReadBoolean(const ArrayData& data, int64_t index) {
  return int64_t{arrow::bit_util::GetBit(data.GetValues<uint8_t>(1, 0), data.offset + index) ? 1
                                                                                             : 0};
}

std::string_view ReadView(const ArrayData& data, int64_t index) {
  const int32_t* offsets = data.GetValues<int32_t>(1) + index;
  return {data.GetValues<char>(2, 0) + offsets[0], static_cast<size_t>(offsets[1] - offsets[0])};
}

Int128 NanosPerTick(const arrow::DataType& timestamp) {
  return PowerOfTen(9 - 3 * static_cast<const arrow::TimestampType&>(timestamp).unit());
}

Datum ReadTimestamp(const ArrayData& data, int64_t index) {
  return data.GetValues<int64_t>(1)[index] * NanosPerTick(*data.type);
}

std::shared_ptr<arrow::Buffer> Allocate(size_t bytes) {
  return Unwrap(arrow::AllocateBuffer(static_cast<int64_t>(bytes)));
}

// A bitmap of is_set(i) for each of `count` rows.
template <typename IsSet>
std::shared_ptr<arrow::Buffer> BuildBits(size_t count, IsSet is_set) {
  auto bits = Unwrap(arrow::AllocateEmptyBitmap(static_cast<int64_t>(count)));
  uint8_t* out = bits->mutable_data();
  for (size_t i = 0; i < count; ++i) out[i / 8] |= static_cast<int>(is_set(i)) << i % 8;
  return bits;
}

// Copies `width` bytes from address(i) for each row. A null address gives a null.
template <typename Address>
arrow::BufferVector CopyFixed(size_t count, size_t width, Address address) {
  auto values = Allocate(count * width);
  uint8_t* out = values->mutable_data();
  bool any_null = false;
  for (size_t i = 0; i < count; ++i, out += width) {
    const void* from = address(i);
    any_null |= from == nullptr;
    if (from == nullptr) {
      std::memset(out, 0, width);
    } else if (width == sizeof(int64_t)) {  // The commonest width is copied inline.
      std::memcpy(out, from, sizeof(int64_t));
    } else {
      std::memcpy(out, from, width);
    }
  }
  return {any_null ? BuildBits(count, [&](size_t i) { return address(i) != nullptr; }) : nullptr,
          values};
}

void CheckAppend(const arrow::Status& status) {
  if (status.IsCapacityError()) throw ColumnOverflow();
  Unwrap(status, "a column", Errc::kUnsupported);
}

template <typename View>
Column BuildBytes(const std::shared_ptr<arrow::DataType>& type, size_t count, View view) {
  size_t total = 0;
  for (size_t i = 0; i < count; ++i) total += view(i).value_or("").size();
  const auto builder = Unwrap(arrow::MakeBuilder(type));
  auto& bytes = static_cast<arrow::BinaryBuilder&>(*builder);
  CheckAppend(bytes.ReserveData(static_cast<int64_t>(total)));
  Unwrap(bytes.Reserve(static_cast<int64_t>(count)));
  for (size_t i = 0; i < count; ++i) {
    const std::optional<std::string_view> value = view(i);
    value ? bytes.UnsafeAppend(*value) : bytes.UnsafeAppendNull();
  }
  return Unwrap(builder->Finish());
}

Column Make(std::shared_ptr<arrow::DataType> type, size_t count, arrow::BufferVector buffers) {
  return arrow::MakeArray(
      ArrayData::Make(std::move(type), static_cast<int64_t>(count), std::move(buffers)));
}

bool IsFloatVector(const arrow::DataType& type) {
  return type.id() == arrow::Type::FIXED_SIZE_LIST &&
         type.field(0)->type()->id() == arrow::Type::FLOAT;
}

size_t DimOf(const arrow::DataType& type) {
  return static_cast<const arrow::FixedSizeListType&>(type).list_size();
}

RawVector VectorAddress(const ArrayData& data, int64_t index) {
  if (!IsValid(data, index)) return nullptr;
  return data.child_data[0]->GetValues<float>(1) + (data.offset + index) * DimOf(*data.type);
}

Column GatherAnyType(const std::shared_ptr<arrow::DataType>& type, std::span<const Column> sources,
                     std::span<const RowRef> rows) {
  const auto builder = Unwrap(arrow::MakeBuilderExactIndex(type));
  std::vector<arrow::ArraySpan> spans;
  for (const Column& source : sources) spans.emplace_back(*source->data());
  for (size_t i = 0, run = 1; i < rows.size(); i += run) {
    const RowRef first = rows[i];
    for (run = 1; i + run < rows.size() && rows[i + run].source == first.source &&
                  rows[i + run].position == first.position + run;) {
      ++run;
    }
    const auto length = static_cast<int64_t>(run);
    CheckAppend(first.source == RowRef::kNull
                    ? builder->AppendNulls(length)
                    : builder->AppendArraySlice(spans[first.source], first.position, length));
  }
  Column gathered;
  CheckAppend(builder->Finish(&gathered));
  return gathered;
}

}  // namespace

void SplitOnOverflow(size_t begin, size_t end, const std::function<void(size_t, size_t)>& visit) {
  try {
    return visit(begin, end);
  } catch (const ColumnOverflow&) {
    if (end - begin <= 1) throw;
  }
  const size_t middle = begin + (end - begin) / 2;
  SplitOnOverflow(begin, middle, visit);
  SplitOnOverflow(middle, end, visit);
}

std::vector<BatchRange> CutIntoBatches(size_t begin, size_t end, size_t most_rows,
                                       size_t most_bytes,
                                       const std::function<size_t(size_t)>& bytes_of) {
  std::vector<BatchRange> batches;
  for (size_t row = begin; row < end;) {
    BatchRange batch{.begin = row};
    do {
      batch.bytes += bytes_of(row++);
    } while (row < end && row - batch.begin < most_rows && batch.bytes < most_bytes);
    batch.end = row;
    batches.push_back(batch);
  }
  return batches;
}

std::vector<size_t> FirstColumns(size_t count) {
  std::vector<size_t> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

size_t RowCount(const Columns& columns) { return columns.front()->length(); }

size_t MemoryBytes(const Column& column) {
  return arrow::util::ReferencedBufferSize(*column).ValueOr(arrow::util::TotalBufferSize(*column));
}

ColumnView::ColumnView(const arrow::Array& column)
    : data_(column.data().get()), read_([&]() -> Reader {
        switch (column.type_id()) {
          case arrow::Type::BOOL:
            return ReadBoolean;
          case arrow::Type::INT8:
            return ReadNumber<int8_t, int64_t>;
          case arrow::Type::INT16:
            return ReadNumber<int16_t, int64_t>;
          case arrow::Type::INT32:
          case arrow::Type::DATE32:
          case arrow::Type::TIME32:
            return ReadNumber<int32_t, int64_t>;
          case arrow::Type::INT64:
            return ReadNumber<int64_t, int64_t>;
          case arrow::Type::FLOAT:
            return ReadNumber<float, double>;
          case arrow::Type::DOUBLE:
            return ReadNumber<double, double>;
          case arrow::Type::DECIMAL128:
            return ReadNumber<Int128, Int128>;
          case arrow::Type::TIMESTAMP:
            return ReadTimestamp;
          case arrow::Type::STRING:
          case arrow::Type::BINARY:
            return [](const ArrayData& data, int64_t i) -> Datum { return ReadView(data, i); };
          default:
            if (!arrow::is_nested(column.type_id()))
              Fail(Errc::kInternal, "no column of a table is {}", column.type()->ToString());
            return [](const ArrayData& /*data*/, int64_t /*i*/) -> Datum { return int64_t{0}; };
        }
      }()) {}

Datum ColumnView::operator[](size_t row) const {
  const auto index = static_cast<int64_t>(row);
  return IsValid(*data_, index) ? read_(*data_, index) : Datum();
}

RowView::RowView(const Columns& columns, std::span<const size_t> indexes)
    : values_(indexes.size()) {
  for (const size_t index : indexes) views_.emplace_back(*columns[index]);
}

std::span<const Datum> RowView::operator[](size_t row) {
  for (size_t i = 0; i < views_.size(); ++i) values_[i] = views_[i][row];
  return values_;
}

Column BuildColumn(const DataType& type, std::span<const Datum> values) {
  const auto arrow_type = ToArrowType(type);
  const size_t count = values.size();
  if (type.is_text() || type.is_bytes()) {
    return BuildBytes(arrow_type, count, [&](size_t i) -> std::optional<std::string_view> {
      if (IsNull(values[i])) return std::nullopt;
      return std::get<std::string_view>(values[i]);
    });
  }
  if (type.kind == TypeKind::kBoolean) {
    return Make(arrow_type, count,
                {BuildBits(count, [&](size_t i) { return !IsNull(values[i]); }),
                 BuildBits(count, [&](size_t i) { return values[i] > Datum(int64_t{0}); })});
  }
  Int128 bits = 0;  // Little-endian, so a narrower integer is a prefix of it.
  const auto address = [&](size_t i) -> const void* {
    const Datum& value = values[i];
    if (IsNull(value)) return nullptr;
    if (type.kind == TypeKind::kFloat) {
      bits = std::bit_cast<uint32_t>(static_cast<float>(std::get<double>(value)));
    } else if (type.kind == TypeKind::kDouble) {
      bits = std::bit_cast<uint64_t>(std::get<double>(value));
    } else if (type.kind == TypeKind::kDecimal || IsWideTimestamp(type)) {
      bits = std::get<Int128>(value);
    } else if (type.is_timestamp()) {
      bits = FloorDiv(std::get<Int128>(value), NanosPerTick(*arrow_type));
    } else {
      bits = std::get<int64_t>(value);
    }
    return &bits;
  };
  return Make(arrow_type, count, CopyFixed(count, arrow_type->byte_width(), address));
}

Column BlankColumn(const DataType& type, size_t rows) {
  const auto count = static_cast<int64_t>(rows);
  if (type.nullable) return Unwrap(arrow::MakeArrayOfNull(ToArrowType(type), count));
  const auto builder = Unwrap(arrow::MakeBuilderExactIndex(ToArrowType(type)));
  Unwrap(builder->AppendEmptyValues(count));
  return Unwrap(builder->Finish());
}

Column Gather(const std::shared_ptr<arrow::DataType>& type, std::span<const Column> sources,
              std::span<const RowRef> rows) {
  // Returns the array that holds row i, or null if the row's value is null.
  const auto source = [&](size_t i) -> const ArrayData* {
    if (rows[i].source == RowRef::kNull) return nullptr;
    const ArrayData* data = sources[rows[i].source]->data().get();
    return IsValid(*data, rows[i].position) ? data : nullptr;
  };
  if (IsFloatVector(*type)) {
    std::vector<RawVector> addresses(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (const ArrayData* data = source(i)) addresses[i] = VectorAddress(*data, rows[i].position);
    }
    return GatherVectors(addresses, DimOf(*type));
  }
  if (type->id() == arrow::Type::STRING || type->id() == arrow::Type::BINARY) {
    return BuildBytes(type, rows.size(), [&](size_t i) {
      const ArrayData* data = source(i);
      return data != nullptr ? std::optional(ReadView(*data, rows[i].position)) : std::nullopt;
    });
  }
  const int64_t width = type->byte_width();
  if (width <= 0) return GatherAnyType(type, sources, rows);
  return Make(type, rows.size(), CopyFixed(rows.size(), width, [&](size_t i) -> const void* {
                const ArrayData* data = source(i);
                if (data == nullptr) return nullptr;
                return data->GetValues<uint8_t>(1, (data->offset + rows[i].position) * width);
              }));
}

Columns GatherRows(const Columns& batch, std::span<const RowRef> rows) {
  Columns gathered;
  for (const Column& column : batch) gathered.push_back(Gather(column->type(), {&column, 1}, rows));
  return gathered;
}

Column GatherVectors(std::span<const RawVector> rows, size_t dim) {
  const arrow::BufferVector buffers =
      CopyFixed(rows.size(), dim * sizeof(float), [&](size_t i) { return rows[i]; });
  return std::make_shared<arrow::FixedSizeListArray>(
      arrow::fixed_size_list(arrow::float32(), static_cast<int32_t>(dim)), std::ssize(rows),
      Make(arrow::float32(), rows.size() * dim, {nullptr, buffers[1]}), buffers[0]);
}

std::vector<RawVector> VectorAddresses(const arrow::Array& column) {
  std::vector<RawVector> addresses(column.length());
  for (int64_t i = 0; i < column.length(); ++i) addresses[i] = VectorAddress(*column.data(), i);
  return addresses;
}

}  // namespace lakevec
