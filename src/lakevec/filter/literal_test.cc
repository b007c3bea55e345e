#include "lakevec/filter/literal.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

using Kind = Literal::Kind;

// The placed value as SQL prints it, after "just above" or "just below" if it is not exact.
std::string SpellPlacement(Kind kind, const std::string& text, std::string_view type) {
  std::deque<std::string> texts;
  const Field column{.name = "c", .type = DataType::Parse(type)};
  const Placement place = Place({kind, text}, column, texts);
  std::string out = FormatDatum(column.type, place.value);
  if (place.side != 0) out.insert(0, place.side > 0 ? "just above " : "just below ");
  if (!IsNull(place.twin)) out += fmt::format(" or {}", std::get<std::string_view>(place.twin));
  return out;
}

struct PlacementCase {
  Kind kind;
  std::string text;
  std::string type;
  std::string expected;
};

TEST(Place, FindsTheValueOrItsNeighbour) {
  const std::string nines(38, '9');
  const std::string uuid = "3f2b8c1e-9a47-4d10-b5e2-7c6d0a91f3aa";
  const std::vector<PlacementCase> cases = {
      {Kind::kBoolean, "true", "BOOLEAN", "true"},
      {Kind::kBoolean, "false", "BOOLEAN", "false"},
      {Kind::kNumber, "+7.00", "INT", "7"},
      {Kind::kNumber, "300", "TINYINT", "300"},
      {Kind::kNumber, "2.5", "INT", "just above 2"},
      {Kind::kNumber, "-.5", "INT", "just below 0"},
      {Kind::kNumber, "1.5e3", "INT", "1500"},
      {Kind::kNumber, "1e-300", "INT", "just above 0"},
      {Kind::kNumber, "9007199254740993", "BIGINT", "9007199254740993"},
      {Kind::kNumber, "-9223372036854775808", "BIGINT", "-9223372036854775808"},
      {Kind::kNumber, "9223372036854775808", "BIGINT", "just above 9223372036854775807"},
      {Kind::kNumber, "-1e300", "BIGINT", "just below -9223372036854775808"},
      {Kind::kNumber, "inf", "BIGINT", "just above 9223372036854775807"},
      {Kind::kNumber, "-Infinity", "BIGINT", "just below -9223372036854775808"},
      {Kind::kNumber, "nan", "BIGINT", "just above 9223372036854775807"},
      {Kind::kNumber, "-NaN", "BIGINT", "just above 9223372036854775807"},
      {Kind::kNumber, "9.9", "DECIMAL(5, 2)", "9.90"},
      {Kind::kNumber, "-9.999", "DECIMAL(5, 2)", "just below -9.99"},
      {Kind::kNumber, nines, "DECIMAL(38, 0)", nines},
      {Kind::kNumber, "1e39", "DECIMAL(38, 0)", "just above 1" + std::string(38, '0')},
      {Kind::kNumber, "-0.0", "DOUBLE", "0"},
      {Kind::kNumber, "-inf", "FLOAT", "-inf"},
      {Kind::kText, "größe", "CHAR(1)", "größe"},
      {Kind::kText, uuid, "STRING", uuid},
      {Kind::kText, "ab", "BYTES", "6162"},
      {Kind::kBytes, std::string("\0\xFF", 2), "BYTES", "00ff"},
      {Kind::kText, uuid, "BYTES", "3f2b8c1e9a474d10b5e27c6d0a91f3aa or " + uuid},
      {Kind::kText, "2024-02-29", "DATE", "2024-02-29"},
      {Kind::kText, "1969-12-31 12:00:00", "DATE", "just above 1969-12-31"},
      {Kind::kText, "12:30:00.25", "TIME(3)", "12:30:00.250"},
      {Kind::kText, "12:30:00.0001", "TIME(3)", "just above 12:30:00"},
      {Kind::kText, "2026-01-31", "TIMESTAMP", "2026-01-31 00:00:00"},
      {Kind::kText, "9999-12-31T23:59:59.999999999", "TIMESTAMP", "9999-12-31 23:59:59.999999999"},
      {Kind::kText, "2026-01-31 12:00:00.5+02:00", "TIMESTAMP_LTZ", "2026-01-31 10:00:00.500Z"},
  };
  for (const auto& [kind, text, type, expected] : cases) {
    EXPECT_EQ(SpellPlacement(kind, text, type), expected) << text << " as " << type;
  }
}

TEST(Place, RoundsToThePrecisionOfAFloatColumn) {
  const auto placed = [](const std::string& text, TypeKind kind) {
    std::deque<std::string> texts;
    return std::get<double>(Place({Kind::kNumber, text}, {.type = {kind}}, texts).value);
  };
  EXPECT_EQ(placed("0.1", TypeKind::kFloat), double{0.1F});
  EXPECT_EQ(placed("0.1", TypeKind::kDouble), 0.1);
  EXPECT_EQ(placed("1e300", TypeKind::kFloat), 1e300);  // Rounding it would match infinity.
}

TEST(Place, SaysWhyALiteralDoesNotFit) {
  const std::vector<PlacementCase> cases = {
      {Kind::kText, "1", "INT", "column 'c' is INT, which cannot be compared with text"},
      {Kind::kNumber, "1", "STRING", "is STRING, which cannot be compared with a number"},
      {Kind::kNumber, "1", "BOOLEAN", "cannot be compared with a number"},
      {Kind::kNumber, "1", "DATE", "cannot be compared with a number"},
      {Kind::kBoolean, "true", "INT", "cannot be compared with a boolean"},
      {Kind::kBytes, "a", "STRING", "cannot be compared with bytes"},
      {Kind::kText, "a", "ARRAY<STRING>", "cannot be compared with text"},
      {Kind::kList, "", "BYTES", "cannot be compared with a list"},
      {Kind::kNull, "", "INT", "cannot be compared with null"},
      {Kind::kNumber, "12x", "INT", "12x is not a number, or is out of range"},
      {Kind::kNumber, "1e999", "DOUBLE", "1e999 is not a number, or is out of range"},
      {Kind::kText, "2026-02-29", "DATE", "but '2026-02-29' is not of the form '2026-01-31'"},
      {Kind::kText, "25:00:00", "TIME", "not of the form '12:30:00'"},
      {Kind::kText, "12:30.5", "TIME", "not of the form '12:30:00'"},
      {Kind::kText, "12:30:00.", "TIME", "not of the form '12:30:00'"},
      {Kind::kText, "12:30:00.0123456789", "TIME", "not of the form '12:30:00'"},
      {Kind::kText, "2026-01-31 00:00:00Z", "TIMESTAMP", "not of the form '2026-01-31 12:30:00'"},
      {Kind::kText, "2026-01-31 00:00:00", "TIMESTAMP_LTZ", "of the form '2026-01-31 12:30:00Z'"},
  };
  for (const PlacementCase& test : cases) {
    EXPECT_THAT([&] { SpellPlacement(test.kind, test.text, test.type); },
                FailsWith(Errc::kInvalidArgument, test.expected))
        << test.text << " as " << test.type;
  }
}

// The oracle is integer division of the numeral's thousandths.
TEST(Place, AgreesWithIntegerDivisionHoweverANumberIsSpelt) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const int64_t thousandths = static_cast<int64_t>(random() % 40'001) - 20'000;
    const auto scale = static_cast<int32_t>(random() % 4);
    const auto unit = static_cast<int64_t>(PowerOfTen(3 - scale));
    const int64_t rest = thousandths % unit;
    const Field column{.type = {.kind = TypeKind::kDecimal, .size = 10, .scale = scale}};
    const double number = static_cast<double>(thousandths) / 1000;
    for (const std::string& text :
         {fmt::format("{}e-3", thousandths), fmt::format("{:+09.3f}", number),
          fmt::format("{:.6E}", number)}) {
      std::deque<std::string> texts;
      const Placement place = Place({Kind::kNumber, text}, column, texts);
      ASSERT_EQ(static_cast<int64_t>(std::get<Int128>(place.value)), thousandths / unit) << text;
      ASSERT_EQ(place.side, std::clamp<int64_t>(rest, -1, 1)) << text << " at scale " << scale;
    }
  }
}

}  // namespace
}  // namespace lakevec
