#include "plain_rows.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

// The writers of text know only a table's types. An Arrow file allows one dictionary for all its
// batches, and Parquet has neither runs nor views of lists.
bool CanWrite(std::string_view format, const arrow::DataType& type) {
  using arrow::Type;
  if (format != "arrow" && format != "parquet") return false;
  const Type::type id = type.id();
  if (format == "arrow" ? id == Type::DICTIONARY
                        : id == Type::RUN_END_ENCODED || arrow::is_list_view(id)) {
    return false;
  }
  return std::ranges::all_of(type.fields(),
                             [&](const auto& field) { return CanWrite(format, *field->type()); });
}

}  // namespace

PlainRows ToPlainRows(std::string_view format, const arrow::Schema& schema, NextBatch next) {
  arrow::FieldVector fields = schema.fields();
  std::map<int, DataType> casts;  // By column.
  for (int c = 0; c < schema.num_fields(); ++c) {
    if (CanWrite(format, *fields[c]->type())) continue;
    casts[c] = FromArrowField(*fields[c]);
    fields[c] = ToResultField({.name = fields[c]->name(), .type = casts[c]});
  }
  const auto plain = arrow::schema(fields, schema.metadata());
  const auto next_plain = [plain, casts, next = std::move(next)] {
    auto batch = next();
    if (!batch) return batch;
    Columns columns = batch->columns();
    for (const auto& [c, type] : casts) {
      columns[c] = CastExactly(ConvertUuids(columns[c], type), type);
      Require(
          columns[c] != nullptr,
          "column '{}' is {}, and cannot be written as {} without loss; leave it out, or choose "
          "another --format",
          plain->field(c)->name(), TypeInWords(*batch->column(c)->type()), type.ToString());
    }
    return arrow::RecordBatch::Make(plain, batch->num_rows(), std::move(columns));
  };
  return {plain, next_plain};
}

}  // namespace lakevec::cli
