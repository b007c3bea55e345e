#include "lakevec/columns/column_range.h"

#include <arrow/util/utf8.h>

#include "lakevec/base/testing.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

TEST(ColumnRange, TruncatedBoundsStillHoldEveryValueAndStayValidText) {
  arrow::util::InitializeUTF8();
  const std::vector<std::string> letters = {"a",      "z",      "\x7F",      "é",
                                            "\u07FF", "\uD7FF", "\U0010FFFF"};
  const std::vector types = {DataType::Parse("STRING")};
  std::mt19937 random(1);
  int bounded = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::string> values(2);
    ColumnRange range;
    for (std::string& value : values) {
      for (size_t n = random() % 6; n > 0; --n) value += letters[random() % letters.size()];
      range.Add(value);
    }
    const ColumnStats stats = ColumnRange::Encode({&range, 1}, types, 2);
    const Datum max = DecodeRow(types, stats.max)[0];
    if (IsNull(max)) continue;
    ++bounded;
    EXPECT_LE(std::get<std::string_view>(DecodeRow(types, stats.min)[0]), std::ranges::min(values));
    EXPECT_GE(std::get<std::string_view>(max), std::ranges::max(values));
    EXPECT_TRUE(arrow::util::ValidateUTF8(std::get<std::string_view>(max)));
  }
  EXPECT_GT(bounded, 500);
}

TEST(ColumnRange, ANaNMakesTheBoundsUnknown) {
  const std::vector types = {DataType{TypeKind::kDouble}};
  ColumnRange range;
  for (const Datum& value : {Datum(1.0), Datum(), Datum(std::nan(""))}) range.Add(value);
  const ColumnStats stats = ColumnRange::Encode({&range, 1}, types, 16);
  EXPECT_TRUE(IsNull(DecodeRow(types, stats.min)[0]) && IsNull(DecodeRow(types, stats.max)[0]));
  EXPECT_THAT(stats.null_counts.value(), testing::ElementsAre(1));
}

}  // namespace
}  // namespace lakevec
