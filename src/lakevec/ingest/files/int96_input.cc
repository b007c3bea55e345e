#include "lakevec/ingest/files/int96_input.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <map>

#include "lakevec/base/context.h"
#include "lakevec/columns/leaves.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/int96.h"

namespace lakevec {
namespace {

// A field's metadata under this key has a character for each leaf: '1' if it is INT96, else '0'.
constexpr const char* kInt96Leaves = "lakevec:int96_leaves";
constexpr int64_t kSurveyedRows = 65536;  // The rows that HoldsNanoseconds reads at a time.

// The value of kInt96Leaves for each top-level field that has an INT96 leaf, by field number.
std::map<int, std::string> FindInt96Leaves(const parquet::SchemaDescriptor& schema) {
  std::map<int, std::string> fields;
  for (int column = 0; column < schema.num_columns(); ++column) {
    const int field = schema.group_node()->FieldIndex(*schema.GetColumnRoot(column));
    fields[field] += schema.Column(column)->physical_type() == parquet::Type::INT96 ? '1' : '0';
  }
  std::erase_if(fields,
                [](const auto& field) { return field.second.find('1') == std::string::npos; });
  return fields;
}

// Arrow's writers save the original schema in the file, and it has the unit.
bool DeclaresNanoseconds(const parquet::arrow::FileReader& file, int field, size_t leaf) {
  const auto& origin = file.manifest().origin_schema;
  if (!origin || field >= origin->num_fields()) return false;
  const arrow::DataTypeVector types = LeafTypes(origin->field(field)->type());
  return leaf < types.size() && types[leaf]->id() == arrow::Type::TIMESTAMP &&
         static_cast<const arrow::TimestampType&>(*types[leaf]).unit() == arrow::TimeUnit::NANO;
}

bool HoldsNanoseconds(parquet::ParquetFileReader& file, int field, size_t leaf) {
  for (int group = 0; group < file.metadata()->num_row_groups(); ++group) {
    Int96Reader reader(file.RowGroup(group), field);
    // A stretch of empty lists has no values either, so only the count of rows tells the end.
    const int64_t rows = file.metadata()->RowGroup(group)->num_rows();
    for (int64_t first = 0; first < rows; first += kSurveyedRows) {
      CheckCancellation();
      const Column column = reader.ReadLeaf(leaf, kSurveyedRows);
      const ColumnView values(*column);
      for (int64_t i = 0; i < column->length(); ++i) {
        const Datum value = values[i];
        if (!IsNull(value) && std::get<Int128>(value) % 1000 != 0) return true;
      }
    }
  }
  return false;
}

// Appends, for each leaf of `given`, whether its place in `wanted` has a time zone. `wanted` is
// null where the table has no such place.
void FindZonedLeaves(const arrow::DataType& given, const DataType* wanted,
                     std::vector<bool>& zoned) {
  if (given.num_fields() == 0) {
    zoned.push_back(wanted != nullptr && wanted->kind == TypeKind::kZonedTimestamp);
    return;
  }
  const arrow::FieldVector& fields =
      given.id() == arrow::Type::MAP ? given.field(0)->type()->fields() : given.fields();
  const auto children = wanted != nullptr ? std::span(wanted->children) : std::span<const Field>();
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto place = given.id() == arrow::Type::STRUCT
                           ? std::ranges::find(children, fields[i]->name(), &Field::name)
                           : children.begin() + std::min(i, children.size());
    FindZonedLeaves(*fields[i]->type(), place != children.end() ? &place->type : nullptr, zoned);
  }
}

}  // namespace

std::shared_ptr<arrow::Schema> WithInt96Units(const std::shared_ptr<arrow::Schema>& schema,
                                              parquet::arrow::FileReader& file) {
  arrow::FieldVector fields = schema->fields();
  for (const auto& [f, flags] : FindInt96Leaves(*file.manifest().descr)) {
    arrow::DataTypeVector leaves = LeafTypes(fields[f]->type());
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      if (flags.at(leaf) == '0') continue;
      const bool nanos =
          DeclaresNanoseconds(file, f, leaf) || HoldsNanoseconds(*file.parquet_reader(), f, leaf);
      leaves[leaf] = arrow::timestamp(nanos ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
    }
    fields[f] = fields[f]
                    ->WithType(WithLeafTypes(fields[f]->type(), leaves))
                    ->WithMergedMetadata(arrow::key_value_metadata({kInt96Leaves}, {flags}));
  }
  return arrow::schema(std::move(fields), schema->metadata());
}

bool HasInt96(const arrow::Field& field) {
  return field.HasMetadata() && field.metadata()->Contains(kInt96Leaves);
}

Column WithInt96Zones(const Column& column, const arrow::Field& given, const DataType& wanted) {
  if (!HasInt96(given)) return column;
  const std::string flags = Unwrap(given.metadata()->Get(kInt96Leaves));
  std::vector<bool> zoned;
  FindZonedLeaves(*column->type(), &wanted, zoned);
  if (zoned.size() != flags.size()) return column;
  return MapLeaves(column, [&](const Column& leaf, size_t number) {
    if (leaf->type_id() != arrow::Type::TIMESTAMP || flags.at(number) != '1' || !zoned[number]) {
      return leaf;
    }
    const auto unit = static_cast<const arrow::TimestampType&>(*leaf->type()).unit();
    return Unwrap(leaf->View(arrow::timestamp(unit, "UTC")));
  });
}

}  // namespace lakevec
