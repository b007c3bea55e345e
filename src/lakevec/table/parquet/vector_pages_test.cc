#include "lakevec/table/parquet/vector_pages.h"

#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/spool.h"
#include "lakevec/table/files/data_file_writer.h"
#include "lakevec/table/parquet/columnar_file.h"
#include "lakevec/table/testing.h"

namespace lakevec {
namespace {

using Vectors = std::vector<std::optional<std::vector<float>>>;
using Settings = parquet::WriterProperties::Builder;

// Pages without nulls, pages with some, and pages of nothing else.
Vectors MixedVectors() {
  Vectors vectors(30000);
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (i < 20000 || (i < 25000 && i % 7 != 0)) {
      vectors[i] = {static_cast<float>(i), static_cast<float>(i % 5)};
    }
  }
  return vectors;
}

std::string WriteWithArrow(const Vectors& vectors, Settings& settings) {
  const auto elements = std::make_shared<arrow::FloatBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), elements);
  for (const auto& vector : vectors) {
    Unwrap(lists.Append(vector.has_value()));
    Unwrap(elements->AppendValues(vector.value_or(std::vector<float>())));
  }
  const auto table = arrow::Table::Make(arrow::schema({arrow::field("v", lists.type())}),
                                        {Unwrap(lists.Finish())});
  StringSink sink;
  Unwrap(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), ToArrowStream(sink),
                                    11111, settings.data_pagesize(4096)->build()));
  return sink.bytes;
}

// Checks every row, and returns whether all were found in place, without a copy.
bool ReadsInPlace(const std::string& file, const Vectors& expected) {
  Runtime runtime{ThreadPool(1), MemoryBudget(1 << 20)};
  Context context(nullptr, runtime);
  const auto pages = OpenColumnarFile(MemorySource("x.parquet", {file}))->OpenVectors("v", 2);
  bool in_place = true;
  Vectors found(expected.size());
  for (uint32_t row = found.size(); row-- > 0;) {
    Pins pins;
    const auto* address = static_cast<const char*>(pages->Row(context, row, 2, pins));
    if (address == nullptr) continue;
    std::memcpy(found[row].emplace(2).data(), address, 2 * sizeof(float));
    in_place &= address >= file.data() && address < file.data() + file.size();
  }
  EXPECT_TRUE(found == expected);
  return in_place;
}

TEST(VectorPages, OurOwnFilesAreReadInPlace) {
  const Vectors vectors = MixedVectors();
  std::vector<Datum> numbers;
  std::vector<RawVector> addresses;
  for (const auto& vector : vectors) {
    numbers.emplace_back(std::ssize(numbers));
    addresses.push_back(vector ? vector->data() : nullptr);
  }
  const Definition definition(TestSchema());
  StringSink sink;
  DataFileWriter writer(definition, sink);
  const Column ids = BuildColumn({TypeKind::kBigInt}, numbers);
  writer.Append({ids, GatherVectors(addresses, 2), ids,
                 BlankColumn({TypeKind::kTinyInt, false}, vectors.size())});
  writer.Finish();
  EXPECT_TRUE(ReadsInPlace(sink.bytes, vectors));
}

TEST(VectorPages, OtherWritersFilesAreDecodedWhereTheyMustBe) {
  const Vectors vectors = MixedVectors();
  for (const auto version :
       {parquet::ParquetDataPageVersion::V1, parquet::ParquetDataPageVersion::V2}) {
    const auto reads_in_place = [&](const std::function<void(Settings&)>& change) {
      Settings settings;
      change(*settings.data_page_version(version)->disable_dictionary()->enable_write_page_index());
      return ReadsInPlace(WriteWithArrow(vectors, settings), vectors);
    };
    EXPECT_TRUE(reads_in_place([](Settings&) {}));
    EXPECT_FALSE(reads_in_place([](Settings& s) { s.compression(parquet::Compression::ZSTD); }));
    EXPECT_FALSE(reads_in_place([](Settings& s) { s.enable_dictionary(); }));
    EXPECT_FALSE(reads_in_place([](Settings& s) { s.disable_write_page_index(); }));
    EXPECT_FALSE(
        reads_in_place([](Settings& s) { s.encoding(parquet::Encoding::BYTE_STREAM_SPLIT); }));
  }
}

TEST(VectorPages, PagesThatAreDecodedTwiceLeaveTheCache) {
  if (!TrySpill({"x"})) GTEST_SKIP() << "TMPDIR is in memory, or is nearly full";
  const Vectors vectors = MixedVectors();
  Settings settings;
  settings.disable_dictionary()->enable_write_page_index()->compression(parquet::Compression::ZSTD);
  const std::string file = WriteWithArrow(vectors, settings);
  std::shared_ptr<VectorPages::History> history;
  std::vector<size_t> cached_bytes;
  for (int pass = 0; pass < 3; ++pass) {
    Runtime runtime{ThreadPool(1), MemoryBudget(64 << 20)};
    Context context(nullptr, runtime);
    const auto pages = OpenColumnarFile(MemorySource("x.parquet", {file}))->OpenVectors("v", 2);
    pages->KeepHistoryIn(history);
    for (uint32_t row = 0; row < vectors.size(); ++row) {
      Pins pins;
      const auto* found = static_cast<const float*>(pages->Row(context, row, 2, pins));
      ASSERT_EQ(found != nullptr ? std::optional(std::vector(found, found + 2)) : std::nullopt,
                vectors[row]);
    }
    cached_bytes.push_back(runtime.memory.cached_bytes());
  }
  EXPECT_LT(cached_bytes[1], cached_bytes[0] / 10);
  EXPECT_EQ(cached_bytes[2], cached_bytes[1]);
}

TEST(VectorPages, AVectorOfTheWrongLengthNamesItsRow) {
  const Vectors vectors = {{{1, 2}}, {{3}}, {{4, 5}}};
  const std::string file = WriteWithArrow(vectors, *Settings().disable_dictionary());
  EXPECT_THAT([&] { ReadsInPlace(file, vectors); },
              FailsWith(Errc::kCorrupt, "x.parquet: the vector in row 1 has 1 numbers"));
}

}  // namespace
}  // namespace lakevec
