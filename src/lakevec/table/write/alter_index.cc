#include "lakevec/table/write/alter_index.h"

#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/side/searched_field.h"
#include "lakevec/table/write/alter.h"

namespace lakevec {
namespace {

void RequireLatest(const Table& table) {
  Require(!table.pinned(), "this handle is at a point in time, and cannot change an index");
}

// Puts in `request` the name of the column that it means, and returns that column.
SearchedField NameColumn(Context& context, Table& table, const VersionPtr& version,
                         IndexRequest& request) {
  Require(request.type != "none", "'none' is not a type of index; to have none, drop the index");
  const auto named = request.column.empty() ? std::nullopt : std::optional(request.column);
  SearchedField searched = ResolveSearchedField(context, version, table.side(), named);
  request.column = searched.field.name;
  return searched;
}

WriteResult AddPaimonIndex(Context& context, Table& table, const IndexRequest& request,
                           bool replace) {
  const SchemaEdit edit = [&](const Definition& old, Schema& schema) {
    IndexRequest wanted = request;
    const size_t column = schema.IndexOf(wanted.column);
    if (old.index) {
      const std::string& indexed = old.stored[old.index->column].name;
      if (!replace) {
        Fail(Errc::kAlreadyExists,
             "column '{}' already has the table's one vector index; ask to replace it, or compact "
             "to build whatever it lacks",
             indexed);
      }
      const IndexRequest former = UndeclareIndex(*old.index, schema);
      if (wanted.type.empty()) wanted.type = former.type;
      if (column == old.index->column && wanted.type == former.type && wanted.options.empty()) {
        wanted.options = former.options;
      }
    }
    // A column's metric marks it as the one to search, once there is no index to say so.
    for (const Field& field : schema.fields) {
      if (field.name != wanted.column || !wanted.metric.empty()) {
        schema.options.erase(MetricKey(field.name));
      }
    }
    DeclareIndex(wanted, schema);
    AddIndexDefaults(schema.options);
  };
  return WriteTurn::Run(context, table,
                        [&](WriteTurn& turn) { return Reindex(context, turn, edit); });
}

// A new index of Paimon's gets a new table-wide one, however large the table, unless the write has
// already built that: that is, unless it lists other segments than it did `before`.
void RenewTableWideIndex(Context& context, Table& table, const SideIndex::View& before) try {
  const VersionPtr version = table.Latest();
  if (!version->definition->index) return;
  const int32_t field_id = version->definition->index->field_id;
  const auto now = table.side().Latest(*version);
  const SideColumn* present = now->Find(field_id);
  const SideColumn* former = before.Find(field_id);
  if (present == nullptr || (former != nullptr && *former == *present))
    RebuildTableWideIndex(context, version, table.side());
} catch (const Error& error) {
  if (error.code() != Errc::kCancelled)
    context.Warn(fmt::format("the table-wide index was not built: {}", error.what()));
}

WriteResult DropPaimonIndex(Context& context, Table& table, const std::string& column) {
  const SchemaEdit edit = [&](const Definition& old, Schema& schema) {
    if (!old.index)
      Fail(Errc::kNotFound, "the table has no vector index{}",
           column.empty() ? "" : " on column '" + column + "'");
    if (!column.empty() && schema.IndexOf(column) != old.index->column) {
      Fail(Errc::kNotFound, "column '{}' has no index; column '{}' has", column,
           old.stored[old.index->column].name);
    }
    UndeclareIndex(*old.index, schema);
  };
  return WriteTurn::Run(context, table,
                        [&](WriteTurn& turn) { return Reindex(context, turn, edit); });
}

}  // namespace

WriteResult Reindex(Context& context, WriteTurn& turn, const SchemaEdit& edit) {
  const VersionPtr previous = turn.Latest();
  Compactor compactor(turn, Effort::kReindex);
  std::shared_ptr<const Definition> old;
  std::shared_ptr<const Definition> next;
  const auto redefine = [&](const Version& base) {
    if (base.definition == old) return;
    old = base.definition;
    next = NextDefinition(*old, edit);
    next->CheckWritable();
  };
  redefine(*previous);
  RecoverLostCommits(context, turn, Lookback::kRecent);
  // The index that is going need not be one that lakevec can build.
  if (old->IsWritable()) Compactor(turn, Effort::kPublish).Run(context);
  turn.Retry(context, [&](const VersionPtr& base) {
    redefine(*base);
    compactor.Prepare(context, *Version::Load(base->store, next, base->snapshot, nullptr));
    context.Check();
    return turn.TryStoreSchema(next) ? Attempt::kDone : Attempt::kLost;
  });
  UndoSchemaOnFailure(turn, *old, [&] { compactor.Run(context); });
  return FinishWrite(context, turn, *previous, compactor);
}

IndexRequest ResolveSideRequest(Context& context, Table& table, IndexRequest request) {
  RequireLatest(table);
  const VersionPtr version = table.Latest();
  const Definition& definition = *version->definition;
  const SearchedField searched = NameColumn(context, table, version, request);
  if (definition.index && definition.index->column == searched.field.column &&
      (definition.owned() || IsAdoptable(*version))) {
    Fail(Errc::kAlreadyExists, "column '{}' already has Paimon's own index; drop that first",
         request.column);
  }
  // A global index's metric is in no option.
  if (request.metric.empty() && definition.evolves)
    request.metric = MetricName(searched.field.metric);
  return request;
}

WriteResult AddIndex(Context& context, Table& table, IndexRequest request, bool replace,
                     std::optional<bool> side) {
  const VersionPtr version = table.Latest();
  const Definition& definition = *version->definition;
  const SearchedField searched = NameColumn(context, table, version, request);
  const size_t column = searched.field.column;
  const bool has_paimon_index = definition.index && definition.index->column == column;
  const bool is_ours = definition.owned() || IsAdoptable(*version);
  // Paimon allows one index. It moves to another column only if that is asked for.
  const bool can_be_paimons =
      is_ours && (!definition.index || has_paimon_index || replace) &&
      AllowsPaimonIndex(definition.schema, definition.options, definition.stored[column]);
  if (!side.value_or(searched.has_side_index() ||
                     (!can_be_paimons && (!has_paimon_index || replace)))) {
    if (searched.has_side_index() && !replace) {
      Fail(Errc::kAlreadyExists, "column '{}' already has a side index; ask to replace it",
           request.column);
    }
    if (request.metric.empty()) request.metric = MetricName(searched.field.metric);
    const auto before = table.side().Latest(*version);
    const WriteResult result = AddPaimonIndex(context, table, request, replace);
    DropSideIndex(*version, table.side(), column, /*keep_metric=*/false);
    RenewTableWideIndex(context, table, *before);
    return result;
  }
  AddSideIndex(
      context, [&] { return table.Latest(); }, table.side(),
      ResolveSideRequest(context, table, request), replace);
  return {version->snapshot_id()};
}

WriteResult AddTextIndex(Context& context, Table& table, const TextIndexRequest& request) {
  RequireLatest(table);
  AddTextIndex(context, [&] { return table.Latest(); }, table.side(), request);
  return {table.Latest()->snapshot_id()};
}

WriteResult DropIndex(Context& context, Table& table, const std::string& column) {
  const VersionPtr version = table.Latest();
  const auto named = column.empty() ? std::nullopt : std::optional(column);
  const Definition& definition = *version->definition;
  const DataType* type =
      named ? &definition.stored[definition.schema.IndexOf(column)].type : nullptr;
  if (type != nullptr && type->is_text()) {
    RequireLatest(table);
    if (!DropSideIndex(*version, table.side(), definition.schema.IndexOf(column),
                       /*keep_metric=*/false))
      Fail(Errc::kNotFound, "column '{}' has no index", column);
    return {version->snapshot_id()};
  }
  const bool can_be_searched = type == nullptr || type->is_searchable();
  const auto searched =
      can_be_searched ? FindSearchedField(context, version, table.side(), named) : std::nullopt;
  if (!searched || !searched->has_side_index()) return DropPaimonIndex(context, table, column);
  RequireLatest(table);
  DropSideIndex(*version, table.side(), searched->field.column, /*keep_metric=*/true);
  return {version->snapshot_id()};
}

}  // namespace lakevec
