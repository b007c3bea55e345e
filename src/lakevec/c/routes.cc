// The C functions that search along routes: keyword search, hybrid search and pages.
#include <arrow/util/utf8.h>

#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"

using namespace lakevec;
using namespace lakevec::c;
using engine::Dataset;

namespace {

TextQueries ToTextQueries(const lakevec_keywords* keywords) {
  const lakevec_keywords given = ReadSizedStruct(keywords, "keywords");
  TextQueries queries{.columns = ToNames(&given.columns).value(),
                      .matching = {given.all_words != 0, given.phrases != 0}};
  arrow::util::InitializeUTF8();
  for (const char* text : Items(given.texts.items, given.texts.count, "keywords.texts")) {
    // The engine would take a stray byte for punctuation, and so search for other words.
    Require(arrow::util::ValidateUTF8(NeedText(text, "a text of keywords")),
            "text {} of keywords is not UTF-8", queries.texts.size());
    queries.texts.emplace_back(text);
  }
  return queries;
}

engine::Route ToRoute(const lakevec_route& given) {
  Require((given.vectors != nullptr) != (given.keywords != nullptr),
          "a route needs either vectors or keywords");
  engine::Route route{.vector = UnlessNull(given.vector),
                      .options = ToProperties(given.options),
                      .weight = UnlessZero(given.weight).value_or(1),
                      .limit = UnlessZero(given.limit)};
  if (given.vectors != nullptr) {
    route.queries = ToMatrix(given.vectors);
    return route;
  }
  route.queries = ToTextQueries(given.keywords);
  return route;
}

// The caller's routes lie struct_size bytes apart, which need not be this library's sizeof.
std::vector<engine::Route> ToRoutes(const lakevec_route* items, size_t count) {
  if (Items(items, count, "routes.items").empty()) return {};
  CheckStructSize(items, "a route");
  std::vector<engine::Route> routes;
  for (size_t i = 0; i < count; ++i) {
    const auto* item = reinterpret_cast<const lakevec_route*>(reinterpret_cast<const char*>(items) +
                                                              i * items->struct_size);
    Require(item->struct_size == items->struct_size,
            "route {}: struct_size is {}, but that of the first is {}", i, item->struct_size,
            items->struct_size);
    routes.push_back(ToRoute(ReadSizedStruct(item, "a route")));
  }
  return routes;
}

size_t CountQueries(const engine::Route& route) {
  const auto* text = std::get_if<TextQueries>(&route.queries);
  return text != nullptr ? text->texts.size()
                         : std::get<Matrix>(std::get<engine::QuerySource>(route.queries)).rows;
}

// The arguments of Dataset::SearchRoutes. They borrow the caller's floats.
struct RoutedRequest {
  std::vector<engine::Route> routes;
  SearchRequest search;
};

// Takes ownership of the stream of keys to exclude. An entry point must call this before any other
// check. It also checks `table`.
RoutedRequest TakeRoutes(const lakevec_table* table, const lakevec_task* task,
                         const lakevec_routes* routes, const lakevec_search_options* search) {
  const lakevec_routes given = ReadSizedStruct(&Need(routes, "routes"), "routes");
  TakenStream keys(given.exclude);
  Need(table, "table");
  RoutedRequest request{ToRoutes(given.items, given.count), ToNumberedSearchRequest(search)};
  Require(!request.routes.empty(), "a search needs at least one route");
  request.search.ranker = UnlessNull(given.ranker);
  request.search.show_routes = given.show_routes != 0;
  const engine::Route& first = request.routes[0];
  if (given.exclude == nullptr) {
    Require(given.exclude_counts == nullptr, "exclude_counts is set, but exclude is NULL");
    return request;
  }
  request.search.exclude =
      Invoke(*table, task, &Dataset::ReadExclusions,
             ToExcludeRequest(keys.ToData(), given.exclude_counts, CountQueries(first)));
  return request;
}

}  // namespace

int lakevec_search_keywords(lakevec_table* table, lakevec_task* task,
                            const lakevec_keywords* keywords, const lakevec_search_options* search,
                            ArrowArrayStream* out, lakevec_error* error) {
  return Give(out, error, [&] {
    const std::vector<engine::Route> routes = {{ToTextQueries(&Need(keywords, "keywords"))}};
    return ExportTable(InvokeSearch(Need(table, "table"), task, &Dataset::SearchRoutes, routes,
                                    ToNumberedSearchRequest(search)));
  });
}

int lakevec_search_routes(lakevec_table* table, lakevec_task* task, const lakevec_routes* routes,
                          const lakevec_search_options* search, ArrowArrayStream* out,
                          lakevec_error* error) {
  return Guard(error, [&] {
    const RoutedRequest request = TakeRoutes(table, task, routes, search);
    auto& result = Need(out, "out");
    result = ExportTable(
        InvokeSearch(*table, task, &Dataset::SearchRoutes, request.routes, request.search));
  });
}

int lakevec_explain_routes(lakevec_table* table, lakevec_task* task, const lakevec_routes* routes,
                           const lakevec_search_options* search, lakevec_buffers** out,
                           lakevec_error* error) {
  return Guard(error, [&] {
    const RoutedRequest request = TakeRoutes(table, task, routes, search);
    auto& result = Need(out, "out");
    OperationScope scope(table->environment, TaskOf(task));
    scope.Take(table->value.SearchRoutes(scope.context(), request.routes, request.search,
                                         &scope.explanation()));
    result = ToBuffers({ToJson(scope.explanation())}).release();
  });
}

int lakevec_pages_open(lakevec_table* table, lakevec_task* task, const lakevec_routes* routes,
                       const lakevec_search_options* search, lakevec_pages** out,
                       lakevec_error* error) {
  return Guard(error, [&] {
    const RoutedRequest request = TakeRoutes(table, task, routes, search);
    auto& result = Need(out, "out");
    engine::PageStream pages =
        Invoke(*table, task, &Dataset::Pages, request.routes, request.search);
    result = new lakevec_pages{{table->environment, std::move(pages)}};
  });
}

int lakevec_pages_next(lakevec_pages* pages, lakevec_task* task, ArrowArrayStream* out,
                       lakevec_error* error) {
  return Give(out, error, [&] {
    const std::lock_guard lock(Need(pages, "pages").mutex);
    OperationScope scope(pages->environment, TaskOf(task));
    const auto page = scope.Take(pages->value.next(scope.context()));
    return page ? ExportTable(page) : ArrowArrayStream{};
  });
}

void lakevec_pages_free(lakevec_pages* pages) { delete pages; }
