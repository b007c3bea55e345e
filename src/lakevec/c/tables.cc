// The C functions that make, open and read a table, and search it by vectors. routes.cc has the
// other searches, and writes.cc the functions that change a table.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"
#include "lakevec/engine/reports.h"

using namespace lakevec;
using namespace lakevec::c;
using engine::Dataset;

int lakevec_create(const lakevec_place* place, lakevec_task* task, ArrowArrayStream* rows,
                   const lakevec_create_options* options, lakevec_table** out,
                   lakevec_error* error) {
  TakenStream taken(rows);
  return Guard(error, [&] {
    const PlaceArgument given = TakePlace(place);
    auto& result = Need(out, "out");
    OperationScope scope(given.environment, TaskOf(task));
    const engine::CreatedDataset created = scope.Take(
        Dataset::Create(scope.context(), given.place, ToCreateRequest(options), taken.ToData()));
    result = new lakevec_table{{given.environment, created.dataset}};
  });
}

int lakevec_open(const lakevec_place* place, const lakevec_point_in_time* at, lakevec_table** out,
                 lakevec_error* error) {
  return Guard(error, [&] {
    const PlaceArgument given = TakePlace(place);
    auto& result = Need(out, "out");
    OperationScope scope(given.environment, nullptr);
    const engine::OpenRequest request{given.place, ToPointInTime(at), given.max_staleness};
    const Dataset dataset =
        scope.Take(Dataset::Open(scope.context(), request, *given.environment.runtime));
    result = new lakevec_table{{given.environment, dataset}};
  });
}

void lakevec_table_free(lakevec_table* table) { delete table; }

int lakevec_schema(lakevec_table* table, lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error,
                     [&] { return Invoke(Need(table, "table"), nullptr, &Dataset::SchemaJson); });
}

int lakevec_count(lakevec_table* table, lakevec_task* task, int64_t* out, lakevec_error* error) {
  return lakevec_count_where(table, task, nullptr, out, error);
}

int lakevec_count_where(lakevec_table* table, lakevec_task* task, const lakevec_filter* where,
                        int64_t* out, lakevec_error* error) {
  return Give(out, error,
              [&] { return Invoke(Need(table, "table"), task, &Dataset::Count, ToWhere(where)); });
}

int lakevec_scan(lakevec_table* table, lakevec_task* task, const lakevec_names* columns,
                 const lakevec_filter* where, ArrowArrayStream* out, lakevec_error* error) {
  return Give(out, error, [&] {
    const engine::ScanRequest request{ToNames(columns), ToWhere(where)};
    engine::RowStream rows = Invoke(Need(table, "table"), task, &Dataset::Scan, request);
    return ExportRows({table->environment, std::move(rows)}, TaskOf(task));
  });
}

int lakevec_get(lakevec_table* table, lakevec_task* task, ArrowArrayStream* keys,
                const lakevec_names* columns, ArrowArrayStream* out, lakevec_error* error) {
  TakenStream taken(keys);
  return Give(out, error, [&] {
    const engine::GetRequest request{taken.ToData(), ToNames(columns)};
    return ExportTable(Invoke(Need(table, "table"), task, &Dataset::Get, request));
  });
}

int lakevec_info(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                 lakevec_error* error) {
  return GiveBuffers(out, error,
                     [&] { return ToJson(Invoke(Need(table, "table"), task, &Dataset::Info)); });
}

int lakevec_vector_info(lakevec_table* table, lakevec_task* task, const char* vector,
                        lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return Invoke(Need(table, "table"), task, &Dataset::VectorInfo, UnlessNull(vector));
  });
}

int lakevec_text_info(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                      lakevec_error* error) {
  return GiveBuffers(out, error,
                     [&] { return Invoke(Need(table, "table"), task, &Dataset::TextInfo); });
}

int lakevec_verify(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                   lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return engine::VerificationToJson(Invoke(Need(table, "table"), task, &Dataset::Verify));
  });
}

int lakevec_warm(lakevec_table* table, lakevec_task* task, lakevec_error* error) {
  return Guard(error, [&] { Invoke(Need(table, "table"), task, &Dataset::Warm); });
}

int lakevec_search(lakevec_table* table, lakevec_task* task, const lakevec_vectors* queries,
                   const lakevec_search_options* search, ArrowArrayStream* out,
                   lakevec_error* error) {
  return Give(out, error, [&] {
    return ExportTable(InvokeSearch(Need(table, "table"), task, &Dataset::Search, ToMatrix(queries),
                                    ToNumberedSearchRequest(search)));
  });
}

int lakevec_search_excluding(lakevec_table* table, lakevec_task* task,
                             const lakevec_vectors* queries, const lakevec_search_options* search,
                             ArrowArrayStream* keys, const int64_t* counts, ArrowArrayStream* out,
                             lakevec_error* error) {
  TakenStream taken(keys);
  return Give(out, error, [&] {
    const Matrix vectors = ToMatrix(queries);
    const engine::ExcludeRequest exclude = ToExcludeRequest(taken.ToData(), counts, vectors.rows);
    SearchRequest request = ToNumberedSearchRequest(search);
    request.exclude = Invoke(Need(table, "table"), task, &Dataset::ReadExclusions, exclude);
    return ExportTable(InvokeSearch(*table, task, &Dataset::Search, vectors, request));
  });
}

int lakevec_explain(lakevec_table* table, lakevec_task* task, const lakevec_vectors* queries,
                    const lakevec_search_options* search, lakevec_buffers** out,
                    lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    OperationScope scope(Need(table, "table").environment, TaskOf(task));
    scope.Take(table->value.Search(scope.context(), ToMatrix(queries),
                                   ToNumberedSearchRequest(search), &scope.explanation()));
    return ToJson(scope.explanation());
  });
}

int lakevec_join(lakevec_table* table, lakevec_task* task, ArrowArrayStream* left,
                 const lakevec_join_options* join, const lakevec_search_options* search,
                 ArrowArrayStream* out, lakevec_error* error) {
  TakenStream taken(left);
  return Give(out, error, [&] {
    engine::RowStream rows = Invoke(Need(table, "table"), task, &Dataset::Join, taken.ToData(),
                                    ToJoinRequest(join, search));
    return ExportRows({table->environment, std::move(rows)}, TaskOf(task));
  });
}

int lakevec_duplicates(lakevec_table* table, lakevec_task* task, double max_distance,
                       const lakevec_search_options* search, ArrowArrayStream* out,
                       lakevec_error* error) {
  return Give(out, error, [&] {
    SearchRequest request = ToSearchRequest(search);
    request.max_distance = max_distance;
    return ExportTable(Invoke(Need(table, "table"), task, &Dataset::Duplicates, request));
  });
}

int lakevec_recall(lakevec_table* table, lakevec_task* task, const lakevec_vectors* queries,
                   const lakevec_search_options* search, double* out, lakevec_error* error) {
  return Give(out, error, [&] {
    const auto given = queries != nullptr ? std::optional(ToMatrix(queries)) : std::nullopt;
    return Invoke(Need(table, "table"), task, &Dataset::Recall, given, ToSearchRequest(search));
  });
}
