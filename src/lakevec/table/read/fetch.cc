#include "lakevec/table/read/fetch.h"

#include <arrow/array/array_base.h>
#include <arrow/table.h>

#include <algorithm>
#include <array>

#include "lakevec/base/bytes.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"

namespace lakevec {
namespace {

constexpr size_t kFetchRows = 16384;
constexpr size_t kRecentSchemas = 8;

// `chunks` have the engine's own type for `field`.
ResultColumn ToResultColumn(const Field& field, Columns chunks) {
  std::shared_ptr<arrow::DataType> type = ToResultType(field.type);
  if (HasWideTimestamps(field.type)) {
    for (const Column& chunk : chunks) type = WithUnitsFor(type, chunk);
    for (Column& chunk : chunks) chunk = CastTimestamps(chunk, arrow::Field(field.name, type));
  }
  return {field.name, field.type.nullable,
          std::make_shared<arrow::ChunkedArray>(std::move(chunks), std::move(type))};
}

bool DescribesColumn(const std::shared_ptr<arrow::Field>& field, const ResultColumn& column) {
  const std::shared_ptr<arrow::DataType>& type = column.values->type();
  return field->name() == column.name && field->nullable() == column.nullable &&
         (field->type() == type || field->type()->Equals(*type, /*check_metadata=*/true));
}

std::shared_ptr<arrow::Schema> SharedSchemaOf(std::span<const ResultColumn> columns) {
  thread_local std::array<std::shared_ptr<arrow::Schema>, kRecentSchemas> recent;  // Newest first.
  for (const auto& schema : recent) {
    if (schema && std::ranges::equal(schema->fields(), columns, DescribesColumn)) return schema;
  }
  arrow::FieldVector fields;
  for (const auto& [name, nullable, values] : columns)
    fields.push_back(arrow::field(name, values->type(), nullable));
  std::shift_right(recent.begin(), recent.end(), 1);
  return recent.front() = arrow::schema(std::move(fields));
}

}  // namespace

std::vector<ResultColumn> FetchColumns(Context& context, const Definition& definition,
                                       std::span<const Part> parts, std::span<const RowRef> rows,
                                       std::span<const size_t> columns) {
  size_t row_bytes = 0;  // A lower bound, for the memory reservation.
  for (const size_t column : columns) {
    const DataType& type = definition.stored[column].type;
    row_bytes += (type.is_float_vector() ? type.size : 1) * sizeof(float);
  }
  const Reservation memory(context.memory(), rows.size() * row_bytes, "holding the result");
  std::vector<std::vector<Columns>> ranges(CeilDiv(rows.size(), kFetchRows));
  context.ParallelRanges(rows.size(), kFetchRows, [&](size_t first, size_t last) {
    SplitOnOverflow(first, last, [&](size_t begin, size_t end) {
      const auto some = rows.subspan(begin, end - begin);
      ranges[first / kFetchRows].push_back(TakeRows(context, definition, parts, some, columns));
    });
  });
  std::vector<ResultColumn> fetched;
  fetched.reserve(columns.size() + 2);  // A search adds up to two columns, as a rule.
  for (size_t c = 0; c < columns.size(); ++c) {
    Columns chunks;
    for (std::vector<Columns>& range : ranges) {
      for (Columns& batch : range) chunks.push_back(std::move(batch[c]));
    }
    fetched.push_back(ToResultColumn(definition.stored[columns[c]], std::move(chunks)));
  }
  return fetched;
}

std::shared_ptr<arrow::Table> MakeResultTable(std::vector<ResultColumn> columns, size_t rows) {
  auto schema = SharedSchemaOf(columns);
  arrow::ChunkedArrayVector values;
  values.reserve(columns.size());
  for (ResultColumn& column : columns) values.push_back(std::move(column.values));
  return arrow::Table::Make(std::move(schema), std::move(values), static_cast<int64_t>(rows));
}

}  // namespace lakevec
