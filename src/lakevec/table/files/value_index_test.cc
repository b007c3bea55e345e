#include "lakevec/table/files/value_index.h"

#include <arrow/array/array_nested.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/testing.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/filter/filter.h"

namespace lakevec {
namespace {

// A file with one column, v, in two chunks.
class IndexedColumn {
 public:
  IndexedColumn(const char* type, Column column)
      : column_(std::move(column)), index_({column_->Slice(0, 7), column_->Slice(7)}) {
    schema_.AddField("v", DataType::Parse(type));
  }

  // Returns the number of rows that pass.
  size_t ExpectSameAsEvaluating(const std::string& sql) const {
    const Filter filter({sql}, schema_);
    EXPECT_TRUE(filter.predicate().IsIndexableLeaf()) << sql;
    Bitmap expected(column_->length());
    Evaluator evaluator([&](size_t /*column*/) { return column_; });
    expected.SetEach(evaluator.Passing(filter.predicate(), Evaluator::FirstRows(expected.size())));
    EXPECT_TRUE(index_.Passing(filter.predicate()) == expected) << sql;
    return expected.count();
  }

 private:
  Schema schema_;
  Column column_;
  ValueIndex index_;
};

// Small numbers are the commonest, so that runs are of all lengths. Zero has either sign.
double DrawNumber(std::mt19937& random, uint32_t most) {
  const double number = static_cast<double>(random() % (1 + random() % most));
  return random() % 50 == 0 ? std::nan("") : random() % 2 == 0 ? number : -number;
}

std::string DrawNumerals(std::mt19937& random, uint32_t most, size_t count) {
  std::string list;
  for (size_t i = 0; i < count; ++i)
    list += fmt::format("{}{}", i == 0 ? "" : ", ",
                        static_cast<int>(random() % (2 * most + 3) - most - 1));
  return list;
}

TEST(ValueIndex, AgreesWithEvaluatingEachRow) {
  std::mt19937 random(1);
  size_t passed = 0;
  for (int round = 0; round < 40; ++round) {
    const uint32_t most = 1 << random() % 9;
    std::vector<Datum> values(8 + random() % 700);
    for (Datum& value : values) {
      if (round % 4 == 0 || (round % 10 != 1 && random() % 9 != 0))
        value = DrawNumber(random, most);
    }
    if (round % 4 == 0) std::ranges::sort(values, PrecedesInSql);
    const IndexedColumn column("DOUBLE", BuildColumn({TypeKind::kDouble}, values));
    for (int trial = 0; trial < 10; ++trial) {
      for (const char* sign : {"<", "<=", "=", "<>", ">=", ">"})
        passed += column.ExpectSameAsEvaluating(
            fmt::format("v {} {}", sign, DrawNumerals(random, most, 1)));
      for (const char* form :
           {"v IN ({})", "v NOT IN ({})", "v IN ({}, NULL)", "v NOT IN ({}, NULL)"})
        column.ExpectSameAsEvaluating(
            fmt::format(fmt::runtime(form), DrawNumerals(random, most, 1 + random() % 20)));
    }
    for (const char* sql : {"v IS NULL", "v IS NOT NULL", "v = 'nan'::DOUBLE", "v < 'nan'::DOUBLE"})
      column.ExpectSameAsEvaluating(sql);
  }
  EXPECT_GT(passed, 100'000U);
}

TEST(ValueIndex, ComparesWholeNumbersWithFractions) {
  std::vector<Datum> values;
  for (int64_t i = 0; i < 100; ++i) values.push_back(i % 7 == 0 ? Datum() : i * 37 % 11);
  const IndexedColumn column("INT", BuildColumn({TypeKind::kInt}, values));
  EXPECT_EQ(column.ExpectSameAsEvaluating("v = 2.5"), 0U);
  EXPECT_EQ(column.ExpectSameAsEvaluating("v <> 2.5"), 85U);
  EXPECT_GT(column.ExpectSameAsEvaluating("v >= 2.5"), 50U);
}

TEST(ValueIndex, FindsTheArraysThatHaveAValue) {
  std::mt19937 random(2);
  size_t passed = 0;
  for (int round = 0; round < 30; ++round) {
    const uint32_t most = 1 << random() % 7;
    std::vector<int32_t> ends = {0};
    std::vector<Datum> elements;
    std::vector<RowRef> rows(8 + random() % 500);
    for (uint32_t row = 0; row < rows.size(); ++row) {
      for (size_t count = round == 0 ? 0 : random() % 4; count > 0; --count)
        elements.push_back(random() % 9 == 0 ? Datum() : DrawNumber(random, most));
      ends.push_back(static_cast<int32_t>(elements.size()));
      if (random() % 9 != 0) rows[row] = {0, row};
    }
    const auto type = ToArrowType(DataType::Parse("ARRAY<DOUBLE>"));
    const Column arrays =
        std::make_shared<arrow::ListArray>(type, rows.size(), arrow::Buffer::FromVector(ends),
                                           BuildColumn({TypeKind::kDouble}, elements));
    const IndexedColumn column("ARRAY<DOUBLE>", Gather(type, {&arrays, 1}, rows));
    for (int trial = 0; trial < 20; ++trial) {
      const std::string sql = fmt::format("v && [{}]", DrawNumerals(random, most, random() % 5));
      passed += column.ExpectSameAsEvaluating(sql);
      column.ExpectSameAsEvaluating("NOT " + sql);
    }
  }
  EXPECT_GT(passed, 5000U);
}

}  // namespace
}  // namespace lakevec
