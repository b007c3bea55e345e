#include "splits.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "lakevec/search/worker.h"

namespace lakevec::python {
namespace {

using ByteStrings = std::vector<nb::bytes>;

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

// Runs body(context, the version of `splits`) as a call.
template <typename Body>
auto Over(Worker& worker, const ByteStrings& splits, Body body) {
  const std::vector<std::string_view> views = ToViews(splits);
  return Call::Run([&](Context& context) { return body(context, *worker.Open(views)); });
}

void DefineWorker(nb::module_& module) {
  nb::class_<Worker> worker(module, "Worker");
  worker.def("__init__", [](Worker* self, const nb::bytes& path, const std::string& schema,
                            const StorageOptions& storage) {
    new (self) Worker(ToString(path), schema, FileSystemFor(ToString(path), storage));
  });
  worker.def("read_queries",
             [](Worker& self, nb::handle data) { return ReadQueryBytes(data, self.definition()); });
  worker.def("search", [](Worker& self, const ByteStrings& splits, const Vectors& queries,
                          bool several, SearchRequest request) {
    request.number_queries = several;
    const SearchResult result = Over(self, splits, [&](Context& context, const Version& version) {
      return Search(context, version, ToMatrix(queries), request);
    });
    return std::pair(Export(result.hits), result.warning);
  });
  worker.def("shortlist",
             [](Worker& self, const ByteStrings& splits, const SearchRequest& request) {
               return Over(self, splits, [&](Context& /*context*/, const Version& version) {
                 return PlanShortlist(version, request);
               });
             });
  worker.def("candidates", [](Worker& self, const ByteStrings& splits, const Vectors& queries,
                              SearchRequest request, std::optional<int64_t> shortlist) {
    request.shortlist = shortlist;
    return ToBytes(Over(self, splits, [&](Context& context, const Version& version) {
      return FindCandidates(context, version, ToMatrix(queries), request).Encode();
    }));
  });
  worker.def("fetch", [](Worker& self, const ByteStrings& splits, const Vectors& queries,
                         bool several, SearchRequest request, const nb::bytes& candidates) {
    request.number_queries = several;
    return Export(Over(self, splits,
                       [&, bytes = ToView(candidates)](Context& context, const Version& version) {
                         return FetchHits(context, version, ToMatrix(queries), request,
                                          WorkerCandidates::Decode(bytes));
                       }));
  });
  worker.def("locate", [](Worker& self, const ByteStrings& splits, const Vectors& query,
                          const SearchRequest& request, const nb::bytes& candidates) {
    return ToList(Over(self, splits,
                       [&, bytes = ToView(candidates)](Context& context, const Version& version) {
                         return LocateHits(context, version, ToMatrix(query), request,
                                           WorkerCandidates::Decode(bytes));
                       }));
  });
}

}  // namespace

void DefineSplits(nb::module_& module, nb::class_<Handle>& table) {
  DefineWorker(module);
  table.def("schema_json", [](Handle& self) {
    return Call::Run(
        [&](Context& /*context*/) { return self.table->CurrentDefinition()->schema.Encode(); });
  });
  table.def("plan", [](Handle& self, const std::optional<nb::tuple>& filter) {
    const std::optional<Where> where = ToWhere(filter);
    return ToList(
        Call::Run([&](Context& /*context*/) { return PlanSplits(*self.table->Current(), where); }));
  });
  table.def("worker", [](Handle& self) {
    return Call::Run([&](Context& /*context*/) { return Worker(*self.table, self.splits); });
  });
  module.def("merge", [](const ByteStrings& candidates) {
    const std::vector<std::string_view> views = ToViews(candidates);
    return ToBytes(Call::Run([&](Context& /*context*/) {
      std::vector<WorkerCandidates> parts;
      for (const std::string_view bytes : views) parts.push_back(WorkerCandidates::Decode(bytes));
      return WorkerCandidates::Merge(parts).Encode();
    }));
  });
  nb::class_<VectorSplit>(module, "Split")
      .def_static("decode",
                  [](const nb::bytes& bytes) { return VectorSplit::Decode(ToView(bytes)); })
      .def("encode", [](const VectorSplit& self) { return ToBytes(self.Encode()); })
      .def("json", [](const VectorSplit& self) { return ToJson(self); })
      .def("relocated", [](VectorSplit self, const std::string& from, const std::string& to) {
        self.Relocate(from, to);
        return self;
      });
}

}  // namespace lakevec::python
