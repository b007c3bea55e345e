#include "lakevec/table/parquet/int96.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_reader.h>
#include <parquet/level_conversion.h>

#include "lakevec/base/bytes.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/leaves.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// Both parts are signed: before 1970, Java writes negative nanoseconds.
Int128 DecodeInt96(const parquet::Int96& value) {
  const int64_t days = static_cast<int32_t>(value.value[2]) - parquet::kJulianToUnixEpochDays;
  return Int128{days} * kNanosPerDay + Load<int64_t>(&value);
}

parquet::Int96 EncodeInt96(Int128 nanos) {
  const Int128 days = FloorDiv(nanos, kNanosPerDay);
  const Int128 julian_day = days + parquet::kJulianToUnixEpochDays;
  if (julian_day != static_cast<int32_t>(julian_day)) {
    Fail(Errc::kUnsupported, "{} is beyond the range of Parquet's INT96",
         FormatDatum({TypeKind::kTimestamp}, nanos));
  }
  const auto of_day = static_cast<uint64_t>(nanos - days * kNanosPerDay);
  return {{static_cast<uint32_t>(of_day), static_cast<uint32_t>(of_day >> 32),
           static_cast<uint32_t>(julian_day)}};
}

class Int96Writer final : public parquet::ColumnWriter {
 public:
  explicit Int96Writer(std::shared_ptr<parquet::ColumnWriter> column) : to_(std::move(column)) {}

  // `leaf` has one slot for each definition level, except the levels of null or empty lists.
  arrow::Status WriteArrow(const int16_t* definitions, const int16_t* repetitions, int64_t levels,
                           const arrow::Array& leaf, parquet::ArrowWriteContext* /*context*/,
                           bool /*nullable*/) override try {
    const auto info = parquet::internal::LevelInfo::ComputeLevelInfo(descr());
    const ColumnView slots(leaf);
    std::vector<parquet::Int96> values;
    values.reserve(leaf.length());
    for (int64_t i = 0, slot = 0; i < levels; ++i) {
      const int level = info.def_level > 0 ? definitions[i] : 0;
      if (level == info.def_level) {
        const Datum value = slots[slot];
        if (IsNull(value)) return arrow::Status::Invalid("a timestamp that is NOT NULL is null");
        values.push_back(EncodeInt96(std::get<Int128>(value)));
      }
      if (level >= info.repeated_ancestor_def_level) ++slot;
    }
    static_cast<parquet::Int96Writer&>(*to_).WriteBatch(levels, definitions, repetitions,
                                                        values.data());
    return arrow::Status::OK();
  } catch (const Error&) {
    return CurrentStatus();
  }

  int64_t Close() override { return to_->Close(); }
  parquet::Type::type type() const override { return to_->type(); }
  const parquet::ColumnDescriptor* descr() const override { return to_->descr(); }
  const parquet::WriterProperties* properties() override { return to_->properties(); }
  int64_t rows_written() const override { return to_->rows_written(); }
  int64_t total_compressed_bytes() const override { return to_->total_compressed_bytes(); }
  int64_t total_bytes_written() const override { return to_->total_bytes_written(); }
  int64_t total_compressed_bytes_written() const override {
    return to_->total_compressed_bytes_written();
  }
  int64_t estimated_buffered_value_bytes() const override {
    return to_->estimated_buffered_value_bytes();
  }
  int64_t estimated_buffered_def_level_bytes() const override {
    return to_->estimated_buffered_def_level_bytes();
  }
  int64_t estimated_buffered_rep_level_bytes() const override {
    return to_->estimated_buffered_rep_level_bytes();
  }
  int64_t estimated_buffered_dict_bytes() const override {
    return to_->estimated_buffered_dict_bytes();
  }
  void AddKeyValueMetadata(const std::shared_ptr<const arrow::KeyValueMetadata>& pairs) override {
    to_->AddKeyValueMetadata(pairs);
  }
  void ResetKeyValueMetadata() override { to_->ResetKeyValueMetadata(); }

 private:
  std::shared_ptr<parquet::ColumnWriter> to_;
};

}  // namespace

Int96Reader::Int96Reader(std::shared_ptr<parquet::RowGroupReader> group, int field)
    : group_(std::move(group)) {
  const parquet::SchemaDescriptor& schema = *group_->metadata()->schema();
  const parquet::schema::Node* root = schema.group_node()->field(field).get();
  size_t leaf = 0;
  for (int column = 0; column < schema.num_columns(); ++column) {
    if (schema.GetColumnRoot(column) != root) continue;
    if (schema.Column(column)->physical_type() == parquet::Type::INT96) {
      leaves_[leaf] = group_->RecordReader(column);
    }
    ++leaf;
  }
}

Column Int96Reader::ReadLeaf(size_t leaf, int64_t rows) {
  parquet::internal::RecordReader& records = *leaves_.at(leaf);
  records.Reset();
  while (rows > 0) {
    const int64_t read = records.ReadRecords(rows);
    if (read == 0) break;  // The callers check the length.
    rows -= read;
  }
  const int64_t count = records.values_written();
  std::shared_ptr<arrow::Buffer> valid = records.ReleaseIsValid();
  std::vector<Int128> nanos(count);
  for (int64_t i = 0; i < count; ++i) {
    if (valid && !arrow::bit_util::GetBit(valid->data(), i)) continue;
    nanos[i] = DecodeInt96(Load<parquet::Int96>(records.values() + i * sizeof(parquet::Int96)));
  }
  // A required leaf has gaps under null structs, but no nulls of its own.
  if (!records.descr()->schema_node()->is_optional()) valid.reset();
  return arrow::MakeArray(arrow::ArrayData::Make(
      WideTimestampType(), count, {valid, arrow::Buffer::FromVector(std::move(nanos))}));
}

Column Int96Reader::Reread(const Column& column) {
  if (!has_leaves()) return column;
  return MapLeaves(column, [&](const Column& leaf, size_t number) {
    if (!is_int96(number)) return leaf;
    Column exact = ReadLeaf(number, column->length());
    if (exact->length() != leaf->length()) {
      Fail(Errc::kCorrupt, "found {} INT96 timestamps, expected {}", exact->length(),
           leaf->length());
    }
    return exact;
  });
}

std::shared_ptr<parquet::ColumnWriter> MakeInt96Writer(
    std::shared_ptr<parquet::ColumnWriter> column) {
  return std::make_shared<Int96Writer>(std::move(column));
}

}  // namespace lakevec
