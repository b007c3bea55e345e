#include "lakevec/table/side/searched_field.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/table/side/global_index.h"

namespace lakevec {
namespace {

std::vector<std::string> SearchableNames(const Definition& definition) {
  std::vector<std::string> names;
  for (const Field& field : definition.schema.fields) {
    if (field.type.is_searchable()) names.push_back(field.name);
  }
  return names;
}

std::optional<size_t> DefaultUnindexedColumn(const Definition& definition) {
  if (const auto field = DefaultVectorField(definition)) return field->column;
  const std::vector<std::string> names = SearchableNames(definition);
  if (names.size() == 1) return definition.schema.IndexOf(names[0]);
  if (std::ranges::count(names, kUsualVectorColumn) == 0) return std::nullopt;
  return definition.schema.IndexOf(kUsualVectorColumn);
}

std::optional<size_t> DefaultColumn(const Version& version, const SideIndex::View& side) {
  const Definition& definition = *version.definition;
  for (const SideColumn& column : side.columns()) {
    const std::optional<size_t> position = FindSideColumn(definition, column);
    if (position && !column.type.empty() && !column.is_table_wide && !column.is_text())
      return position;
  }
  for (size_t column = 0; definition.evolves && column < definition.width(); ++column) {
    const bool is_searchable = definition.stored[column].type.is_searchable();
    if (is_searchable && FindGlobalPayload(version, column) != nullptr) return column;
  }
  return DefaultUnindexedColumn(definition);
}

// Returns the coverage of the column's global index. If it has one that cannot be used, this warns,
// and gives `field` that index's metric if it is known.
std::shared_ptr<const ColumnCoverage> TryGlobalIndex(Context& context, const VersionPtr& version,
                                                     SideIndex& side, VectorField& field) {
  const IndexFileMeta* payload = FindGlobalPayload(*version, field.column);
  if (payload == nullptr) return nullptr;
  std::string reason = fmt::format("lakevec does not implement the type '{}'", payload->type);
  try {
    if (auto coverage = side.CoverGlobally(version, field.column)) return coverage;
  } catch (const Error& error) {
    if (!IsDamage(error)) throw;
    reason = error.what();
  }
  field.metric = RecordedMetric(*payload).value_or(field.metric);
  context.Warn(fmt::format(
      "the global index of column '{}' is not used, and the metric is taken to be {}: {}",
      field.name, MetricName(field.metric), reason));
  return nullptr;
}

}  // namespace

size_t UsualLength(Context& context, const Version& version, size_t column) {
  std::vector<const DataFile*> files;
  for (const auto& [id, bucket] : version.buckets) {
    for (const Part& part : bucket->visible_parts()) {
      files.push_back(part.file.get());
    }
  }
  while (!files.empty()) {
    const auto largest = std::ranges::max_element(files, {}, &DataFile::rows);
    const auto pages = (*largest)->Vectors(context, column);
    if (const size_t length = pages ? pages.pages()->UsualLength(context) : 0; length > 0) {
      Require(length <= kMaxDimension, "column '{}' has {} dimensions; the limit is {}",
              version.definition->stored[column].name, length, kMaxDimension);
      return length;
    }
    files.erase(largest);
  }
  return 0;
}

std::optional<SearchedField> FindSearchedField(Context& context, const VersionPtr& version,
                                               SideIndex& side,
                                               const std::optional<std::string>& name) {
  const Definition& definition = *version->definition;
  std::optional<size_t> column;
  if (name) {
    column = SearchableColumn(definition, *name);
  } else if (definition.index) {
    column = definition.index->column;
  }
  // lakevec keeps Paimon's index of its own tables complete, so no side index can change
  // the column's metric or index type.
  if (definition.owned() && definition.index && column == definition.index->column) {
    return SearchedField{VectorFieldAt(definition, definition.index->column)};
  }
  const auto view = side.Current(context, *version);
  if (!column) column = DefaultColumn(*version, *view);
  if (!column) return std::nullopt;

  VectorField field = VectorFieldAt(definition, *column);
  const SideColumn* declared = view->FindAskedFor(definition.stored[*column].id);
  if (declared != nullptr && FindSideColumn(definition, *declared)) {
    if (!declared->type.empty()) {
      const auto coverage = side.Cover(version, view, *declared);
      return SearchedField{coverage->field(), coverage};
    }
    if (field.index.empty()) field.metric = ParseMetric(declared->metric);
  }
  if (const auto coverage = TryGlobalIndex(context, version, side, field)) {
    return SearchedField{coverage->field(), coverage};
  }
  if (field.is_array) field.dim = UsualLength(context, *version, *column);
  return SearchedField{std::move(field)};
}

SearchedField ResolveSearchedField(Context& context, const VersionPtr& version, SideIndex& side,
                                   const std::optional<std::string>& name) {
  if (auto found = FindSearchedField(context, version, side, name)) return std::move(*found);
  RequireSearchableColumn(*version->definition);
  Fail(Errc::kInvalidArgument, "the table has several vector columns and no index; name one of {}",
       Join(SearchableNames(*version->definition)));
}

}  // namespace lakevec
