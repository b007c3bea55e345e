// The native methods for engines, tasks, searches, rows, workers and splits.
#include "natives.h"

using namespace lakevec::jni;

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

NATIVE(jbyteArray, counters, jlong engine) {
  return Guard(
      env, [&] { return ToArray(env, Strings(lakevec_counters, At<lakevec_runtime>(engine))[0]); });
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
       jdouble recall, jobjectArray options, jlong shortlist, jbyteArray vector, jbyteArray metric,
       jbyteArray group_by, jlong group_size, jboolean has_mmr, jdouble mmr, jlong candidates) {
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
    out.vector = search->texts.One(vector);
    out.metric = search->texts.One(metric);
    out.group_by = search->texts.One(group_by);
    out.group_size = group_size;
    search->mmr = mmr;
    out.mmr = has_mmr == JNI_TRUE ? &search->mmr : nullptr;
    out.candidates = candidates;
    return reinterpret_cast<jlong>(search.release());
  });
}

NATIVE(void, freeSearch, jlong search) { delete At<Search>(search); }

NATIVE(jlong, schemaOf, jlong rows) {
  return reinterpret_cast<jlong>(At<OpenRows>(rows)->schema.get());
}

NATIVE(jlong, nextBatch, jlong rows) {
  return Guard(env, [&]() -> jlong {
    OpenRows& own = *At<OpenRows>(rows);
    own.batch = own.stream ? own.stream.Next() : lakevec::Batch();
    return own.batch ? reinterpret_cast<jlong>(own.batch.get()) : 0;
  });
}

NATIVE(void, freeRows, jlong rows) { delete At<OpenRows>(rows); }

NATIVE(jlong, newWorker, jbyteArray location, jlong engine, jobject callbacks, jobject warnings,
       jbyteArray schema, jbyteArray index_dir) {
  return Guard(env, [&] {
    const std::string json = ToString(env, schema);
    return Make<lakevec_worker>(
        lakevec_worker_new,
        PlaceArgument(env, location, engine, callbacks, warnings, index_dir).get(), json.c_str());
  });
}

NATIVE(void, freeWorker, jlong worker) { lakevec_worker_free(At<lakevec_worker>(worker)); }

// Returns the name, the dimension in decimal digits, and the metric.
NATIVE(jobjectArray, vectorField, jlong worker) {
  return Guard(env, [&] {
    const auto field = Output<lakevec::Sized<lakevec_vector_field>>(lakevec_worker_vector_field,
                                                                    At<lakevec_worker>(worker));
    return ToArrays(env, {field.name, std::to_string(field.dim), field.metric});
  });
}

NATIVE(jbyteArray, buildSegment, jlong worker, jlong task, jbyteArray split) {
  return Guard(env, [&] {
    const std::vector given = {ToString(env, split)};
    return ToArray(env, Strings(lakevec_build_segment, At<lakevec_worker>(worker),
                                At<lakevec_task>(task), Views(given).data())[0]);
  });
}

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
    return Output<int64_t>(lakevec_shortlist, At<lakevec_splits>(splits), OptionsAt(search));
  });
}

NATIVE(jlongArray, measure, jlong splits, jint count, jlong search) {
  return Guard(env, [&] {
    std::vector<lakevec_split_size> sizes(count);
    Call(lakevec_measure, At<lakevec_splits>(splits), OptionsAt(search), sizes.data());
    std::vector<uint64_t> memory(count);
    Call(lakevec_measure_memory, At<lakevec_splits>(splits), OptionsAt(search), memory.data());
    std::vector<jlong> fields;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const lakevec_split_size& size = sizes[i];
      const auto own = {size.rows, size.deleted_rows, size.payload_bytes, size.scanned_bytes,
                        memory[i]};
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
