#include "lakevec/ingest/load.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/search.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

Columns MatchByName(const Definition& definition, const arrow::RecordBatch& batch, bool keys_only) {
  Columns matched(definition.width());
  for (int c = 0; c < batch.num_columns(); ++c) {
    const std::string& name = batch.column_name(c);
    if (keys_only && std::ranges::count(definition.schema.primary_keys, name) == 0) continue;
    Column& slot = matched[definition.schema.IndexOf(name)];
    if (slot) Fail(Errc::kInvalidArgument, "the data has two columns named '{}'", name);
    slot = batch.column(c);
  }
  return matched;
}

Columns NumberMatrixRows(const Definition& definition, const arrow::RecordBatch& batch,
                         int64_t first_key) {
  const ColumnSet& key = definition.primary_key;
  if (key.types.size() != 1 || !key.types[0].is_integer()) {
    Fail(Errc::kInvalidArgument,
         "a bare matrix has only row numbers for keys, but the table's key is ({})",
         Join(definition.schema.primary_keys));
  }
  std::vector<Datum> numbers;
  for (int64_t row = 0; row < batch.num_rows(); ++row) numbers.emplace_back(first_key + row);
  Columns matched(definition.width());
  matched[key.indexes[0]] = BuildColumn({TypeKind::kBigInt}, numbers);
  matched[SearchedColumn(definition)] = batch.column(0);
  return matched;
}

void CheckSupplied(const Definition& definition, const Columns& matched, Supplies supplies) {
  const bool replaces_rows = definition.engine.kind() < MergeEngine::Kind::kPartialUpdate;
  for (size_t c = 0; c < matched.size(); ++c) {
    const std::string& name = definition.stored[c].name;
    if (matched[c]) continue;
    if (std::ranges::count(definition.primary_key.indexes, c) > 0) {
      Fail(Errc::kInvalidArgument, "the data lacks the key column '{}'", name);
    }
    if (supplies != Supplies::kWholeRows && supplies != Supplies::kRowsWithGaps) continue;
    if (!definition.stored[c].type.nullable) {
      Fail(Errc::kInvalidArgument, "the data lacks column '{}', which is NOT NULL", name);
    }
    if (supplies == Supplies::kWholeRows && replaces_rows) {
      Fail(Errc::kInvalidArgument,
           "the data lacks column '{}', and an upsert replaces whole rows; use update to change "
           "only some "
           "columns, or set missing to null",
           name);
    }
  }
}

}  // namespace

BatchSource ToBatches(std::vector<Input> inputs, Supplies supplies) {
  return [inputs = std::move(inputs), supplies](const Definition& definition,
                                                const std::function<void(Columns)>& emit) {
    const bool keys_only = supplies == Supplies::kKeys || supplies == Supplies::kTypedKeys;
    int64_t rows = 0;
    for (const Input& input : inputs) {
      ForEachBatch(input, [&](const arrow::RecordBatch& batch, int64_t first_row, bool is_matrix) {
        if (batch.num_columns() == 0) return;  // An empty list, which names no columns.
        if (is_matrix && keys_only) {
          Fail(Errc::kInvalidArgument, "expected named key columns, but found a matrix");
        }
        Columns columns = is_matrix ? NumberMatrixRows(definition, batch, rows)
                                    : MatchByName(definition, batch, keys_only);
        CheckSupplied(definition, columns, supplies);
        for (size_t c = 0; c < columns.size(); ++c) {
          if (!columns[c]) continue;
          Field field = definition.stored[c];
          field.type.nullable &= std::ranges::count(definition.primary_key.indexes, c) == 0;
          columns[c] =
              ConvertColumn(columns[c], field, first_row, supplies == Supplies::kTypedKeys);
        }
        rows += batch.num_rows();
        emit(std::move(columns));
      });
    }
  };
}

Input TypedKeys(const Definition& definition, const std::vector<std::string>& keys) {
  const std::vector<std::string>& names = definition.schema.primary_keys;
  std::vector<std::vector<std::string>> parts;
  for (const std::string& key : keys) {
    parts.push_back(names.size() == 1 ? std::vector{key} : Split(key, ','));
    if (parts.back().size() != names.size()) {
      Fail(Errc::kInvalidArgument, "the key '{}' has {} parts, expected {}: {}", key,
           parts.back().size(), names.size(), Join(names, ","));
    }
  }
  arrow::FieldVector fields;
  Columns columns;
  for (size_t c = 0; c < names.size(); ++c) {
    std::vector<Datum> values;
    for (const std::vector<std::string>& key : parts) values.emplace_back(std::string_view(key[c]));
    fields.push_back(arrow::field(names[c], arrow::utf8()));
    columns.push_back(BuildColumn({TypeKind::kVarChar}, values));
  }
  return StreamInput({Unwrap(arrow::RecordBatchReader::Make(
      {arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(keys), columns)}))});
}

std::shared_ptr<arrow::Table> GetRows(Context& context, const Version& version,
                                      const BatchSource& keys,
                                      const std::optional<std::vector<std::string>>& columns) {
  const Definition& definition = *version.definition;
  const std::vector<size_t> selected = definition.Select(columns);
  FoundRows all;
  keys(definition, [&](const Columns& batch) {
    const FoundRows found = FindRows(context, version, batch);
    for (const RowRef row : found.rows) {
      all.rows.push_back({static_cast<uint32_t>(all.parts.size()) + row.source, row.position});
    }
    all.parts.insert(all.parts.end(), found.parts.begin(), found.parts.end());
  });
  return FetchRows(context, definition, all.parts, all.rows, selected);
}

std::vector<float> ReadQueries(Context& context, const Definition& definition,
                               const std::vector<Input>& inputs) {
  Field field = definition.stored[SearchedColumn(definition)];
  field.type.nullable = true;
  std::vector<float> queries;
  for (const Input& input : inputs) {
    ForEachBatch(input, [&](const arrow::RecordBatch& batch, int64_t row, bool /*is_matrix*/) {
      context.Check();
      const Column vectors =
          ConvertColumn(batch.column(FindVectorColumn(*batch.schema(), field.name)), field, row);
      for (const RawVector vector : VectorAddresses(*vectors)) {
        if (vector == nullptr) Fail(Errc::kInvalidArgument, "row {}: the query is null", row);
        const auto* values = static_cast<const float*>(vector);
        queries.insert(queries.end(), values, values + field.type.size);
        ++row;
      }
    });
  }
  return queries;
}

}  // namespace lakevec
