#include "lakevec/table/schema/vector_field.h"

#include <algorithm>
#include <set>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

// Paimon's own search of a data-evolution table takes the metric of a column without an index from
// these options. Failing those, it takes the metric on which all options that end in .metric agree,
// or else l2.
Metric MetricUnderEvolution(const Properties& options, const std::string& column) {
  const std::string own = "fields." + column + ".";
  for (const std::string& key :
       std::vector<std::string>{own + "distance.metric", own + "metric", "lumina.distance.metric",
                                "distance.metric", "metric"}) {
    if (const auto found = options.find(key); found != options.end()) {
      return WithErrorContext(key, [&] { return ParseMetric(Trim(found->second)); });
    }
  }
  std::set<Metric> named;
  for (const auto& [key, value] : options) {
    const auto metric = key.ends_with(".metric") ? FindMetric(Trim(value)) : std::nullopt;
    if (metric) named.insert(*metric);
  }
  return named.size() == 1 ? *named.begin() : Metric::kL2;
}

Metric MetricWithoutIndex(const Definition& definition, const std::string& column) {
  if (definition.evolves) return MetricUnderEvolution(definition.schema.options, column);
  return ParseMetric(Options(definition.schema.options).Text(MetricKey(column), "cosine"));
}

}  // namespace

VectorField VectorFieldAt(const Definition& definition, size_t column) {
  const Field& field = definition.stored[column];
  const bool indexed = definition.index && definition.index->column == column;
  const Metric metric =
      indexed ? definition.index->metric : MetricWithoutIndex(definition, field.name);
  const bool is_array = !field.type.is_float_vector();
  return {column,
          field.name,
          is_array ? 0 : static_cast<size_t>(field.type.size),
          metric,
          indexed ? definition.index->type : "",
          is_array};
}

void RequireSearchableColumn(const Definition& definition) {
  Require(std::ranges::any_of(definition.schema.fields, &DataType::is_searchable, &Field::type),
          "the table has no VECTOR<FLOAT> column, nor an ARRAY of FLOAT or DOUBLE");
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
  Require(!field.is_array, "column '{}' is an ARRAY; name it when you plan the splits", *name);
  return field;
}

}  // namespace lakevec
