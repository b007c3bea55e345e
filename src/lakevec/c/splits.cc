// The C functions for work that is divided among processes: plans, workers, splits and candidates.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"
#include "lakevec/engine/support.h"

using namespace lakevec;
using namespace lakevec::c;
using engine::Dataset;
using engine::OpenSplits;

namespace {

std::vector<std::string_view> ToViews(const lakevec_bytes* items, size_t count, const char* name) {
  std::vector<std::string_view> views;
  for (const lakevec_bytes& item : Items(items, count, name)) views.push_back(ToView(item));
  return views;
}

std::string_view ToCandidates(const lakevec_bytes* bytes) {
  return ToView(Need(bytes, "candidates"));
}

// Guards `make`, and hands out the parts of the plan that it returns.
int GivePlan(lakevec_buffers** splits, lakevec_buffers** schema, int64_t* snapshot_id,
             lakevec_error* error, auto make) noexcept {
  return Guard(error, [&] {
    auto& result = Need(splits, "splits");
    engine::SplitPlan plan = make();
    Buffers json = ToBuffers({plan.schema_json});
    result = ToBuffers(std::move(plan.splits)).release();
    if (schema != nullptr) *schema = json.release();
    if (snapshot_id != nullptr) *snapshot_id = plan.snapshot_id;
  });
}

}  // namespace

int lakevec_plan(lakevec_table* table, const lakevec_filter* where, lakevec_buffers** splits,
                 lakevec_buffers** schema, int64_t* snapshot_id, lakevec_error* error) {
  return lakevec_plan_column(table, nullptr, where, splits, schema, snapshot_id, error);
}

int lakevec_plan_column(lakevec_table* table, const char* vector, const lakevec_filter* where,
                        lakevec_buffers** splits, lakevec_buffers** schema, int64_t* snapshot_id,
                        lakevec_error* error) {
  return GivePlan(splits, schema, snapshot_id, error, [&] {
    return Invoke(Need(table, "table"), nullptr, &Dataset::Plan,
                  engine::PlanRequest{ToWhere(where), UnlessNull(vector)});
  });
}

int lakevec_plan_search(lakevec_table* table, const lakevec_search_options* search,
                        lakevec_buffers** splits, lakevec_buffers** schema, int64_t* snapshot_id,
                        lakevec_error* error) {
  return GivePlan(splits, schema, snapshot_id, error, [&] {
    return Invoke(Need(table, "table"), nullptr, &Dataset::Plan,
                  engine::PlanRequest{.search = ToNumberedSearchRequest(search)});
  });
}

int lakevec_plan_index(lakevec_table* table, const lakevec_index_options* options,
                       int64_t segment_rows, lakevec_buffers** splits, lakevec_buffers** schema,
                       int64_t* snapshot_id, lakevec_error* error) {
  return GivePlan(splits, schema, snapshot_id, error, [&] {
    return Invoke(Need(table, "table"), nullptr, &Dataset::PlanIndex, ToAddIndexRequest(options),
                  UnlessZero(segment_rows));
  });
}

int lakevec_build_segment(lakevec_worker* worker, lakevec_task* task, const lakevec_bytes* split,
                          lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return Invoke(Need(worker, "worker"), task, &engine::Worker::BuildSegment,
                  ToView(Need(split, "split")));
  });
}

int lakevec_commit_index(lakevec_table* table, lakevec_task* task,
                         const lakevec_index_options* options, const lakevec_bytes* segments,
                         size_t count, lakevec_error* error) {
  return Guard(error, [&] {
    Invoke(Need(table, "table"), task, &Dataset::CommitIndex, ToAddIndexRequest(options),
           ToViews(segments, count, "segments"));
  });
}

int lakevec_split_to_json(const lakevec_bytes* split, lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] { return SplitToJson(ToView(Need(split, "split"))); });
}

int lakevec_worker_new(const lakevec_place* place, const char* schema_json, lakevec_worker** out,
                       lakevec_error* error) {
  return Guard(error, [&] {
    const PlaceArgument given = TakePlace(place);
    auto& result = Need(out, "out");
    const engine::Worker worker(given.place, NeedText(schema_json, "schema_json"));
    result = new lakevec_worker{{given.environment, worker}};
  });
}

void lakevec_worker_free(lakevec_worker* worker) { delete worker; }

int lakevec_worker_vector_field(const lakevec_worker* worker, lakevec_vector_field* out,
                                lakevec_error* error) {
  return Guard(error, [&] {
    CheckStructSize(&Need(out, "out"), "out");
    const std::optional<VectorField>& field = Need(worker, "worker").field;
    if (!field)
      Fail(Errc::kInvalidArgument, "the schema does not say which column to search; its splits do");
    WriteSizedStruct({0, field->name.c_str(), field->dim, worker->metric.c_str()}, out);
  });
}

int lakevec_splits_open(lakevec_worker* worker, const lakevec_bytes* splits, size_t count,
                        lakevec_splits** out, lakevec_error* error) {
  return Give(out, error, [&] {
    OpenSplits open = Need(worker, "worker").value.Open(ToViews(splits, count, "splits"));
    return new lakevec_splits{{worker->environment, std::move(open)}};
  });
}

void lakevec_splits_free(lakevec_splits* splits) { delete splits; }

int lakevec_search_splits(lakevec_splits* splits, lakevec_task* task,
                          const lakevec_vectors* queries, const lakevec_search_options* search,
                          ArrowArrayStream* out, lakevec_error* error) {
  return Give(out, error, [&] {
    return ExportTable(InvokeSearch(Need(splits, "splits"), task, &OpenSplits::Search,
                                    ToMatrix(queries), ToNumberedSearchRequest(search)));
  });
}

int lakevec_shortlist(lakevec_splits* all, const lakevec_search_options* search, int64_t* out,
                      lakevec_error* error) {
  return Give(out, error,
              [&] { return Need(all, "splits").value.Shortlist(ToNumberedSearchRequest(search)); });
}

int lakevec_measure(lakevec_splits* splits, const lakevec_search_options* search,
                    lakevec_split_size* out, lakevec_error* error) {
  return Guard(error, [&] {
    std::ranges::transform(Need(splits, "splits").value.Measure(ToNumberedSearchRequest(search)),
                           &Need(out, "out"), [](const SplitSize& size) {
                             return lakevec_split_size{size.rows, size.deleted_rows,
                                                       size.payload_bytes, size.scanned_bytes};
                           });
  });
}

int lakevec_measure_memory(lakevec_splits* splits, const lakevec_search_options* search,
                           uint64_t* out, lakevec_error* error) {
  return Guard(error, [&] {
    std::ranges::transform(Need(splits, "splits").value.Measure(ToNumberedSearchRequest(search)),
                           &Need(out, "out"), &SplitSize::memory_bytes);
  });
}

int lakevec_find_candidates(lakevec_splits* splits, lakevec_task* task,
                            const lakevec_vectors* queries, const lakevec_search_options* search,
                            lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return InvokeSearch(Need(splits, "splits"), task, &OpenSplits::FindCandidates,
                        ToMatrix(queries), ToNumberedSearchRequest(search));
  });
}

int lakevec_merge(const lakevec_bytes* candidates, size_t count, lakevec_buffers** out,
                  lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return engine::MergeCandidates(ToViews(candidates, count, "candidates"));
  });
}

int lakevec_divide(const lakevec_bytes* candidates, const size_t* sizes, size_t count,
                   lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return engine::DivideCandidates(ToCandidates(candidates), Items(sizes, count, "sizes"));
  });
}

int lakevec_fetch(lakevec_splits* splits, lakevec_task* task, const lakevec_vectors* queries,
                  const lakevec_search_options* search, const lakevec_bytes* candidates,
                  ArrowArrayStream* out, lakevec_error* error) {
  return Give(out, error, [&] {
    return ExportTable(InvokeSearch(Need(splits, "splits"), task, &OpenSplits::Fetch,
                                    ToMatrix(queries), ToNumberedSearchRequest(search),
                                    ToCandidates(candidates)));
  });
}

int lakevec_locate(lakevec_splits* splits, lakevec_task* task, const lakevec_vectors* query,
                   const lakevec_search_options* search, const lakevec_bytes* candidates,
                   lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    return Invoke(Need(splits, "splits"), task, &OpenSplits::Locate, ToMatrix(query),
                  ToNumberedSearchRequest(search), ToCandidates(candidates));
  });
}
