// The C interface to tables.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"
#include "lakevec/ingest/load.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/read/warm.h"

using namespace lakevec;
using namespace lakevec::c;

namespace {

template <typename Body>
int Write(lakevec_table* table, lakevec_task* task, const char* commit_id, lakevec_commit* out,
          lakevec_error* error, Body body) {
  return Guard(error, [&] {
    Call call(Need(table, "table").runtime, TaskOf(task));
    const WriteResult result =
        body(call.context(), WriteTarget(*table->value, UnlessNull(commit_id)));
    if (out != nullptr) *out = {result.snapshot_id, result.rows};
  });
}

}  // namespace

int lakevec_create(const lakevec_place* place, lakevec_task* task, ArrowArrayStream* rows,
                   const lakevec_create_options* options, lakevec_table** out,
                   lakevec_error* error) {
  TakenStream taken(rows);
  return Guard(error, [&] {
    const Site site(place);
    auto& result = Need(out, "out");
    Call call(site.runtime, TaskOf(task));
    const Created created = CreateTable(call.context(), site.location, ToCreateRequest(options),
                                        taken.ToInputs(), site.files);
    result = new lakevec_table{{site.runtime, created.table}};
  });
}

int lakevec_open(const lakevec_place* place, const lakevec_point_in_time* at, lakevec_table** out,
                 lakevec_error* error) {
  return Guard(error, [&] {
    const Site site(place);
    auto& result = Need(out, "out");
    const auto table = std::make_shared<Table>(site.location, ToPointInTime(at), site.files);
    table->Follow(site.max_staleness, *site.runtime);
    result = new lakevec_table{{site.runtime, table}};
  });
}

void lakevec_table_free(lakevec_table* table) { delete table; }

int lakevec_schema(lakevec_table* table, lakevec_buffers** out, lakevec_error* error) {
  return Guard(error, [&] {
    auto& result = Need(out, "out");
    result =
        ToBuffers({Need(table, "table").value->CurrentDefinition()->schema.Encode()}).release();
  });
}

int lakevec_upsert(lakevec_table* table, lakevec_task* task, ArrowArrayStream* rows,
                   lakevec_commit* out, lakevec_error* error) {
  return lakevec_upsert_once(table, task, nullptr, rows, out, error);
}

int lakevec_upsert_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                        ArrowArrayStream* rows, lakevec_commit* out, lakevec_error* error) {
  TakenStream taken(rows);
  return Write(table, task, commit_id, out, error, [&](Context& context, const WriteTarget& own) {
    return Upsert(context, own, ToBatches(taken.ToInputs(), Supplies::kWholeRows));
  });
}

int lakevec_delete(lakevec_table* table, lakevec_task* task, ArrowArrayStream* keys,
                   lakevec_commit* out, lakevec_error* error) {
  return lakevec_delete_once(table, task, nullptr, keys, out, error);
}

int lakevec_delete_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                        ArrowArrayStream* keys, lakevec_commit* out, lakevec_error* error) {
  TakenStream taken(keys);
  return Write(table, task, commit_id, out, error, [&](Context& context, const WriteTarget& own) {
    return Delete(context, own, ToBatches(taken.ToInputs(), Supplies::kKeys));
  });
}

int lakevec_delete_where(lakevec_table* table, lakevec_task* task, const lakevec_filter* where,
                         lakevec_commit* out, lakevec_error* error) {
  return lakevec_delete_where_once(table, task, nullptr, where, out, error);
}

int lakevec_delete_where_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                              const lakevec_filter* where, lakevec_commit* out,
                              lakevec_error* error) {
  return Write(table, task, commit_id, out, error, [&](Context& context, const WriteTarget& own) {
    const std::optional<Where> filter = ToWhere(where);
    Require(filter.has_value(), "the filter has no SQL");
    return DeleteWhere(context, own, *filter);
  });
}

int lakevec_warm(lakevec_table* table, lakevec_task* task, lakevec_error* error) {
  return Guard(error, [&] {
    Call call(Need(table, "table").runtime, TaskOf(task));
    Warm(call.context(), *table->value->Current());
  });
}

int lakevec_scan(lakevec_table* table, lakevec_task* task, const lakevec_names* columns,
                 const lakevec_filter* where, ArrowArrayStream* out, lakevec_error* error) {
  return Guard(error, [&] {
    const Call call(Need(table, "table").runtime, TaskOf(task));
    const auto version = table->value->Current();
    const Handle<Scanner> scanner{
        table->runtime,
        std::make_shared<Scanner>(version, version->definition->Select(ToNames(columns)),
                                  ToWhere(where))};
    const auto next = [scanner, task = TaskOf(task)] {
      return scanner.value->Next(Call(scanner.runtime, task).context());
    };
    ExportStream(scanner.value->schema(), next, Need(out, "out"));
  });
}

int lakevec_search(lakevec_table* table, lakevec_task* task, const lakevec_vectors* queries,
                   const lakevec_search_options* search, ArrowArrayStream* out,
                   lakevec_error* error) {
  return Guard(error, [&] {
    Call call(Need(table, "table").runtime, TaskOf(task));
    const SearchResult result = Search(call.context(), *table->value, ToMatrix(queries),
                                       ToSearchRequest(search), call.explanation());
    ExportTable(result.hits, Need(out, "out"));
  });
}

int lakevec_plan(lakevec_table* table, const lakevec_filter* where, lakevec_buffers** splits,
                 lakevec_buffers** schema, int64_t* snapshot_id, lakevec_error* error) {
  return Guard(error, [&] {
    auto& result = Need(splits, "splits");
    const auto version = Need(table, "table").value->Current();
    Buffers json = ToBuffers({version->definition->schema.Encode()});
    result = ToBuffers(PlanSplits(*version, ToWhere(where))).release();
    if (schema != nullptr) *schema = json.release();
    if (snapshot_id != nullptr) *snapshot_id = version->snapshot_id();
  });
}
