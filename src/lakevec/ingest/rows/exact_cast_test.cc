#include "lakevec/ingest/rows/exact_cast.h"

#include <arrow/array/array_nested.h>
#include <gtest/gtest.h>

#include <random>
#include <utility>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Column ColumnOfOne(const char* type, Datum value) {
  return BuildColumn(DataType::Parse(type), {&value, 1});
}

TEST(CastExactlyTest, KeepsTheValueOrRefuses) {
  const std::tuple<const char*, Datum, const char*, std::optional<Datum>> cases[] = {
      {"DOUBLE", 3.0, "INT", Datum(int64_t{3})},
      {"DOUBLE", 3.5, "INT", std::nullopt},
      {"DOUBLE", 0.1, "FLOAT", Datum(double{0.1F})},
      {"DOUBLE", 0.1234567890123, "FLOAT", std::nullopt},
      {"DOUBLE", 1.25, "DECIMAL(5, 2)", Datum(Int128{125})},
      {"DOUBLE", 1.255, "DECIMAL(5, 2)", std::nullopt},
      {"BIGINT", int64_t{999}, "DECIMAL(5, 2)", Datum(Int128{99900})},
      {"BIGINT", int64_t{1000}, "DECIMAL(5, 2)", std::nullopt},
      {"BIGINT", (int64_t{1} << 53) + 1, "DOUBLE", std::nullopt},
      {"DECIMAL(5, 2)", Int128{110}, "DOUBLE", Datum(1.1)},
      {"BIGINT", Datum(), "INT", Datum()},
  };
  for (const auto& [from, value, to, expected] : cases) {
    SCOPED_TRACE(FormatDatum(DataType::Parse(from), value) + " as " + to);
    const Column cast = CastExactly(ColumnOfOne(from, value), DataType::Parse(to));
    ASSERT_EQ(cast != nullptr, expected.has_value());
    EXPECT_TRUE(!cast || ColumnView(*cast)[0] == *expected);
  }
}

TEST(CastExactlyTest, AnIntegerFitsIfItIsInRangeAtAnyDepth) {
  const std::vector<Datum> ends = {int64_t{0}, int64_t{1}};
  const Column offsets = BuildColumn({TypeKind::kInt}, ends);
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const auto bits = static_cast<int64_t>(random());
    const int64_t value = bits >> (40 + random() % 16);
    const Column scalar = ColumnOfOne("BIGINT", value);
    const std::pair<Column, const char*> forms[] = {
        {scalar, "SMALLINT"},
        {Unwrap(arrow::ListArray::FromArrays(*offsets, *scalar)), "ARRAY<SMALLINT>"},
        {Unwrap(arrow::StructArray::Make({scalar}, std::vector<std::string>{"a"})),
         "ROW<a SMALLINT>"}};
    for (const auto& [column, type] : forms) {
      ASSERT_EQ(CastExactly(column, DataType::Parse(type)) != nullptr,
                std::in_range<int16_t>(value))
          << value << " as " << type;
    }
  }
}

TEST(CastExactlyTest, RefusesANullInANestedFieldThatIsNotNull) {
  const Column row = Unwrap(
      arrow::StructArray::Make({ColumnOfOne("BIGINT", Datum())}, std::vector<std::string>{"a"}));
  EXPECT_NE(CastExactly(row, DataType::Parse("ROW<a INT>")), nullptr);
  EXPECT_EQ(CastExactly(row, DataType::Parse("ROW<a INT NOT NULL>")), nullptr);
}

}  // namespace
}  // namespace lakevec
