// The methods of lakevec.Native: the C interface, one for one. A handle is its address.
#include <cstdint>
#include <deque>

#include "arrays.h"
#include "lakevec/lakevec.hpp"
#include "storage.h"

using namespace lakevec::jni;
using lakevec::internal::Call;
using lakevec::internal::Strings;
using lakevec::internal::Views;

namespace {

template <typename T>
T* At(jlong address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Returns the handle that function(arguments..., out, error) makes.
template <typename T, typename Function, typename... Arguments>
jlong Make(Function function, Arguments... arguments) {
  T* out = nullptr;
  Call(function, arguments..., &out);
  return reinterpret_cast<jlong>(out);
}

void Throw(JNIEnv* env, int code, std::string_view message) noexcept try {
  jclass type = Checked(env, env->FindClass("lakevec/LakevecException"));
  jmethodID constructor = Checked(env, env->GetMethodID(type, "<init>", "(I[B)V"));
  env->Throw(static_cast<jthrowable>(
      Checked(env, env->NewObject(type, constructor, code, ToArray(env, message)))));
} catch (...) {  // NOLINT(bugprone-empty-catch): the JVM has a worse exception pending.
}

template <typename Body>
auto Guard(JNIEnv* env, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const lakevec::Error& error) {
    Throw(env, error.code(), error.what());
  } catch (const JavaException&) {  // NOLINT(bugprone-empty-catch)
  } catch (...) {
    Throw(env, LAKEVEC_OUT_OF_MEMORY, "the system is out of memory");
  }
  return decltype(body())();
}

// Holds what C structs point to.
class Texts {
 public:
  explicit Texts(JNIEnv* env) : env_(env) {}

  const char* One(jbyteArray text) {
    return text == nullptr ? nullptr : strings_.emplace_back(ToString(env_, text)).c_str();
  }
  lakevec_names Names(jobjectArray texts) {
    std::vector<const char*>& names = names_.emplace_back();
    for (std::string& text : ToStrings(env_, texts)) {
      names.push_back(strings_.emplace_back(std::move(text)).c_str());
    }
    return {names.data(), names.size()};
  }
  // Keys and values take turns.
  lakevec_options Options(jobjectArray texts) {
    const lakevec_names names = Names(texts);
    std::vector<lakevec_option>& options = options_.emplace_back();
    for (size_t i = 0; i + 1 < names.count; i += 2)
      options.push_back({names.items[i], names.items[i + 1]});
    return {options.data(), options.size()};
  }
  // The first byte of each value is its kind.
  lakevec_filter Filter(jbyteArray sql, jobjectArray values) {
    for (std::string& value : ToStrings(env_, values)) {
      const std::string& kept = strings_.emplace_back(std::move(value));
      values_.push_back({kept.at(0), kept.data() + 1, kept.size() - 1});
    }
    return {One(sql), values_.data(), values_.size()};
  }

 private:
  JNIEnv* env_;
  std::deque<std::string> strings_;
  std::deque<std::vector<const char*>> names_;
  std::deque<std::vector<lakevec_option>> options_;
  std::vector<lakevec_value> values_;
};

struct Search {
  Texts texts;
  lakevec_names columns{};
  lakevec::SearchOptions options{};
};

const lakevec_search_options* OptionsAt(jlong search) { return &At<Search>(search)->options; }

// A copy, since a search is too long for pinning the array.
class Queries {
 public:
  Queries(JNIEnv* env, jfloatArray values, jint dim) : values_(env->GetArrayLength(values)) {
    env->GetFloatArrayRegion(values, 0, static_cast<jsize>(values_.size()), values_.data());
    view_ = {values_.data(), values_.size() / dim, static_cast<size_t>(dim)};
  }
  const lakevec_vectors* get() const { return &view_; }

 private:
  std::vector<float> values_;
  lakevec_vectors view_{};
};

// To be made last, so that nothing can fail before the C interface takes over the callbacks.
class Place {
 public:
  Place(JNIEnv* env, jbyteArray location, jlong runtime, jobject callbacks)
      : location_(ToString(env, location)),
        files_(callbacks != nullptr ? ToFileSystem(env, callbacks) : lakevec_file_system()),
        view_{sizeof(lakevec_place), location_.c_str(), At<lakevec_runtime>(runtime),
              callbacks != nullptr ? &files_ : nullptr} {}
  const lakevec_place* get() const { return &view_; }

 private:
  std::string location_;
  lakevec_file_system files_;
  lakevec_place view_;
};

struct Rows {
  lakevec::Stream stream;  // First, so that this is also the stream's address.
  lakevec::Columns schema;
  lakevec::Batch batch;
};

template <typename Function, typename... Arguments>
jlong MakeRows(Function function, Arguments... arguments) {
  auto rows = std::make_unique<Rows>();
  Call(function, arguments..., rows->stream.get());
  rows->schema = rows->stream.Schema();
  return reinterpret_cast<jlong>(rows.release());
}

template <typename Function, typename Argument>
jlongArray Write(JNIEnv* env, Function function, jlong table, jlong task, Argument argument) {
  lakevec_commit commit{};
  Call(function, At<lakevec_table>(table), At<lakevec_task>(task), argument, &commit);
  return ToLongs(env, {commit.snapshot_id, commit.rows});
}

}  // namespace

#define NATIVE(result, name, ...)                                                      \
  extern "C" JNIEXPORT result Java_lakevec_Native_##name([[maybe_unused]] JNIEnv* env, \
                                                         jclass __VA_OPT__(, ) __VA_ARGS__)

NATIVE(jint, abiVersion) { return lakevec_abi_version(); }

NATIVE(jobject, memory, jlong address, jlong size) {
  return env->NewDirectByteBuffer(At<void>(address), size);
}

NATIVE(jbyteArray, text, jlong address) {
  return Guard(env, [&] { return ToArray(env, address == 0 ? "" : At<const char>(address)); });
}

NATIVE(jlong, newEngine, jint threads, jlong memory_limit) {
  return Guard(env,
               [&] { return Make<lakevec_runtime>(lakevec_runtime_new, threads, memory_limit); });
}

NATIVE(jlong, cachedBytes, jlong engine) {
  return static_cast<jlong>(lakevec_runtime_cached_bytes(At<lakevec_runtime>(engine)));
}

NATIVE(void, freeEngine, jlong engine) { lakevec_runtime_free(At<lakevec_runtime>(engine)); }

NATIVE(jlong, newTask, jint threads) {
  return Guard(env, [&] { return Make<lakevec_task>(lakevec_task_new, threads); });
}

NATIVE(void, cancel, jlong task) { lakevec_task_cancel(At<lakevec_task>(task)); }

NATIVE(jlongArray, work, jlong task) {
  return Guard(env, [&] {
    lakevec::Sized<lakevec_work> work;
    lakevec_task_work(At<lakevec_task>(task), &work);
    const auto counts = {work.rows_scanned, work.bytes_read, work.cache_hits, work.cache_misses};
    return ToLongs(env, {counts.begin(), counts.end()});
  });
}

NATIVE(void, freeTask, jlong task) { lakevec_task_free(At<lakevec_task>(task)); }

NATIVE(jlong, newSearch, jlong k, jobjectArray columns, jbyteArray sql, jobjectArray values,
       jdouble recall, jobjectArray options, jlong shortlist) {
  return Guard(env, [&] {
    auto search = std::make_unique<Search>(Search{Texts(env)});
    search->columns = search->texts.Names(columns);
    lakevec::SearchOptions& out = search->options;
    out.k = k;
    out.columns = columns != nullptr ? &search->columns : nullptr;
    out.where = search->texts.Filter(sql, values);
    out.recall = recall;
    out.options = search->texts.Options(options);
    out.shortlist = shortlist;
    return reinterpret_cast<jlong>(search.release());
  });
}

NATIVE(void, freeSearch, jlong search) { delete At<Search>(search); }

NATIVE(jlong, schemaOf, jlong rows) {
  return reinterpret_cast<jlong>(At<Rows>(rows)->schema.get());
}

NATIVE(jlong, nextBatch, jlong rows) {
  return Guard(env, [&]() -> jlong {
    Rows& own = *At<Rows>(rows);
    own.batch = own.stream ? own.stream.Next() : lakevec::Batch();
    return own.batch ? reinterpret_cast<jlong>(own.batch.get()) : 0;
  });
}

NATIVE(void, freeRows, jlong rows) { delete At<Rows>(rows); }

NATIVE(jlong, create, jbyteArray location, jlong engine, jlong task, jlong rows, jobjectArray key,
       jobjectArray partition_by, jbyteArray metric, jobjectArray table_options) {
  return Guard(env, [&] {
    Texts texts(env);
    lakevec::CreateOptions options;
    options.primary_key = texts.Names(key);
    options.partition_by = texts.Names(partition_by);
    options.metric = texts.One(metric);
    options.options = texts.Options(table_options);
    return Make<lakevec_table>(lakevec_create, Place(env, location, engine, nullptr).get(),
                               At<lakevec_task>(task), At<ArrowArrayStream>(rows), &options);
  });
}

NATIVE(jlong, open, jbyteArray location, jlong engine, jobject callbacks, jlong snapshot,
       jbyteArray tag, jlong as_of_millis) {
  return Guard(env, [&] {
    Texts texts(env);
    const lakevec_point_in_time at{sizeof(at), snapshot, texts.One(tag), as_of_millis};
    return Make<lakevec_table>(lakevec_open, Place(env, location, engine, callbacks).get(), &at);
  });
}

NATIVE(void, freeTable, jlong table) { lakevec_table_free(At<lakevec_table>(table)); }

NATIVE(jbyteArray, schema, jlong table) {
  return Guard(env,
               [&] { return ToArray(env, Strings(lakevec_schema, At<lakevec_table>(table))[0]); });
}

NATIVE(jlongArray, upsert, jlong table, jlong task, jlong rows) {
  return Guard(env,
               [&] { return Write(env, lakevec_upsert, table, task, At<ArrowArrayStream>(rows)); });
}

NATIVE(jlongArray, delete, jlong table, jlong task, jlong keys) {
  return Guard(env,
               [&] { return Write(env, lakevec_delete, table, task, At<ArrowArrayStream>(keys)); });
}

NATIVE(jlong, scan, jlong table, jlong task, jlong search) {
  return Guard(env, [&] {
    return MakeRows(lakevec_scan, At<lakevec_table>(table), At<lakevec_task>(task),
                    OptionsAt(search)->columns, &OptionsAt(search)->where);
  });
}

NATIVE(jlong, search, jlong table, jlong task, jfloatArray queries, jint dim, jlong search) {
  return Guard(env, [&] {
    return MakeRows(lakevec_search, At<lakevec_table>(table), At<lakevec_task>(task),
                    Queries(env, queries, dim).get(), OptionsAt(search));
  });
}

// The snapshot's id in digits, the schema, and then the splits.
NATIVE(jobjectArray, plan, jlong table) {
  return Guard(env, [&] {
    lakevec::Plan plan = lakevec::internal::PlanSplits(At<lakevec_table>(table), {});
    plan.splits.insert(plan.splits.begin(), {std::to_string(plan.snapshot_id), plan.schema});
    return ToArrays(env, plan.splits);
  });
}

NATIVE(jlong, newWorker, jbyteArray location, jlong engine, jobject callbacks, jbyteArray schema) {
  return Guard(env, [&] {
    const std::string json = ToString(env, schema);
    return Make<lakevec_worker>(lakevec_worker_new, Place(env, location, engine, callbacks).get(),
                                json.c_str());
  });
}

NATIVE(void, freeWorker, jlong worker) { lakevec_worker_free(At<lakevec_worker>(worker)); }

NATIVE(jlong, openSplits, jlong worker, jobjectArray splits) {
  return Guard(env, [&] {
    const std::vector<std::string> bytes = ToStrings(env, splits);
    return Make<lakevec_splits>(lakevec_splits_open, At<lakevec_worker>(worker),
                                Views(bytes).data(), bytes.size());
  });
}

NATIVE(void, freeSplits, jlong splits) { lakevec_splits_free(At<lakevec_splits>(splits)); }

NATIVE(jlong, shortlist, jlong splits, jlong search) {
  return Guard(env, [&] {
    int64_t shortlist = 0;
    Call(lakevec_shortlist, At<lakevec_splits>(splits), OptionsAt(search), &shortlist);
    return shortlist;
  });
}

NATIVE(jlongArray, measure, jlong splits, jint count, jlong search) {
  return Guard(env, [&] {
    std::vector<lakevec_split_size> sizes(count);
    Call(lakevec_measure, At<lakevec_splits>(splits), OptionsAt(search), sizes.data());
    std::vector<jlong> fields;
    for (const lakevec_split_size& size : sizes) {
      const auto own = {size.rows, size.deleted_rows, size.payload_bytes, size.scanned_bytes};
      fields.insert(fields.end(), own.begin(), own.end());
    }
    return ToLongs(env, fields);
  });
}

NATIVE(jlong, searchSplits, jlong splits, jlong task, jfloatArray queries, jint dim, jlong search) {
  return Guard(env, [&] {
    return MakeRows(lakevec_search_splits, At<lakevec_splits>(splits), At<lakevec_task>(task),
                    Queries(env, queries, dim).get(), OptionsAt(search));
  });
}

NATIVE(jbyteArray, findCandidates, jlong splits, jlong task, jfloatArray queries, jint dim,
       jlong search) {
  return Guard(env, [&] {
    return ToArray(
        env, Strings(lakevec_find_candidates, At<lakevec_splits>(splits), At<lakevec_task>(task),
                     Queries(env, queries, dim).get(), OptionsAt(search))[0]);
  });
}

NATIVE(jbyteArray, merge, jobjectArray candidates) {
  return Guard(env, [&] { return ToArray(env, lakevec::Merge(ToStrings(env, candidates))); });
}

NATIVE(jobjectArray, divide, jbyteArray candidates, jintArray sizes) {
  return Guard(env, [&] {
    std::vector<jint> given(env->GetArrayLength(sizes));
    env->GetIntArrayRegion(sizes, 0, static_cast<jsize>(given.size()), given.data());
    const std::vector<size_t> counts(given.begin(), given.end());
    const std::vector whole = {ToString(env, candidates)};
    return ToArrays(env,
                    Strings(lakevec_divide, Views(whole).data(), counts.data(), counts.size()));
  });
}

NATIVE(jlong, fetch, jlong splits, jlong task, jfloatArray queries, jint dim, jlong search,
       jbyteArray candidates) {
  return Guard(env, [&] {
    const std::vector found = {ToString(env, candidates)};
    return MakeRows(lakevec_fetch, At<lakevec_splits>(splits), At<lakevec_task>(task),
                    Queries(env, queries, dim).get(), OptionsAt(search), Views(found).data());
  });
}
