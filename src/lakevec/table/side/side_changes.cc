#include "lakevec/table/side/side_changes.h"

#include <algorithm>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/table/side/searched_field.h"
#include "lakevec/table/side/segment_plan.h"
#include "lakevec/table/side/segment_split.h"
#include "lakevec/table/side/side_builder.h"
#include "lakevec/table/side/table_wide_index.h"

namespace lakevec {
namespace {

using View = SideIndex::View;

// A table-wide index never takes the place of an index that a user added.
bool BlocksTableWide(const SideColumn* found) {
  return found != nullptr && !found->is_table_wide && !found->type.empty();
}

// Sets the entry of `field_id` in the latest manifest, or removes it if `next` is empty. If
// `expected` is given and a rival has changed that entry from it, this returns false instead.
bool CommitColumn(const Version& version, SideIndex& side, int32_t field_id,
                  const std::optional<SideColumn>& next, const SideColumn* expected = nullptr) {
  for (;;) {
    const auto view = side.Latest(version);
    const SideState& state = view->state;
    if (state.problem && state.problem->code() == Errc::kUnsupported) throw Error(*state.problem);
    const SideColumn* found = view->Find(field_id);
    if (expected != nullptr && (found == nullptr || *found != *expected)) return false;
    if (next && next->is_table_wide && BlocksTableWide(found)) return false;

    SideManifest manifest{TableIdOf(*version.store), Printable(version.store->root())};
    for (const SideColumn& column : view->columns()) {
      if (&column != found) {
        manifest.columns.push_back(column);
      } else if (next) {
        manifest.columns.push_back(*next);
      }
    }
    if (found == nullptr && next) manifest.columns.push_back(*next);
    if (side.folder().TryCommit(state, manifest)) return true;
  }
}

// Builds what `coverage` lacks and commits it, as CommitColumn does. Returns the number of segments
// built, or nothing if the work must be done again.
template <typename Coverage>
std::optional<int64_t> TryUpdate(Context& context, SideIndex& side, const Coverage& coverage,
                                 const SideColumn* expected) {
  const SideFolder& folder = side.folder();
  const VersionPtr& version = coverage.version();
  NewFiles new_files(*folder.files());
  Pins opened;
  SideColumn next;
  try {
    next = UpdateSegments(context, coverage, folder, new_files, opened);
  } catch (const Error& error) {
    if (error.code() == Errc::kNotFound && version->HasExpired()) return std::nullopt;
    throw;
  }
  if (expected != nullptr && next == *expected && !side.Latest(*version)->state.problem) return 0;
  new_files.Sync();
  if (!opened.empty()) folder.files()->SyncFolder(folder.path());
  context.Check();
  try {
    if (!CommitColumn(*version, side, next.field_id, next, expected)) return std::nullopt;
  } catch (...) {
    new_files.Keep();  // The manifest may have been created all the same.
    throw;
  }
  new_files.Keep();
  // Covering the version now passes the warm payloads on to the next search.
  const auto view = side.Latest(*version);
  if (const SideColumn* now = view->Find(next.field_id); now != nullptr && *now == next) {
    side.Cover<Coverage>(version, view, *now);
  }
  return std::ssize(opened);
}

void Clean(const Version& version, SideIndex& side, bool spare_readers) {
  side.folder().Clean(side.Latest(version)->state, spare_readers);
}

// A table that was dropped and made again in the same place does not count as another.
bool ServesAnotherPlace(const Version& version, const View& view) {
  return view.is_of_another_table() &&
         view.state.manifest.location != Printable(version.store->root());
}

// The table-wide index to build, if the version should have one, and lacks it or is to get it
// `afresh`. Only then may it replace a damaged manifest, which could have listed other columns.
std::optional<SideColumn> TableWideIndexToStart(const Version& version, SideIndex& side,
                                                bool afresh) {
  std::optional<SideColumn> declared = DeclareTableWideIndex(version);
  if (!declared || !IsWorthStarting(version)) return std::nullopt;
  const auto view = side.Latest(version);
  const SideColumn* found = view->Find(declared->field_id);
  const std::optional<Error>& problem = view->state.problem;
  if (ServesAnotherPlace(version, *view) || BlocksTableWide(found) ||
      (problem && !IsDamage(*problem)))
    return std::nullopt;
  if (!afresh && (problem || (found != nullptr && IsSameIndex(*found, *declared))))
    return std::nullopt;
  return declared;
}

// As TryUpdate, but adds to `result`, and returns whether the column is done with.
template <typename Coverage>
bool TryRefresh(Context& context, SideIndex& side, const Coverage& coverage,
                const SideColumn* expected, size_t most_rows, RefreshResult& result) {
  if (most_rows < SIZE_MAX && PlanUpdate(context, coverage, side.folder()).rows() > most_rows) {
    result.is_whole = false;
    return true;
  }
  const std::optional<int64_t> segments = TryUpdate(context, side, coverage, expected);
  result.segments += segments.value_or(0);
  return segments.has_value();
}

bool IsWanted(const Version& version, const SideColumn& column) {
  if (!column.is_table_wide) return FindSideColumn(*version.definition, column).has_value();
  const std::optional<SideColumn> declared = DeclareTableWideIndex(version);
  return declared && IsSameIndex(column, *declared);
}

void RequireOwnFolder(const Version& version, const SideFolder& folder, const View& view) {
  if (!ServesAnotherPlace(version, view)) return;
  Fail(Errc::kAlreadyExists,
       "{} has the side index of the table {}; choose another folder, or ask to replace it",
       folder.path(), view.state.manifest.location);
}

SideColumn DeclareText(const Version& version, const SideFolder& folder, const View& view,
                       const std::string& name, const TextIndexRequest& request) {
  if (!request.replace) RequireOwnFolder(version, folder, view);
  const Field& field = version.definition->stored[TextColumn(*version.definition, name)];
  const SideColumn* former = view.Find(field.id);
  if (former != nullptr && !request.replace) {
    Fail(Errc::kAlreadyExists, "column '{}' already has a text index; ask to replace it",
         field.name);
  }
  const bool keeps_language = !request.language && former != nullptr && former->is_text();
  return TextSideColumn(field, keeps_language ? former->options.at(kLanguageKey)
                                              : request.language.value_or(kDefaultLanguage));
}

// The index that `request` asks for, as yet without segments.
SideColumn Declare(Context& context, const Version& version, const SideFolder& folder,
                   const View& view, const IndexRequest& request, bool replace) {
  if (!replace) RequireOwnFolder(version, folder, view);
  const Definition& definition = *version.definition;
  const VectorField field = VectorFieldAt(definition, SearchableColumn(definition, request.column));
  SideColumn column{.field_id = definition.stored[field.column].id,
                    .metric = std::string(MetricName(field.metric)),
                    .type = request.type,
                    .options = request.options};
  if (const SideColumn* former = view.FindAskedFor(column.field_id)) {
    if (!former->type.empty() && !replace) {
      Fail(
          Errc::kAlreadyExists,
          "column '{}' already has a side index; ask to replace it, or maintain the table to bring "
          "it up to date",
          field.name);
    }
    column.metric = former->metric;
    if (column.type.empty()) column.type = former->type;
    if (column.type == former->type && column.options.empty()) column.options = former->options;
  }
  if (!request.metric.empty()) column.metric = MetricName(ParseMetric(request.metric));
  if (column.type.empty()) column.type = kDefaultIndexType;
  const size_t dim = field.is_array ? UsualLength(context, version, field.column) : field.dim;
  Require(dim > 0, "no row has a vector in column '{}' yet, so its dimension is unknown",
          field.name);
  column.dim = static_cast<int32_t>(dim);
  SideBuildOptions(column.type, ParseMetric(column.metric), dim, column.options);
  return column;
}

// The column's side index, if it has one that is just what `request` asks for. Otherwise null.
const SideColumn* FindRequested(const Definition& definition, const View& view,
                                const IndexRequest& request) {
  const SideColumn* found =
      view.FindAskedFor(definition.stored[SearchableColumn(definition, request.column)].id);
  const bool agrees =
      found != nullptr && !found->type.empty() && FindSideColumn(definition, *found) &&
      (request.metric.empty() || ParseMetric(request.metric) == ParseMetric(found->metric)) &&
      (request.type.empty() || request.type == found->type) &&
      (request.options.empty() || request.options == found->options);
  return agrees ? found : nullptr;
}

// Returns `declared` with the `built` segments, and with those of its own that are still of use.
SideColumn WithSegments(const VersionPtr& version, const SideFolder& folder, SideColumn declared,
                        std::span<const SideColumn> built) {
  const std::vector<SideSegment> former = std::exchange(declared.segments, {});
  SideColumn next = declared;
  for (SideColumn column : built) {
    for (SideSegment& segment : std::exchange(column.segments, {})) {
      if (!segment.name.empty() && !folder.Has(segment)) {
        Fail(Errc::kNotFound, "{} is missing; give the workers the same folder for the side index",
             folder.PathOf(segment.name));
      }
      next.segments.push_back(std::move(segment));
    }
    Require(column == declared, "a segment was built for another column or index; plan again");
  }
  // The new segments come first, so they take the rows of those that they replace.
  const size_t new_segments = next.segments.size();
  next.segments.insert(next.segments.end(), former.begin(), former.end());
  const ColumnCoverage coverage(version, folder, next);
  next.segments.resize(new_segments);
  for (size_t i = 0; i < former.size(); ++i) {
    if (coverage.PresentRows(coverage.segment_sources()[new_segments + i]) > 0)
      next.segments.push_back(former[i]);
  }
  std::ranges::stable_sort(next.segments, std::greater(), &SideSegment::vectors);
  return next;
}

}  // namespace

void AddSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                  const IndexRequest& request, bool replace) {
  for (;; context.Check()) {
    const VersionPtr version = latest();
    const auto view = side.Latest(*version);
    const ColumnCoverage coverage(
        version, side.folder(), Declare(context, *version, side.folder(), *view, request, replace));
    if (TryUpdate(context, side, coverage, nullptr)) return Clean(*version, side, true);
  }
}

void AddTextIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                  const TextIndexRequest& request) {
  Require(!request.columns.empty(), "name the text column to index");
  VersionPtr version = latest();
  const auto declare = [&](const std::string& name) {
    return DeclareText(*version, side.folder(), *side.Latest(*version), name, request);
  };
  // A mistake in any column is found before the first is indexed.
  std::set<int32_t> field_ids;
  for (const std::string& name : request.columns)
    Require(field_ids.insert(declare(name).field_id).second, "column '{}' is named twice", name);
  for (const std::string& name : request.columns) {
    while (
        !TryUpdate(context, side, TextCoverage(version, side.folder(), declare(name)), nullptr)) {
      context.Check();
      version = latest();
    }
  }
  Clean(*version, side, /*spare_readers=*/true);
}

RefreshResult RefreshSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                               size_t most_rows) {
  VersionPtr version = latest();
  RefreshResult result;
  if (const auto declared = TableWideIndexToStart(*version, side, /*afresh=*/false)) {
    TryRefresh(context, side, ColumnCoverage(version, side.folder(), *declared), nullptr, most_rows,
               result);
    version = latest();
  }
  const auto first = side.Latest(*version);
  if (first->columns().empty()) return result;
  for (const SideColumn& listed : first->columns()) {
    for (auto view = first;; version = latest(), view = side.Latest(*version)) {
      context.Check();
      const SideColumn* column = view->Find(listed.field_id);
      if (column == nullptr) break;
      if (!IsWanted(*version, *column)) {
        // Field ids only grow, so a higher one is a column that this version does not yet have.
        if (column->field_id <= version->definition->schema.highest_field_id) {
          CommitColumn(*version, side, column->field_id, std::nullopt, column);
        }
        break;
      }
      if (column->type.empty()) break;
      const auto refresh = [&](const auto& coverage) {
        return TryRefresh(context, side, *coverage, column, most_rows, result);
      };
      if (column->is_text() ? refresh(side.Cover<TextCoverage>(version, view, *column))
                            : refresh(side.Cover(version, view, *column)))
        break;
    }
  }
  Clean(*version, side, /*spare_readers=*/true);
  return result;
}

std::vector<SegmentSplit> PlanSideIndex(Context& context, const VersionPtr& version,
                                        SideIndex& side, const IndexRequest& request, bool replace,
                                        size_t segment_rows) {
  Require(segment_rows >= 1 && segment_rows <= kMaxSideSegmentRows,
          "a segment must have from 1 to {} rows", kMaxSideSegmentRows);
  const auto view = side.Latest(*version);
  const SideColumn* former =
      replace ? nullptr : FindRequested(*version->definition, *view, request);
  const ColumnCoverage coverage(
      version, side.folder(),
      former != nullptr ? *former
                        : Declare(context, *version, side.folder(), *view, request, replace));
  std::vector<SegmentSplit> splits;
  for (const IndexSources& group : PlanSegments(coverage, side.folder(), segment_rows).groups) {
    splits.push_back(MakeBuildSplit(coverage, group.parts, splits.size()));
  }
  return splits;
}

SideColumn BuildSideSegments(Context& context, const ColumnCoverage& split,
                             const SideFolder& folder) {
  Require(split.segments().empty() && !split.column().type.empty() && !split.column().is_global,
          "the split was planned for a search, not for building an index");
  NewFiles new_files(*folder.files());
  Pins opened;
  SideColumn built = UpdateSegments(context, split, folder, new_files, opened);
  new_files.Sync();
  if (!opened.empty()) folder.files()->SyncFolder(folder.path());
  new_files.Keep();
  return built;
}

void CommitSideIndex(Context& context, const LatestVersion& latest, SideIndex& side,
                     const IndexRequest& request, bool replace, std::span<const SideColumn> built) {
  for (;; context.Check()) {
    const VersionPtr version = latest();
    const auto view = side.Latest(*version);
    const SideColumn* former =
        replace ? nullptr : FindRequested(*version->definition, *view, request);
    const SideColumn next = WithSegments(
        version, side.folder(),
        former != nullptr ? *former
                          : Declare(context, *version, side.folder(), *view, request, replace),
        built);
    const bool is_unchanged = former != nullptr && next == *former;
    if (is_unchanged || CommitColumn(*version, side, next.field_id, next, former)) {
      return Clean(*version, side, /*spare_readers=*/true);
    }
  }
}

bool DropSideIndex(const Version& version, SideIndex& side, size_t position, bool keep_metric) {
  const auto view = side.Latest(version);
  const SideColumn* column = view->FindAskedFor(version.definition->stored[position].id);
  if (column == nullptr || (column->type.empty() && keep_metric)) return false;
  std::optional<SideColumn> rest;
  if (keep_metric &&
      column->metric != MetricName(VectorFieldAt(*version.definition, position).metric)) {
    rest = {column->field_id, column->dim, column->metric};
  }
  CommitColumn(version, side, column->field_id, rest);
  Clean(version, side, /*spare_readers=*/false);
  return !column->type.empty();
}

void RebuildTableWideIndex(Context& context, const VersionPtr& version, SideIndex& side) {
  const auto declared = TableWideIndexToStart(*version, side, /*afresh=*/true);
  if (declared &&
      TryUpdate(context, side, ColumnCoverage(version, side.folder(), *declared), nullptr))
    Clean(*version, side, /*spare_readers=*/true);
}

}  // namespace lakevec
