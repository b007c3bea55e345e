#include "lakevec/table/side/searched_text.h"

#include <algorithm>
#include <map>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

std::string OnlyTextColumn(const Schema& schema) {
  std::vector<std::string> all;
  std::vector<std::string> outside_key;
  for (const Field& field : schema.fields) {
    if (!field.type.is_text()) continue;
    all.push_back(field.name);
    if (std::ranges::count(schema.primary_keys, field.name) == 0) outside_key.push_back(field.name);
  }
  Require(!all.empty(), "the table has no column of text to search");
  const std::vector<std::string>& names = outside_key.empty() ? all : outside_key;
  Require(names.size() == 1,
          "the table has no text index; add one, or name the text column to search: one of {}",
          Join(all));
  return names[0];
}

// Without a manifest that can be read, the names of the segments' files still tell the columns and
// their languages. Any others would miss rows.
TextCoverages FindUnlistedText(Context& context, const VersionPtr& version, SideIndex& side) {
  const auto view = side.Current(context, *version);
  if (view->state.id > 0 && !view->state.problem) return {};
  std::map<int32_t, SideColumn> columns;
  for (const std::string& name : side.folder().files()->List(side.folder().path())) {
    const std::optional<SideColumn> column = TextColumnOfSegment(name);
    if (column && FindSideColumn(*version->definition, *column))
      columns[column->field_id] = *column;
  }
  TextCoverages coverages;
  for (const auto& [field_id, column] : columns)
    coverages.push_back(std::make_shared<const TextCoverage>(version, side.folder(), column));
  return coverages;
}

}  // namespace

TextCoverages FindTextIndexes(Context& context, const VersionPtr& version, SideIndex& side) {
  const auto view = side.Current(context, *version);
  TextCoverages coverages;
  for (const SideColumn& column : view->columns()) {
    if (column.is_text() && FindSideColumn(*version->definition, column))
      coverages.push_back(side.Cover<TextCoverage>(version, view, column));
  }
  return coverages;
}

TextCoverages ResolveSearchedText(Context& context, const VersionPtr& version, SideIndex& side,
                                  std::span<const std::string> names) {
  const Definition& definition = *version->definition;
  TextCoverages indexed = FindTextIndexes(context, version, side);
  if (indexed.empty()) indexed = FindUnlistedText(context, version, side);
  if (names.empty() && !indexed.empty()) return indexed;
  const auto cover = [&](const std::string& name) {
    const size_t column = TextColumn(definition, name);
    const auto found = std::ranges::find(indexed, column, &TextCoverage::position);
    if (found != indexed.end()) return *found;
    return std::make_shared<const TextCoverage>(
        version, side.folder(), TextSideColumn(definition.stored[column], kDefaultLanguage));
  };
  if (names.empty()) return {cover(OnlyTextColumn(definition.schema))};
  TextCoverages named;
  for (const std::string& name : names) named.push_back(cover(name));
  return named;
}

}  // namespace lakevec
