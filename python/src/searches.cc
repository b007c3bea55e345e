#include "searches.h"

#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "results.h"
#include "streams.h"

namespace lakevec::python {
namespace {

// `queries` is a matrix, which must outlive the result, or else the data of keys.
engine::QuerySource ToQuerySource(nb::handle queries) {
  Vectors vectors;
  return nb::try_cast(queries, vectors, false) ? engine::QuerySource(ToMatrix(vectors))
                                               : engine::QuerySource(ToData(queries));
}

// Each of `routes` is a _routes.Route.
std::vector<engine::Route> ToRoutes(const nb::list& routes) {
  std::vector<engine::Route> converted;
  for (const nb::handle route : routes) {
    const auto [queries, vector, weight] = nb::cast<std::tuple<nb::object, Text, double>>(route);
    engine::Route& own = converted.emplace_back(engine::Route{.vector = vector, .weight = weight});
    if (nb::isinstance<TextQueries>(queries)) {
      own.queries = nb::cast<TextQueries>(queries);
    } else {
      own.queries = ToQuerySource(queries);
    }
  }
  return converted;
}

std::shared_ptr<arrow::Table> RunSearch(const Dataset& self, const nb::list& routes, bool several,
                                        SearchRequest request, Explanation* explanation) {
  request.number_queries = several;
  return Invoke(self, &Dataset::SearchRoutes, ToRoutes(routes), request, explanation);
}

}  // namespace

void DefineSearches(nb::module_& module, nb::class_<Dataset>& table) {
  const nb::class_<SearchRequest> request_class(module, "Request");
  module.def("request", [](int64_t k, const MaybeWhere& where, std::optional<Names> columns,
                           std::optional<double> recall, Number nprobe, Number refine, bool exact,
                           std::optional<double> max_distance, Text group_by,
                           std::optional<Properties> options, Text vector, Text metric,
                           int64_t group_size, std::optional<double> mmr, Number candidates) {
    return SearchRequest{.k = k,
                         .columns = std::move(columns),
                         .recall = recall,
                         .nprobe = nprobe,
                         .exact = exact,
                         .refine = refine,
                         .where = ToWhere(where),
                         .max_distance = max_distance,
                         .group_by = std::move(group_by),
                         .options = std::move(options).value_or(Properties()),
                         .vector = std::move(vector),
                         .metric = std::move(metric),
                         .group_size = group_size,
                         .mmr = mmr,
                         .candidates = candidates};
  });
  module.def("for_column", [](SearchRequest request, const Text& vector) {
    request.vector = vector;
    return request;
  });
  module.def("fusing", [](SearchRequest request, const std::string& ranker, bool show_routes) {
    request.ranker = ranker;
    request.show_routes = show_routes;
    return request;
  });
  const nb::class_<TextQueries> texts_class(module, "TextQueries");
  module.def("text_queries", [](const std::vector<nb::bytes>& texts, const Names& columns,
                                bool all_words, bool phrases) {
    TextQueries queries{{}, columns, {all_words, phrases}};
    for (const nb::bytes& text : texts) queries.texts.push_back(ToString(text));
    return queries;
  });
  table.def("excluding", [](const Dataset& self, SearchRequest request, nb::handle keys,
                            const std::optional<std::vector<int64_t>>& counts) {
    request.exclude =
        Invoke(self, &Dataset::ReadExclusions, engine::ExcludeRequest{ToData(keys), counts});
    return request;
  });
  table.def("search", [](const Dataset& self, const nb::list& routes, bool several,
                         const SearchRequest& request) {
    return Export(RunSearch(self, routes, several, request, nullptr));
  });
  table.def("explain", [](const Dataset& self, const nb::list& routes, bool several,
                          const SearchRequest& request) {
    Explanation explanation;
    RunSearch(self, routes, several, request, &explanation);
    return std::pair(ToJson(explanation), ToText(explanation));
  });
  table.def("pages", [](const Dataset& self, const nb::list& routes, const SearchRequest& request) {
    return Invoke(self, &Dataset::Pages, ToRoutes(routes), request);
  });
  nb::class_<engine::PageStream>(module, "PageStream")
      .def("next", [](const engine::PageStream& self) {
        return Export(EngineCall::Operation(std::cref(self.next)));
      });
  table.def("recall", [](const Dataset& self, const std::optional<Vectors>& queries,
                         const SearchRequest& request) {
    const auto matrix = queries ? std::optional(ToMatrix(*queries)) : std::nullopt;
    return Invoke(self, &Dataset::Recall, matrix, request);
  });
  table.def("duplicates", [](const Dataset& self, const SearchRequest& request) {
    return Export(Invoke(self, &Dataset::Duplicates, request));
  });
  table.def("join", [](const Dataset& self, nb::handle left, const SearchRequest& search,
                       const std::string& on, bool keep_unmatched,
                       const std::vector<std::pair<std::string, std::string>>& match,
                       const std::string& suffix, const Text& exclude,
                       const std::optional<Names>& left_columns) {
    return Invoke(self, &Dataset::Join, ToData(left),
                  JoinRequest{search, on, keep_unmatched, match, suffix, exclude, left_columns});
  });
}

}  // namespace lakevec::python
