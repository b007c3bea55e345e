#include "lakevec/table/side/searched_field.h"

#include <algorithm>

#include "lakevec/base/text.h"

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

std::optional<size_t> DefaultColumn(const Definition& definition, const SideIndex::View& side) {
  for (const SideColumn& column : side.columns()) {
    const std::optional<size_t> position = FindSideColumn(definition, column);
    if (position && !column.type.empty()) return position;
  }
  return DefaultUnindexedColumn(definition);
}

}  // namespace

size_t UsualLength(Context& context, const Version& version, size_t column) {
  std::vector<const DataFile*> files;
  for (const auto& [id, bucket] : version.buckets) {
    for (const Part& part : std::span(bucket->parts()).first(bucket->visible_files().size())) {
      files.push_back(part.file.get());
    }
  }
  while (!files.empty()) {
    const auto largest = std::ranges::max_element(files, {}, &DataFile::rows);
    const auto pages = (*largest)->Vectors(context, column);
    if (const size_t length = pages ? pages->UsualLength(context) : 0; length > 0) {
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
  // lakevec keeps Paimon's index of its own tables complete, so their searches need look no
  // further.
  if (definition.owned() && definition.index && column == definition.index->column) {
    return SearchedField{VectorFieldAt(definition, definition.index->column)};
  }
  const auto view = side.Current(context, *version);
  if (!column) column = DefaultColumn(definition, *view);
  if (!column) return std::nullopt;

  VectorField field = VectorFieldAt(definition, *column);
  const SideColumn* declared = view->Find(definition.stored[*column].id);
  if (declared != nullptr && FindSideColumn(definition, *declared)) {
    if (!declared->type.empty()) {
      const auto coverage = side.Cover(version, view, *declared);
      return SearchedField{coverage->field(), coverage};
    }
    if (field.index.empty()) field.metric = ParseMetric(declared->metric);
  }
  if (field.is_array) field.dim = UsualLength(context, *version, *column);
  return SearchedField{std::move(field)};
}

SearchedField ResolveSearchedField(Context& context, const VersionPtr& version, SideIndex& side,
                                   const std::optional<std::string>& name) {
  if (auto found = FindSearchedField(context, version, side, name)) return std::move(*found);
  const std::vector<std::string> names = SearchableNames(*version->definition);
  Require(!names.empty(), "the table has no VECTOR<FLOAT> column, nor an ARRAY of FLOAT or DOUBLE");
  Fail(Errc::kInvalidArgument, "the table has several vector columns and no index; name one of {}",
       Join(names));
}

}  // namespace lakevec
