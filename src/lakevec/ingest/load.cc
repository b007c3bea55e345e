#include "lakevec/ingest/load.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/bad_row.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/search.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

// For each of the table's columns, the slice's that supplies it.
using Matches = std::vector<std::optional<int>>;

Matches MatchByName(const Definition& definition, const Slice& slice, bool keys_only) {
  std::vector<std::string> names;
  for (const Field& field : definition.schema.fields) names.push_back(field.name);
  Matches matches(definition.width());
  for (int c = 0; c < slice.batch->num_columns(); ++c) {
    const std::string& name = slice.batch->column_name(c);
    const std::optional<size_t> found = FindName(names, name);
    if (keys_only && (!found || std::ranges::count(definition.primary_key.indexes, *found) == 0))
      continue;
    const size_t column = found ? *found : definition.schema.IndexOf(name);
    Require(!matches[column], "the data has two columns named '{}'", names[column]);
    matches[column] = c;
  }
  return matches;
}

// The rows of a matrix, beside their numbers.
Slice Numbered(const Definition& definition, Slice slice, int64_t first_key) {
  const ColumnSet& key = definition.primary_key;
  Require(key.types.size() == 1 && key.types[0].is_integer(),
          "a bare matrix has only row numbers for keys, but the table's key is ({})",
          Join(definition.schema.primary_keys));
  std::vector<Datum> numbers;
  for (int64_t row = 0; row < slice.size(); ++row) numbers.emplace_back(first_key + row);
  const Field& vector = definition.stored[SearchedColumn(definition)];
  const Column vectors = ConvertColumn(slice, 0, vector);
  slice.styles = nullptr;
  slice.batch = arrow::RecordBatch::Make(
      arrow::schema({arrow::field(definition.schema.primary_keys[0], arrow::int64()),
                     arrow::field(vector.name, vectors->type())}),
      slice.size(), {BuildColumn({TypeKind::kBigInt}, numbers), vectors});
  return slice;
}

// To write null for a member that a JSON row lacks would erase a value unasked.
void RefuseAbsentMembers(const Slice& slice, int column) {
  const TextStyle* style = slice.style(column);
  const Column& cells = slice.batch->column(column);
  for (int64_t row = 0; style != nullptr && style->json && row < slice.size(); ++row) {
    if (cells->IsValid(row)) continue;
    throw BadRow(row, fmt::format("it lacks '{}', which other rows have; give it a value or null",
                                  slice.batch->column_name(column)));
  }
}

bool ReplacesRows(const Definition& definition) {
  return definition.engine.kind() < MergeKind::kPartialUpdate;
}

void CheckSupplied(const Definition& definition, const Matches& matched, Supplies supplies) {
  for (size_t c = 0; c < matched.size(); ++c) {
    const std::string& name = definition.stored[c].name;
    if (matched[c]) continue;
    if (std::ranges::count(definition.primary_key.indexes, c) > 0) {
      Fail(Errc::kInvalidArgument, "the data lacks the key column '{}'", name);
    }
    if (supplies > Supplies::kRowsWithGaps) continue;
    if (!definition.stored[c].type.nullable) {
      Fail(Errc::kInvalidArgument, "the data lacks column '{}', which is NOT NULL", name);
    }
    if (supplies != Supplies::kRowsWithGaps && ReplacesRows(definition)) {
      Fail(Errc::kInvalidArgument,
           "the data lacks column '{}', and an upsert replaces whole rows; use update to change "
           "only some columns, or set missing to null",
           name);
    }
  }
}

}  // namespace

BatchSource ToBatches(std::vector<Input> inputs, Supplies supplies) {
  return [inputs = std::move(inputs), supplies](const Definition& definition,
                                                const std::function<void(Columns)>& emit) {
    const bool keys_only = supplies == Supplies::kKeys || supplies == Supplies::kTypedKeys;
    const bool whole = supplies == Supplies::kSomeColumns ||
                       (supplies == Supplies::kWholeRows && ReplacesRows(definition));
    ForEachSlice(inputs, [&](const Slice& given, int64_t before) {
      if (given.batch->num_columns() == 0) return;  // An empty list, which names no columns.
      Require(!given.is_matrix || !keys_only, "expected named key columns, but found a matrix");
      const Slice slice =
          given.is_matrix ? Numbered(definition, given, before + given.first_row) : given;
      const Matches matches = MatchByName(definition, slice, keys_only);
      CheckSupplied(definition, matches, supplies);
      Columns columns(matches.size());
      for (size_t c = 0; c < columns.size(); ++c) {
        if (!matches[c]) continue;
        const bool is_key = std::ranges::count(definition.primary_key.indexes, c) > 0;
        Field field = definition.stored[c];
        field.type.nullable &= !is_key;
        if (whole) RefuseAbsentMembers(slice, *matches[c]);
        const Role role = supplies == Supplies::kTypedKeys ? Role::kTypedKey
                          : is_key                         ? Role::kKey
                                                           : Role::kValue;
        columns[c] = ConvertColumn(slice, *matches[c], field, role);
      }
      emit(std::move(columns));
    });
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
  ForEachSlice(inputs, [&](const Slice& slice, int64_t /*before*/) {
    context.Check();
    const Column vectors = ConvertColumn(slice, FindVectorColumn(slice, field.name), field);
    const std::vector<RawVector> addresses = VectorAddresses(*vectors);
    if (const auto null = std::ranges::find(addresses, nullptr); null != addresses.end()) {
      throw BadRow(null - addresses.begin(), "the query is null");
    }
    for (const RawVector vector : addresses) {
      const auto* values = static_cast<const float*>(vector);
      queries.insert(queries.end(), values, values + field.type.size);
    }
  });
  return queries;
}

}  // namespace lakevec
