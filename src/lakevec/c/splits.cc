// The C interface to workers and their splits.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"

using namespace lakevec;
using namespace lakevec::c;

namespace {

template <typename Body>
int GiveBuffers(lakevec_buffers** out, lakevec_error* error, Body body) {
  return Guard(error, [&] {
    auto& result = Need(out, "out");
    result = ToBuffers(body()).release();
  });
}

WorkerCandidates ToCandidates(const lakevec_bytes* bytes) {
  return WorkerCandidates::Decode(ToView(Need(bytes, "candidates")));
}

}  // namespace

int lakevec_split_to_json(const lakevec_bytes* split, lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error,
                     [&] { return std::vector{SplitToJson(ToView(Need(split, "split")))}; });
}

int lakevec_worker_new(const lakevec_place* place, const char* schema_json, lakevec_worker** out,
                       lakevec_error* error) {
  return Guard(error, [&] {
    const Site site(place);
    auto& result = Need(out, "out");
    const char* schema = &Need(schema_json, "schema_json");
    result = new lakevec_worker{
        {site.runtime, std::make_shared<Worker>(site.location, schema, site.files)}};
  });
}

void lakevec_worker_free(lakevec_worker* worker) { delete worker; }

int lakevec_splits_open(lakevec_worker* worker, const lakevec_bytes* splits, size_t count,
                        lakevec_splits** out, lakevec_error* error) {
  return Guard(error, [&] {
    auto& result = Need(out, "out");
    std::vector<std::string_view> views;
    for (const lakevec_bytes& split : Items(splits, count, "splits"))
      views.push_back(ToView(split));
    result = new lakevec_splits{{Need(worker, "worker").runtime, worker->value->Open(views)}};
  });
}

void lakevec_splits_free(lakevec_splits* splits) { delete splits; }

int lakevec_search_splits(lakevec_splits* splits, lakevec_task* task,
                          const lakevec_vectors* queries, const lakevec_search_options* search,
                          ArrowArrayStream* out, lakevec_error* error) {
  return Guard(error, [&] {
    Call call(Need(splits, "splits").runtime, TaskOf(task));
    const SearchResult result = Search(call.context(), *splits->value, ToMatrix(queries),
                                       ToSearchRequest(search), call.explanation());
    ExportTable(result.hits, Need(out, "out"));
  });
}

int lakevec_shortlist(lakevec_splits* all, const lakevec_search_options* search, int64_t* out,
                      lakevec_error* error) {
  return Guard(error, [&] {
    Need(out, "out") = PlanShortlist(*Need(all, "splits").value, ToSearchRequest(search));
  });
}

int lakevec_measure(lakevec_splits* splits, const lakevec_search_options* search,
                    lakevec_split_size* out, lakevec_error* error) {
  return Guard(error, [&] {
    std::ranges::transform(MeasureSplits(*Need(splits, "splits").value, ToSearchRequest(search)),
                           &Need(out, "out"), [](const SplitSize& size) {
                             return lakevec_split_size{size.rows, size.deleted_rows,
                                                       size.payload_bytes, size.scanned_bytes};
                           });
  });
}

int lakevec_find_candidates(lakevec_splits* splits, lakevec_task* task,
                            const lakevec_vectors* queries, const lakevec_search_options* search,
                            lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    Call call(Need(splits, "splits").runtime, TaskOf(task));
    return std::vector{FindCandidates(call.context(), *splits->value, ToMatrix(queries),
                                      ToSearchRequest(search), call.explanation())
                           .Encode()};
  });
}

int lakevec_merge(const lakevec_bytes* candidates, size_t count, lakevec_buffers** out,
                  lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    std::vector<WorkerCandidates> parts;
    for (const lakevec_bytes& part : Items(candidates, count, "candidates")) {
      parts.push_back(ToCandidates(&part));
    }
    return std::vector{WorkerCandidates::Merge(parts).Encode()};
  });
}

int lakevec_divide(const lakevec_bytes* candidates, const size_t* sizes, size_t count,
                   lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    const WorkerCandidates whole = ToCandidates(candidates);
    std::vector<std::string> pieces;
    size_t first = 0;
    for (const size_t size : Items(sizes, count, "sizes")) {
      pieces.push_back(whole.Slice(first, first + size).Encode());
      first += size;
    }
    return pieces;
  });
}

int lakevec_fetch(lakevec_splits* splits, lakevec_task* task, const lakevec_vectors* queries,
                  const lakevec_search_options* search, const lakevec_bytes* candidates,
                  ArrowArrayStream* out, lakevec_error* error) {
  return Guard(error, [&] {
    Call call(Need(splits, "splits").runtime, TaskOf(task));
    ExportTable(FetchHits(call.context(), *splits->value, ToMatrix(queries),
                          ToSearchRequest(search), ToCandidates(candidates), call.explanation()),
                Need(out, "out"));
  });
}

int lakevec_locate(lakevec_splits* splits, lakevec_task* task, const lakevec_vectors* query,
                   const lakevec_search_options* search, const lakevec_bytes* candidates,
                   lakevec_buffers** out, lakevec_error* error) {
  return GiveBuffers(out, error, [&] {
    Call call(Need(splits, "splits").runtime, TaskOf(task));
    return LocateHits(call.context(), *splits->value, ToMatrix(query), ToSearchRequest(search),
                      ToCandidates(candidates));
  });
}
