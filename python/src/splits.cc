#include "splits.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "results.h"
#include "streams.h"

namespace lakevec::python {
namespace {

using engine::OpenSplits;
using engine::Worker;
using ByteStrings = std::vector<nb::bytes>;

struct Split {
  SearchSplit value;
};

nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

std::string_view ToView(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

ByteStrings ToList(const std::vector<std::string>& strings) {
  ByteStrings list;
  for (const std::string& bytes : strings) list.push_back(ToBytes(bytes));
  return list;
}

std::vector<std::string_view> ToViews(const ByteStrings& list) {
  std::vector<std::string_view> views;
  for (const nb::bytes& bytes : list) views.push_back(ToView(bytes));
  return views;
}

// Calls one operation of engine::OpenSplits.
template <typename Method, typename... Arguments>
auto InvokeOnSplits(const Worker& worker, const ByteStrings& splits, Method method,
                    const Arguments&... arguments) {
  const std::vector<std::string_view> views = ToViews(splits);
  return EngineCall::Operation(
      [&](Context& context) { return (worker.Open(views).*method)(context, arguments...); });
}

void DefineWorker(nb::module_& module) {
  nb::class_<Worker> worker(module, "Worker");
  worker.def("__init__", [](Worker* self, const nb::bytes& path, const std::string& schema,
                            const StorageOptions& storage, const nb::bytes& index_dir) {
    new (self) Worker({ToString(path), storage, nullptr, ToString(index_dir)}, schema);
  });
  worker.def("read_queries", [](const Worker& self, const ByteStrings& splits, nb::handle data,
                                const SearchRequest& request) {
    return ToTuple(InvokeOnSplits(self, splits, &OpenSplits::ReadQueries, ToData(data), request));
  });
  worker.def("build_segment", [](const Worker& self, const nb::bytes& split) {
    return ToBytes(Invoke(self, &Worker::BuildSegment, ToView(split)));
  });
  worker.def("search", [](const Worker& self, const ByteStrings& splits, const Vectors& queries,
                          bool several, SearchRequest request) {
    request.number_queries = several;
    return Export(
        InvokeOnSplits(self, splits, &OpenSplits::Search, ToMatrix(queries), request, nullptr));
  });
  worker.def(
      "shortlist", [](const Worker& self, const ByteStrings& splits, const SearchRequest& request) {
        const std::vector<std::string_view> views = ToViews(splits);
        return EngineCall::Run([&](Context&) { return self.Open(views).Shortlist(request); });
      });
  worker.def("candidates", [](const Worker& self, const ByteStrings& splits, const Vectors& queries,
                              SearchRequest request, std::optional<int64_t> shortlist) {
    request.shortlist = shortlist;
    return ToBytes(InvokeOnSplits(self, splits, &OpenSplits::FindCandidates, ToMatrix(queries),
                                  request, nullptr));
  });
  worker.def("fetch", [](const Worker& self, const ByteStrings& splits, const Vectors& queries,
                         bool several, SearchRequest request, const nb::bytes& candidates) {
    request.number_queries = several;
    return Export(InvokeOnSplits(self, splits, &OpenSplits::Fetch, ToMatrix(queries), request,
                                 ToView(candidates), nullptr));
  });
  worker.def("locate", [](const Worker& self, const ByteStrings& splits, const Vectors& query,
                          const SearchRequest& request, const nb::bytes& candidates) {
    return ToList(InvokeOnSplits(self, splits, &OpenSplits::Locate, ToMatrix(query), request,
                                 ToView(candidates)));
  });
}

}  // namespace

void DefineSplits(nb::module_& module, nb::class_<Dataset>& table) {
  DefineWorker(module);
  table.def("schema_json", [](const Dataset& self) { return Invoke(self, &Dataset::SchemaJson); });
  table.def("plan", [](const Dataset& self, const std::optional<nb::tuple>& where,
                       const std::optional<std::string>& vector, bool by_bucket) {
    engine::PlanRequest request{ToWhere(where), vector};
    if (!by_bucket) request.search = SearchRequest{.where = request.where, .vector = vector};
    return ToList(Invoke(self, &Dataset::Plan, request).splits);
  });
  table.def("plan_index",
            [](const Dataset& self, const std::string& column, const std::string& metric,
               const std::string& type, const Properties& options, bool replace,
               std::optional<int64_t> segment_rows) {
              const engine::AddIndexRequest request{{column, metric, type, options}, replace};
              return ToList(Invoke(self, &Dataset::PlanIndex, request, segment_rows).splits);
            });
  table.def("commit_index",
            [](const Dataset& self, const std::string& column, const std::string& metric,
               const std::string& type, const Properties& options, bool replace,
               const ByteStrings& segments) {
              const engine::AddIndexRequest request{{column, metric, type, options}, replace};
              Invoke(self, &Dataset::CommitIndex, request, ToViews(segments));
            });
  table.def("worker", [](const Dataset& self) { return Invoke(self, &Dataset::MakeWorker); });
  module.def("merge", [](const ByteStrings& candidates) {
    const std::vector<std::string_view> views = ToViews(candidates);
    return ToBytes(EngineCall::Run([&](Context&) { return engine::MergeCandidates(views); }));
  });
  nb::class_<Split>(module, "Split")
      .def_static("decode",
                  [](const nb::bytes& bytes) { return Split{DecodeSearchSplit(ToView(bytes))}; })
      .def("encode",
           [](const Split& self) {
             return ToBytes(std::visit([](const auto& own) { return own.Encode(); }, self.value));
           })
      .def("json",
           [](const Split& self) {
             return std::visit([](const auto& own) { return ToJson(own); }, self.value);
           })
      .def("relocated", [](Split self, const std::string& from, const std::string& to) {
        std::visit([&](auto& own) { own.Relocate(from, to); }, self.value);
        return self;
      });
}

}  // namespace lakevec::python
