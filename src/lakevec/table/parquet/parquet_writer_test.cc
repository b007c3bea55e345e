#include "lakevec/table/parquet/parquet_writer.h"

#include <arrow/array/array_nested.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>

#include <numeric>

#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/testing.h"

namespace lakevec {
namespace {

std::shared_ptr<arrow::Table> ReadWithArrow(const std::string& file) {
  auto parquet = parquet::ParquetFileReader::Open(ToArrowFile(MemorySource("x.parquet", {file})),
                                                  CheckingPages());
  const auto reader =
      Unwrap(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(parquet)));
  return Unwrap(Unwrap(Unwrap(reader->GetRecordBatchReader())->ToTable())->CombineChunks());
}

// Writes two row groups, with another column on either side of the vectors.
void ExpectArrowReadsBack(int32_t dim, size_t rows, size_t null_every) {
  std::vector<float> values(rows * dim);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<RawVector> addresses;
  std::vector<Datum> numbers;
  for (size_t row = 0; row < rows; ++row) {
    addresses.push_back(null_every > 0 && row % null_every == 0 ? nullptr : &values[row * dim]);
    numbers.emplace_back(std::ssize(numbers));
  }
  DataType type = DataType::FloatVector(dim);
  type.nullable = null_every > 0;
  Schema schema;
  schema.AddField("before", {TypeKind::kBigInt});
  schema.AddField("v", type);
  schema.AddField("after", {TypeKind::kBigInt});
  const Column ids = BuildColumn({TypeKind::kBigInt}, numbers);
  const Column vectors = GatherVectors(addresses, dim);

  StringSink sink;
  ParquetWriter writer(schema.fields,
                       parquet::WriterProperties::Builder().enable_page_checksum()->build(), sink);
  writer.WriteRowGroup({ids->Slice(0, 2), vectors->Slice(0, 2), ids->Slice(0, 2)});
  writer.WriteRowGroup({ids->Slice(2), vectors->Slice(2), ids->Slice(2)});
  const int64_t size = writer.Finish();
  EXPECT_EQ(size, sink.bytes.size());

  const auto table = ReadWithArrow(sink.bytes);
  EXPECT_TRUE(table->column(0)->chunk(0)->Equals(ids));
  EXPECT_TRUE(table->column(2)->chunk(0)->Equals(ids));
  const auto& found = static_cast<const arrow::ListArray&>(*table->column(1)->chunk(0));
  const auto& expected = static_cast<const arrow::FixedSizeListArray&>(*vectors);
  ASSERT_EQ(found.length(), rows);
  for (int64_t row = 0; row < found.length(); ++row) {
    ASSERT_EQ(found.IsNull(row), expected.IsNull(row)) << row;
    ASSERT_TRUE(found.IsNull(row) || found.value_slice(row)->Equals(expected.value_slice(row)))
        << row;
  }
}

TEST(ParquetWriter, ArrowReadsBackVectorsOfAnyLengthWithOrWithoutNulls) {
  for (const int32_t dim : {1, 2, 65, 20000}) {
    for (const size_t null_every : {0, 1, 3}) {
      SCOPED_TRACE(fmt::format("{} dimensions, null every {}", dim, null_every));
      ExpectArrowReadsBack(dim, 5 + 20000 / dim, null_every);
    }
  }
}

}  // namespace
}  // namespace lakevec
