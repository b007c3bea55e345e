#include "lakevec/table/schema/vector_field.h"

namespace lakevec {
namespace {

VectorField FieldAt(const Definition& definition, size_t column) {
  const Field& field = definition.stored[column];
  const bool indexed = definition.index && definition.index->column == column;
  const Metric metric =
      indexed
          ? definition.index->metric
          : ParseMetric(Options(definition.schema.options).Text(MetricKey(field.name), "cosine"));
  return {column, field.name, static_cast<size_t>(field.type.size), metric, indexed};
}

}  // namespace

std::optional<VectorField> DefaultVectorField(const Definition& definition) {
  if (definition.index) return FieldAt(definition, definition.index->column);
  std::vector<size_t> columns;
  for (size_t i = 0; i < definition.width(); ++i) {
    const Field& field = definition.stored[i];
    if (!field.type.is_float_vector()) continue;
    if (definition.schema.options.contains(MetricKey(field.name))) return FieldAt(definition, i);
    columns.push_back(i);
  }
  return columns.size() == 1 ? std::optional(FieldAt(definition, columns[0])) : std::nullopt;
}

VectorField ResolveVectorField(const Definition& definition,
                               const std::optional<std::string>& name) {
  if (!name) {
    std::optional<VectorField> field = DefaultVectorField(definition);
    if (field) return std::move(*field);
    Fail(Errc::kInvalidArgument,
         "the table has no VECTOR<FLOAT> column to search, or several and no index");
  }
  const size_t column = definition.schema.IndexOf(*name);
  const DataType& type = definition.stored[column].type;
  Require(type.is_float_vector(), "column '{}' is {}; only VECTOR<FLOAT> can be searched", *name,
          type.ToString());
  return FieldAt(definition, column);
}

}  // namespace lakevec
