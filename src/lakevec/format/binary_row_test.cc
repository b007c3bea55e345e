#include "lakevec/format/binary_row.h"

#include <nlohmann/json.hpp>

#include "lakevec/base/testing.h"
#include "lakevec/base/text.h"
#include "lakevec/format/partition_path.h"

namespace lakevec {
namespace {

std::vector<DataType> Types(std::string_view list) {
  std::vector<DataType> types;
  for (const std::string& sql : SplitText(list, ';')) types.push_back(DataType::Parse(sql));
  return types;
}

Datum FromJson(const DataType& type, const nlohmann::json& json) {
  if (json.is_null()) return {};
  if (type.kind == TypeKind::kBoolean) return int64_t{json.get<bool>() ? 1 : 0};
  if (type.kind == TypeKind::kFloat) return double{json.get<float>()};
  if (type.kind == TypeKind::kDouble) return json.get<double>();
  if (type.is_timestamp()) return Int128{json.get<int64_t>()};
  if (json.is_number()) return json.get<int64_t>();
  const std::string_view text = json.get_ref<const std::string&>();
  if (type.kind != TypeKind::kDecimal) return text;
  Int128 unscaled = 0;
  for (const char digit : text) unscaled = digit >= '0' ? unscaled * 10 + (digit - '0') : unscaled;
  return text[0] == '-' ? -unscaled : unscaled;
}

using JavaBucketTest = FixtureTest;

TEST_F(JavaBucketTest, EveryKeyHashesToJavasBucketAndDecodesAgain) {
  const std::string common = "BOOLEAN;TINYINT;SMALLINT;INT;BIGINT;FLOAT;DOUBLE;DATE;TIMESTAMP(9);";
  for (const auto& [file, list] :
       {std::pair("record", common + "DECIMAL(30,20);STRING;BYTES"),
        {"record_with_null", common + "DECIMAL(5,2);DECIMAL(30,2);STRING;BYTES"}}) {
    const std::vector<DataType> types = Types(list);
    const std::string text =
        Fixture(fmt::format("java-tables/bucket-ids/{}_for_bucket_id.data", file));
    const auto lines = nlohmann::json::parse("[" + text.substr(0, text.rfind(']') + 1) + "]");
    ASSERT_EQ(lines.size(), 5000);
    for (const auto& line : lines) {
      std::vector<Datum> values(types.size());
      for (size_t i = 0; i < types.size(); ++i) values[i] = FromJson(types[i], line[i]);
      const std::string row = EncodeRow(types, values);
      ASSERT_EQ(BucketOf(row, 12345), line.back()) << line;
      ASSERT_TRUE(DecodeRow(types, row) == values) << line;
    }
  }
}

TEST(BinaryRow, ShortTextIsInlineAndNegativesAreNotExtended) {
  EXPECT_EQ(EncodeRow(Types("STRING;SMALLINT"), std::vector<Datum>{"Alice", int64_t{-1}}),
            std::string("\0\0\0\2"
                        "\0\0\0\0\0\0\0\0"
                        "Alice\0\0\x85"
                        "\xFF\xFF\0\0\0\0\0\0",
                        28));
  EXPECT_EQ(EncodeRow({}, {}), std::string(12, '\0'));
}

TEST(BinaryRow, AShortRowIsCorrupt) {
  const auto types = Types("STRING");
  const std::string row = EncodeRow(types, std::vector<Datum>{"sixteen letters."});
  for (size_t size = 0; size < row.size(); ++size) {
    EXPECT_THAT([&] { DecodeRow(types, std::string_view(row).substr(0, size)); },
                FailsWith(Errc::kCorrupt));
  }
}

TEST(Datum, SortKeysOrderAsValuesDo) {
  using namespace std::string_view_literals;
  const std::vector<std::vector<Datum>> ascending = {
      {std::numeric_limits<int64_t>::min(), int64_t{-1}, int64_t{0}, int64_t{256}},
      {-HUGE_VAL, -1.5, -0.0, 0.0, 1e-300, HUGE_VAL, -std::nan("")},
      {-PowerOfTen(37), Int128{-1}, Int128{0}, PowerOfTen(19), PowerOfTen(37)},
      {""sv, "\0"sv, "\0\0"sv, "\0a"sv, "a"sv, "a\0"sv, "ab"sv, "é"sv, "\xFF"sv}};
  for (const std::vector<Datum>& values : ascending) {
    for (size_t i = 1; i < values.size(); ++i) {
      std::string low;
      std::string high;
      AppendSortKey(values[i - 1], false, low);
      AppendSortKey(std::numeric_limits<int64_t>::max(), true,
                    low);  // A later field must not matter.
      AppendSortKey(values[i], false, high);
      AppendSortKey(std::numeric_limits<int64_t>::min(), true, high);
      EXPECT_LT(low, high);
      EXPECT_LT(Compare(values[i - 1], values[i]), 0);
    }
  }
}

TEST(PartitionFolder, IsSpelledAsInJava) {
  const auto folder = [](const char* type, Datum value, bool legacy = true) {
    return PartitionFolder({0, "a:b", DataType::Parse(type)}, value, {.legacy = legacy}).substr(6);
  };
  EXPECT_EQ(PartitionFolder({0, "a:b", {TypeKind::kInt}}, int64_t{-3}, {}), "a%3Ab=-3");
  EXPECT_EQ(folder("STRING", "../x y=é%\n"), "..%2Fx y%3Dé%25%0A");
  EXPECT_EQ(folder("STRING", " \t\u3000"), "__DEFAULT_PARTITION__");
  EXPECT_EQ(folder("DATE", int64_t{19723}), "19723");
  EXPECT_EQ(folder("DATE", int64_t{19723}, false), "2024-01-01");
  EXPECT_EQ(folder("DECIMAL(5,2)", Int128{-5}), "-0.05");
  EXPECT_EQ(folder("DECIMAL(38,0)", Int128{1} << 127), "-170141183460469231731687303715884105728");
  EXPECT_EQ(folder("TIMESTAMP(6)", 1704103200 * PowerOfTen(9)), "2024-01-01T10%3A00");
  EXPECT_EQ(folder("TIMESTAMP(6)", Int128{-1000}), "1969-12-31T23%3A59%3A59.999999");
}

}  // namespace
}  // namespace lakevec
