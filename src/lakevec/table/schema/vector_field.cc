#include "lakevec/table/schema/vector_field.h"

#include "lakevec/base/text.h"

namespace lakevec {

VectorField VectorFieldAt(const Definition& definition, size_t column) {
  const Field& field = definition.stored[column];
  const bool indexed = definition.index && definition.index->column == column;
  const Metric metric =
      indexed
          ? definition.index->metric
          : ParseMetric(Options(definition.schema.options).Text(MetricKey(field.name), "cosine"));
  const bool is_array = !field.type.is_float_vector();
  return {column,
          field.name,
          is_array ? 0 : static_cast<size_t>(field.type.size),
          metric,
          indexed ? definition.index->type : "",
          is_array};
}

size_t SearchableColumn(const Definition& definition, const std::string& name) {
  const size_t column = definition.schema.IndexOf(name);
  const DataType& type = definition.stored[column].type;
  Require(type.is_searchable(),
          "column '{}' is {}; only VECTOR<FLOAT>, ARRAY<FLOAT> and ARRAY<DOUBLE> can be searched",
          name, type.ToString());
  return column;
}

VectorField WithMetric(VectorField field, const std::optional<std::string>& metric, bool exact) {
  if (!metric || ParseMetric(*metric) == field.metric) return field;
  Require(exact || field.index.empty(),
          "column '{}' has an index for {}, not {}; search exactly, or replace the index",
          field.name, MetricName(field.metric), *metric);
  field.metric = ParseMetric(*metric);
  field.index.clear();
  return field;
}

std::string DescribeOtherLengths(const VectorField& field, size_t rows) {
  return fmt::format("skipped {} whose array in column '{}' does not have {} elements",
                     Count(static_cast<int64_t>(rows), "row"), field.name, field.dim);
}

std::optional<VectorField> DefaultVectorField(const Definition& definition) {
  if (definition.index) return VectorFieldAt(definition, definition.index->column);
  std::vector<size_t> columns;
  for (size_t i = 0; i < definition.width(); ++i) {
    const Field& field = definition.stored[i];
    if (!field.type.is_float_vector()) continue;
    if (definition.schema.options.contains(MetricKey(field.name)))
      return VectorFieldAt(definition, i);
    columns.push_back(i);
  }
  return columns.size() == 1 ? std::optional(VectorFieldAt(definition, columns[0])) : std::nullopt;
}

VectorField ResolveVectorField(const Definition& definition,
                               const std::optional<std::string>& name) {
  if (!name) {
    std::optional<VectorField> field = DefaultVectorField(definition);
    if (field) return std::move(*field);
    Fail(Errc::kInvalidArgument,
         "the table has no VECTOR<FLOAT> column to search, or several and no index");
  }
  VectorField field = VectorFieldAt(definition, SearchableColumn(definition, *name));
  if (field.is_array)
    Fail(Errc::kUnsupported, "column '{}' is an ARRAY, which splits cannot search", *name);
  return field;
}

}  // namespace lakevec
