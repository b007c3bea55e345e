#include "lakevec/table/write/copy_rows.h"

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/schema/new_options.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/side/searched_field.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"
#include "lakevec/table/write/copy_files.h"

namespace lakevec {

RowCopier::RowCopier(Context& context, VersionPtr version, SideIndex& side,
                     const CopyChanges& changes)
    : version_(std::move(version)),
      schema_(WithoutPlace(version_->definition->schema)),
      side_columns_(SideColumnsOf(context, *version_, side)) {
  version_->definition->RequireKey("a copy with other buckets, options, files or index");
  schema_.id = 0;
  schema_.time_millis = NowMillis();
  // The copy gets a table-wide index if its own buckets call for one.
  std::erase_if(side_columns_, [](const SideColumn& column) { return column.is_table_wide; });
  for (SideColumn& column : side_columns_) column.segments.clear();
  if (changes.changes_index()) ChangeIndex(context, side, changes.index);
  ChangeOptions(changes);
  CheckNewSchema(schema_);
}

void RowCopier::ChangeOptions(const CopyChanges& changes) {
  const Definition& source = *version_->definition;
  Properties& options = schema_.options;
  // These say how another engine wrote the source's files.
  std::erase_if(options, [](const auto& option) {
    return option.first.starts_with("data-file.external-paths") ||
           option.first.starts_with("file.format");
  });
  if (source.buckets < 1) options["bucket"] = "1";
  if (!source.owned() && !source.unique_above_level0)
    options["deletion-vectors.enabled"] = "true";  // As in a claim.
  MarkOwned(options);

  for (const auto& [key, value] : CheckNewOptions(changes.options, schema_)) {
    const OptionKey* known = FindOptionKey(key);
    Require(
        key != kCatalogOption && (known == nullptr || known->mutability != Mutability::kByOwner),
        "lakevec sets the option {} of a copy itself; leave it out", key);
    Require(key != "bucket" || !changes.buckets || value == std::to_string(*changes.buckets),
            "{} buckets were asked for, but the option bucket is {}", changes.buckets.value_or(0),
            value);
    options[key] = value;
  }
  if (!changes.buckets) return;
  constexpr int64_t kMostBuckets = 1 << 20;
  Require(*changes.buckets >= 1 && *changes.buckets <= kMostBuckets,
          "the number of buckets is {}; it must be from 1 to {}", *changes.buckets, kMostBuckets);
  options["bucket"] = std::to_string(*changes.buckets);
}

// What `request` leaves empty stays as in the source.
void RowCopier::ChangeIndex(Context& context, SideIndex& side, IndexRequest request) {
  const Definition& source = *version_->definition;
  const auto named = request.column.empty() ? std::nullopt : std::optional(request.column);
  const VectorField field = ResolveSearchedField(context, version_, side, named).field;
  IndexRequest former;
  if (source.index && source.index->column == field.column)
    former = UndeclareIndex(*source.index, schema_);
  const auto side_column =
      std::ranges::find(side_columns_, source.stored[field.column].id, &SideColumn::field_id);
  if (side_column != side_columns_.end()) {
    former = {.type = side_column->type, .options = side_column->options};
    side_columns_.erase(side_column);
  }

  const Metric metric = request.metric.empty() ? field.metric : ParseMetric(request.metric);
  request.column = field.name;
  request.metric = MetricName(metric);
  if (request.type.empty()) request.type = former.type;
  // A column that had no index gets none merely for a new metric.
  if (request.type.empty()) request.type = request.options.empty() ? "none" : kDefaultIndexType;
  if (request.type == "none") {
    schema_.options.erase(MetricKey(field.name));
    return DeclareIndex(request, schema_);
  }
  if (request.type == former.type && request.options.empty()) request.options = former.options;
  SideBuildOptions(request.type, metric, std::max<size_t>(field.dim, 1), request.options);
  new_index_ = std::move(request);
}

void RowCopier::CopyTo(Context& context, const std::shared_ptr<FileSystem>& files,
                       const std::string& root) const {
  Table copy(root, schema_, files);
  copy.Establish();
  StartSideIndex(*copy.store(), side_columns_);
  Write(context, copy, {}, [&](const Version& base, WriteBuffer& buffer) {
    TableScanner scanner(version_, FirstColumns(base.definition->width()));
    int64_t rows = 0;
    for (Columns batch; !(batch = scanner.NextColumns(context)).empty();) {
      rows += static_cast<int64_t>(RowCount(batch));
      // The rows are results, whatever a rowkind.field says.
      buffer.Add(std::move(batch), RowKind::kInsert);
    }
    return rows;
  });
  if (new_index_) AddIndex(context, copy, *new_index_, /*replace=*/false);
}

}  // namespace lakevec
