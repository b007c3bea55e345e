#include "lakevec/ingest/load.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/format/uuid.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/rows/dimension_columns.h"
#include "lakevec/ingest/rows/label_columns.h"
#include "lakevec/ingest/rows/repeated_keys.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/search.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/schema/origin.h"

namespace lakevec {
namespace {

// For each column of the table, the index of the slice's column that supplies it, if any.
using ColumnMatches = std::vector<std::optional<int>>;

ColumnMatches MatchByName(const Definition& definition, const InputSlice& slice, bool keys_only) {
  std::vector<std::string> names;
  for (const Field& field : definition.schema.fields) names.push_back(field.name);
  ColumnMatches matches(definition.width());
  for (int c = 0; c < slice.batch->num_columns(); ++c) {
    const std::string& name = slice.batch->column_name(c);
    const std::optional<size_t> found = FindName(names, name);
    if (keys_only && (!found || std::ranges::count(definition.primary_key.indexes, *found) == 0))
      continue;
    if (!found && slice.style(c) != nullptr && slice.style(c)->is_dispensable) continue;
    if (!found) {
      Fail(Errc::kInvalidArgument, "unknown column '{}'; {} (to store a new column, add it first)",
           name, Suggest(name, names));
    }
    const size_t column = *found;
    Require(!matches[column], "the data has two columns named '{}'", names[column]);
    matches[column] = c;
  }
  return matches;
}

// Whether 1.0 is the text key "1.0" or the text key "1" cannot be told, and a wrong choice would
// add a second row or miss the first.
void RefuseFloatsForTextKey(const InputSlice& slice, int column, const Field& key) {
  const TextStyle* style = slice.style(column);
  if (style == nullptr || !style->type || !key.type.is_text()) return;
  Require(!style->type->is_real() || !style->key_type.is_integer(),
          "column '{}' has whole numbers that were saved as floats, such as 1.0, but the table's "
          "key is text, in which 1.0 and 1 differ; save them as integers, or put them in quotes to "
          "keep their spelling",
          key.name);
}

// To write null for a member that a JSON row lacks would erase a value unasked.
void RefuseAbsentMembers(const InputSlice& slice, int column) {
  const TextStyle* style = slice.style(column);
  const Column& cells = slice.batch->column(column);
  for (int64_t row = 0; style != nullptr && style->json && row < slice.size(); ++row) {
    if (cells->IsValid(row)) continue;
    throw BadRow(row, fmt::format("it lacks '{}', which other rows have; give it a value or null",
                                  slice.batch->column_name(column)));
  }
}

// The bytes of a binary key that was typed as a UUID, with or without dashes. Any other text is
// taken literally.
std::string TypedBytes(const std::string& text) {
  std::string dashed = text;
  for (const size_t at : {20, 16, 12, 8}) {
    if (text.size() == 2 * kUuidBytes) dashed.insert(at, 1, '-');
  }
  return ParseUuid(dashed).value_or(text);
}

bool ReplacesRows(const Definition& definition) {
  return definition.engine.kind() < MergeKind::kPartialUpdate;
}

void CheckSupplied(const Definition& definition, const ColumnMatches& matched, Supplies supplies) {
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
  const bool keys_only = supplies == Supplies::kKeys || supplies == Supplies::kTypedKeys;
  BatchSource rows = [inputs = std::move(inputs), supplies, keys_only](
                         const Definition& definition, const std::function<void(Columns)>& emit) {
    const bool whole = supplies == Supplies::kSomeColumns ||
                       (supplies == Supplies::kWholeRows && ReplacesRows(definition));
    LabelPlacer labels(definition, keys_only);
    ForEachSlice(inputs, [&](const InputSlice& given, int64_t before) {
      // An empty Python list has no columns, so there is nothing to check or write.
      if (given.batch->num_columns() == 0 && (given.labels.levels.empty() || given.size() == 0)) {
        return;
      }
      InputSlice slice = labels.Place(given, before);
      if (!keys_only) slice = GatherDimensions(slice, definition.schema.fields);
      const ColumnMatches matches = MatchByName(definition, slice, keys_only);
      CheckSupplied(definition, matches, supplies);
      Columns columns(matches.size());
      for (size_t c = 0; c < columns.size(); ++c) {
        if (!matches[c]) continue;
        const bool is_key = std::ranges::count(definition.primary_key.indexes, c) > 0;
        Field field = definition.stored[c];
        field.type.nullable &= !is_key;
        if (whole) RefuseAbsentMembers(slice, *matches[c]);
        if (is_key && supplies != Supplies::kFirstRows) {
          RefuseFloatsForTextKey(slice, *matches[c], field);
        }
        const ColumnRole role = supplies == Supplies::kTypedKeys ? ColumnRole::kTypedKey
                                : is_key                         ? ColumnRole::kKey
                                                                 : ColumnRole::kValue;
        columns[c] = ConvertColumn(slice, *matches[c], field, role);
      }
      emit(std::move(columns));
    });
  };
  // A repeat among keys to look up loses nothing, and CreateTable has its own rules for a new key.
  if (keys_only || supplies == Supplies::kFirstRows) return rows;
  return GuardingGuessedKey(std::move(rows));
}

Input TypedKeys(const Definition& definition, const std::vector<std::string>& keys) {
  const std::vector<std::string>& names = definition.schema.primary_keys;
  std::vector<std::vector<std::string>> parts;
  for (const std::string& key : keys) {
    parts.push_back(names.size() == 1 ? std::vector{key} : SplitText(key, ','));
    if (parts.back().size() != names.size()) {
      Fail(Errc::kInvalidArgument, "the key '{}' has {} parts, expected {}: {}", key,
           parts.back().size(), names.size(), Join(names, ","));
    }
  }
  arrow::FieldVector fields;
  Columns columns;
  for (size_t c = 0; c < names.size(); ++c) {
    std::vector<Datum> values;
    const bool is_bytes = definition.primary_key.types[c].is_bytes();
    for (std::vector<std::string>& key : parts) {
      if (is_bytes) key[c] = TypedBytes(key[c]);
      values.emplace_back(std::string_view(key[c]));
    }
    columns.push_back(BuildColumn({is_bytes ? TypeKind::kVarBinary : TypeKind::kVarChar}, values));
    fields.push_back(arrow::field(names[c], columns.back()->type()));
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
  const auto rows = FetchRows(context, definition, all.parts, all.rows, selected);
  return arrow::Table::Make(rows->schema()->WithMetadata(OriginMetadata(definition)),
                            rows->columns(), rows->num_rows());
}

std::vector<float> ReadQueries(Context& context, Field field, const std::vector<Input>& inputs) {
  field.type.nullable = true;
  std::vector<float> queries;
  ForEachSlice(inputs, [&](InputSlice slice, int64_t /*before*/) {
    context.Check();
    if (const auto dimensions = FindQueryDimensions(slice, field.name, field.type.size))
      slice = WithVectorColumn(slice, *dimensions, field.name);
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
