// The native methods for routes: keyword search, hybrid search and pages.
#include "natives.h"

using namespace lakevec::jni;

namespace {

// A lakevec.Routes as C takes it, with all that `view` points to. Java adds one route at a time.
struct NativeRoutes {
  Texts texts;
  std::vector<int64_t> exclude_counts;
  std::deque<Queries> vectors;
  std::deque<lakevec::Keywords> keywords;
  std::vector<lakevec_route> items;
  lakevec::Routes view;
};

const lakevec_routes* RoutesAt(jlong routes) { return &At<NativeRoutes>(routes)->view; }

}  // namespace

NATIVE(jlong, newRoutes, jbyteArray ranker, jboolean show_routes, jlong keys, jlongArray counts) {
  return Guard(env, [&] {
    auto routes = std::make_unique<NativeRoutes>(NativeRoutes{Texts(env), FromLongs(env, counts)});
    routes->view.ranker = routes->texts.One(ranker);
    routes->view.show_routes = show_routes;
    routes->view.exclude = At<ArrowArrayStream>(keys);
    routes->view.exclude_counts = counts != nullptr ? routes->exclude_counts.data() : nullptr;
    return reinterpret_cast<jlong>(routes.release());
  });
}

// Either setVectors or setKeywords then gives the new route its queries.
NATIVE(void, addRoute, jlong routes, jbyteArray vector, jobjectArray options, jdouble weight,
       jlong limit) {
  Guard(env, [&] {
    NativeRoutes& own = *At<NativeRoutes>(routes);
    own.items.push_back({.struct_size = sizeof(lakevec_route),
                         .vector = own.texts.One(vector),
                         .options = own.texts.Options(options),
                         .weight = weight,
                         .limit = limit});
    own.view.items = own.items.data();
    own.view.count = own.items.size();
  });
}

NATIVE(void, setVectors, jlong routes, jfloatArray queries, jint dim) {
  Guard(env, [&] {
    NativeRoutes& own = *At<NativeRoutes>(routes);
    own.items.back().vectors = own.vectors.emplace_back(env, queries, dim).get();
  });
}

NATIVE(void, setKeywords, jlong routes, jobjectArray texts, jobjectArray columns,
       jboolean all_words, jboolean phrases) {
  Guard(env, [&] {
    NativeRoutes& own = *At<NativeRoutes>(routes);
    lakevec::Keywords& keywords = own.keywords.emplace_back();
    keywords.texts = own.texts.Names(texts);
    keywords.columns = own.texts.Names(columns);
    keywords.all_words = all_words;
    keywords.phrases = phrases;
    own.items.back().keywords = &keywords;
  });
}

NATIVE(void, freeRoutes, jlong routes) { delete At<NativeRoutes>(routes); }

NATIVE(jlong, searchRoutes, jlong table, jlong task, jlong routes, jlong search) {
  return Guard(env, [&] {
    return MakeRows(lakevec_search_routes, At<lakevec_table>(table), At<lakevec_task>(task),
                    RoutesAt(routes), OptionsAt(search));
  });
}

NATIVE(jbyteArray, explainRoutes, jlong table, jlong task, jlong routes, jlong search) {
  return Guard(env, [&] {
    return ToArray(env, Strings(lakevec_explain_routes, At<lakevec_table>(table),
                                At<lakevec_task>(task), RoutesAt(routes), OptionsAt(search))[0]);
  });
}

NATIVE(jlong, openPages, jlong table, jlong task, jlong routes, jlong search) {
  return Guard(env, [&] {
    return Make<lakevec_pages>(lakevec_pages_open, At<lakevec_table>(table), At<lakevec_task>(task),
                               RoutesAt(routes), OptionsAt(search));
  });
}

NATIVE(jlong, nextPage, jlong pages, jlong task) {
  return Guard(env, [&] {
    return MakeRows(lakevec_pages_next, At<lakevec_pages>(pages), At<lakevec_task>(task));
  });
}

NATIVE(void, freePages, jlong pages) { lakevec_pages_free(At<lakevec_pages>(pages)); }
