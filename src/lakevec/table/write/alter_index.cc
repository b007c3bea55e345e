#include "lakevec/table/write/alter_index.h"

#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/schema/vector_field.h"
#include "lakevec/table/write/alter.h"

namespace lakevec {
namespace {

std::string ColumnToIndex(const Definition& definition) {
  if (const std::optional<VectorField> field = DefaultVectorField(definition)) return field->name;
  const std::optional<size_t> column = definition.schema.Find(kUsualVectorColumn);
  Require(column && definition.stored[*column].type.is_float_vector(),
          "the table has no VECTOR<FLOAT> column, or several; name the one to index");
  return definition.stored[*column].name;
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

WriteResult AddIndex(Context& context, Table& table, const IndexRequest& request, bool replace) {
  Require(request.type != "none", "'none' is not a type of index; to have none, drop the index");
  const SchemaEdit edit = [&](const Definition& old, Schema& schema) {
    IndexRequest wanted = request;
    if (wanted.column.empty()) wanted.column = ColumnToIndex(old);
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

WriteResult DropIndex(Context& context, Table& table, const std::string& column) {
  const SchemaEdit edit = [&](const Definition& old, Schema& schema) {
    if (!old.index) Fail(Errc::kNotFound, "the table has no vector index");
    if (!column.empty() && schema.IndexOf(column) != old.index->column) {
      Fail(Errc::kNotFound, "column '{}' has no index; column '{}' has", column,
           old.stored[old.index->column].name);
    }
    UndeclareIndex(*old.index, schema);
  };
  return WriteTurn::Run(context, table,
                        [&](WriteTurn& turn) { return Reindex(context, turn, edit); });
}

}  // namespace lakevec
