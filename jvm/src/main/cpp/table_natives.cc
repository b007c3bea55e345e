// The native methods behind lakevec.Table, apart from those of route_natives.cc.
#include "natives.h"

using namespace lakevec::jni;

namespace {

// Calls the C functions whose first arguments are a table and a task. There is one method for each
// kind of output that they have.
struct TableCall {
  JNIEnv* env;
  jlong table;
  jlong task;

  // The result can be passed wherever the helpers of natives.h take a C function.
  auto Bind(auto function) const {
    return [*this, function](auto... arguments) {
      return function(At<lakevec_table>(table), At<lakevec_task>(task), arguments...);
    };
  }

  void Run(auto function, auto... arguments) const { Call(Bind(function), arguments...); }

  template <typename T>
  T Value(auto function, auto... arguments) const {
    return Output<T>(Bind(function), arguments...);
  }

  // Returns the members of a Table.Commit, of which the last two are only for an upsert.
  jlongArray Commit(auto function, auto... arguments) const {
    const auto commit = Value<lakevec_commit>(function, arguments...);
    return ToLongs(env, {commit.snapshot_id, commit.rows, 0, 0, 0});
  }

  jbyteArray Json(auto function, auto... arguments) const {
    return ToArray(env, Strings(Bind(function), arguments...)[0]);
  }

  jlong Rows(auto function, auto... arguments) const {
    return MakeRows(Bind(function), arguments...);
  }
};

// Runs body(call, texts) inside Guard.
auto OnTable(JNIEnv* env, jlong table, jlong task, auto body) noexcept {
  return Guard(env, [&] {
    Texts texts(env);
    return body(TableCall{env, table, task}, texts);
  });
}

// `names` are the column, the metric and the type, of which an empty one means the default.
lakevec_index_options ToIndexOptions(Texts& texts, jobjectArray names, jobjectArray options,
                                     jboolean replace, jint side = 0) {
  const lakevec_names given = texts.Names(names);
  return {sizeof(lakevec_index_options),
          given.items[0],
          given.items[1],
          given.items[2],
          texts.Options(options),
          replace,
          side};
}

// Returns the snapshot's id in decimal digits, the schema, and then the splits.
jobjectArray ToPlanParts(JNIEnv* env, lakevec::Plan plan) {
  plan.splits.insert(plan.splits.begin(), {std::to_string(plan.snapshot_id), plan.schema});
  return ToArrays(env, plan.splits);
}

}  // namespace

NATIVE(jlong, create, jbyteArray location, jlong engine, jobject warnings, jlong task, jlong rows,
       jobjectArray key, jobjectArray partition_by, jbyteArray metric, jobjectArray table_options) {
  return Guard(env, [&] {
    Texts texts(env);
    lakevec::CreateOptions options;
    options.primary_key = texts.Names(key);
    options.partition_by = texts.Names(partition_by);
    options.metric = texts.One(metric);
    options.options = texts.Options(table_options);
    return Make<lakevec_table>(lakevec_create,
                               PlaceArgument(env, location, engine, nullptr, warnings).get(),
                               At<lakevec_task>(task), At<ArrowArrayStream>(rows), &options);
  });
}

NATIVE(jlong, open, jbyteArray location, jlong engine, jobject callbacks, jobject warnings,
       jlong snapshot, jbyteArray tag, jlong as_of_millis, jbyteArray index_dir) {
  return Guard(env, [&] {
    Texts texts(env);
    const lakevec_point_in_time at{sizeof(at), snapshot, texts.One(tag), as_of_millis};
    return Make<lakevec_table>(
        lakevec_open, PlaceArgument(env, location, engine, callbacks, warnings, index_dir).get(),
        &at);
  });
}

NATIVE(void, freeTable, jlong table) { lakevec_table_free(At<lakevec_table>(table)); }

NATIVE(jbyteArray, schema, jlong table) {
  return Guard(env,
               [&] { return ToArray(env, Strings(lakevec_schema, At<lakevec_table>(table))[0]); });
}

NATIVE(jlongArray, upsert, jlong table, jlong task, jlong rows, jbyteArray commit_id,
       jboolean missing_as_null, jbyteArray sql, jobjectArray values) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    lakevec_upsert_counts counts{};
    const lakevec_upsert_options options{sizeof(options), texts.One(commit_id), missing_as_null,
                                         texts.Filter(sql, values), &counts};
    const auto commit =
        call.Value<lakevec_commit>(lakevec_upsert_with, At<ArrowArrayStream>(rows), &options);
    return ToLongs(
        env, {commit.snapshot_id, commit.rows, counts.inserted, counts.replaced, counts.deleted});
  });
}

NATIVE(jlongArray, update, jlong table, jlong task, jlong rows, jbyteArray commit_id) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    return call.Commit(lakevec_update, texts.One(commit_id), At<ArrowArrayStream>(rows));
  });
}

NATIVE(jlongArray, updateWhere, jlong table, jlong task, jobjectArray set, jbyteArray sql,
       jobjectArray values, jbyteArray commit_id) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_options assignments = texts.Options(set);
    const lakevec_filter where = texts.Filter(sql, values);
    return call.Commit(lakevec_update_where, texts.One(commit_id), &assignments, &where);
  });
}

NATIVE(jlongArray, delete, jlong table, jlong task, jlong keys, jbyteArray commit_id) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    return call.Commit(lakevec_delete_once, texts.One(commit_id), At<ArrowArrayStream>(keys));
  });
}

NATIVE(jlongArray, deleteWhere, jlong table, jlong task, jbyteArray sql, jobjectArray values,
       jbyteArray commit_id) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_filter where = texts.Filter(sql, values);
    return call.Commit(lakevec_delete_where_once, texts.One(commit_id), &where);
  });
}

NATIVE(jlongArray, restore, jlong table, jlong task, jlong snapshot, jbyteArray tag,
       jlong as_of_millis, jbyteArray commit_id) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_point_in_time at{sizeof(at), snapshot, texts.One(tag), as_of_millis};
    return call.Commit(lakevec_restore, texts.One(commit_id), &at);
  });
}

NATIVE(void, addColumn, jlong table, jlong task, jbyteArray name, jbyteArray type) {
  OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    call.Run(lakevec_add_column, texts.One(name), texts.One(type));
  });
}

NATIVE(void, renameColumn, jlong table, jlong task, jbyteArray name, jbyteArray new_name) {
  OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    call.Run(lakevec_rename_column, texts.One(name), texts.One(new_name));
  });
}

NATIVE(void, dropColumn, jlong table, jlong task, jbyteArray name) {
  OnTable(env, table, task,
          [&](TableCall call, Texts& texts) { call.Run(lakevec_drop_column, texts.One(name)); });
}

NATIVE(void, setOptions, jlong table, jlong task, jobjectArray options, jobjectArray reset) {
  OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_options set = texts.Options(options);
    const lakevec_names removed = texts.Names(reset);
    call.Run(lakevec_set_options, &set, &removed);
  });
}

NATIVE(jlongArray, addIndex, jlong table, jlong task, jobjectArray names, jobjectArray options,
       jboolean replace, jint side) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_index_options index = ToIndexOptions(texts, names, options, replace, side);
    return call.Commit(lakevec_add_index, &index);
  });
}

NATIVE(jobjectArray, planIndex, jlong table, jobjectArray names, jobjectArray options,
       jboolean replace, jlong segment_rows) {
  return Guard(env, [&] {
    Texts texts(env);
    const lakevec_index_options index = ToIndexOptions(texts, names, options, replace);
    return ToPlanParts(
        env, lakevec::internal::MakePlan(lakevec_plan_index, At<lakevec_table>(table), &index,
                                         segment_rows));
  });
}

NATIVE(void, commitIndex, jlong table, jlong task, jobjectArray names, jobjectArray options,
       jboolean replace, jobjectArray segments) {
  OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_index_options index = ToIndexOptions(texts, names, options, replace);
    const std::vector<std::string> built = ToStrings(env, segments);
    call.Run(lakevec_commit_index, &index, Views(built).data(), built.size());
  });
}

NATIVE(jlongArray, addTextIndex, jlong table, jlong task, jobjectArray columns, jbyteArray language,
       jboolean replace) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_names names = texts.Names(columns);
    const lakevec_text_index_options options{sizeof(options), texts.One(language), replace};
    return call.Commit(lakevec_add_text_index, &names, &options);
  });
}

NATIVE(jlongArray, dropIndex, jlong table, jlong task, jbyteArray column) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    return call.Commit(lakevec_drop_index, texts.One(column));
  });
}

NATIVE(jlongArray, compact, jlong table, jlong task, jboolean full) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Commit(lakevec_compact, full); });
}

NATIVE(jlongArray, maintain, jlong table, jlong task) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    const auto done = call.Value<lakevec::Sized<lakevec_maintenance>>(lakevec_maintain);
    return ToLongs(env, {done.snapshot_id, done.recovered_commits, done.published_files,
                         done.built_payloads, done.created_tags, done.expired_tags,
                         done.expired_partitions, done.expired_consumers, done.expired_snapshots});
  });
}

NATIVE(jlongArray, expire, jlong table, jlong task, jlong retain_last, jlong older_than_millis,
       jlong orphans_older_than_millis, jboolean dry_run) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    // Java passes a negative age for the default.
    const lakevec_expire_options options{
        sizeof(options), retain_last, older_than_millis < 0 ? nullptr : &older_than_millis,
        orphans_older_than_millis < 0 ? nullptr : &orphans_older_than_millis, dry_run};
    const auto removed = call.Value<lakevec::Sized<lakevec_expiry>>(lakevec_expire, &options);
    return ToLongs(env, {removed.snapshots, removed.files, removed.orphans, removed.bytes});
  });
}

NATIVE(jlong, createTag, jlong table, jlong task, jbyteArray name, jlong snapshot) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    return call.Value<int64_t>(lakevec_create_tag, texts.One(name), snapshot);
  });
}

NATIVE(void, deleteTag, jlong table, jlong task, jbyteArray name) {
  OnTable(env, table, task,
          [&](TableCall call, Texts& texts) { call.Run(lakevec_delete_tag, texts.One(name)); });
}

NATIVE(jlongArray, claim, jlong table, jlong task) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Commit(lakevec_claim); });
}

NATIVE(jlongArray, release, jlong table, jlong task, jboolean keep_index) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Commit(lakevec_release, keep_index); });
}

NATIVE(jlong, count, jlong table, jlong task, jbyteArray sql, jobjectArray values) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_filter where = texts.Filter(sql, values);
    return call.Value<int64_t>(lakevec_count_where, &where);
  });
}

NATIVE(jlong, scan, jlong table, jlong task, jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    return call.Rows(lakevec_scan, OptionsAt(search)->columns, &OptionsAt(search)->where);
  });
}

NATIVE(jlong, get, jlong table, jlong task, jlong keys, jobjectArray columns) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_names names = texts.Names(columns);
    return call.Rows(lakevec_get, At<ArrowArrayStream>(keys),
                     columns != nullptr ? &names : nullptr);
  });
}

NATIVE(jlong, history, jlong table, jlong task) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Rows(lakevec_history); });
}

NATIVE(jlong, snapshots, jlong table, jlong task) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Rows(lakevec_snapshots); });
}

NATIVE(jlong, tags, jlong table, jlong task) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) { return call.Rows(lakevec_tags); });
}

NATIVE(jlong, changes, jlong table, jlong task, jlong since_snapshot, jbyteArray since_tag,
       jlong since_millis, jlong until_snapshot, jbyteArray until_tag, jlong until_millis,
       jobjectArray columns) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_point_in_time since{sizeof(since), since_snapshot, texts.One(since_tag),
                                      since_millis};
    const lakevec_point_in_time until{sizeof(until), until_snapshot, texts.One(until_tag),
                                      until_millis};
    const lakevec_names names = texts.Names(columns);
    return call.Rows(lakevec_changes, &since, &until, columns != nullptr ? &names : nullptr);
  });
}

NATIVE(void, copyTo, jlong table, jlong task, jbyteArray location, jobject callbacks,
       jobject warnings, jlong snapshot, jbyteArray tag, jlong as_of_millis, jlong buckets,
       jobjectArray index_names, jobjectArray index_options, jobjectArray table_options) {
  OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_point_in_time at{sizeof(at), snapshot, texts.One(tag), as_of_millis};
    const lakevec_index_options index =
        ToIndexOptions(texts, index_names, index_options, JNI_FALSE);
    const lakevec_copy_options options{sizeof(options),
                                       &at,
                                       buckets,
                                       index.vector,
                                       index.metric,
                                       index.index,
                                       index.index_options,
                                       texts.Options(table_options)};
    call.Run(lakevec_copy_to, PlaceArgument(env, location, 0, callbacks, warnings).get(), &options,
             nullptr);
  });
}

NATIVE(jbyteArray, textInfo, jlong table, jlong task) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Json(lakevec_text_info); });
}

NATIVE(jbyteArray, info, jlong table, jlong task) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) { return call.Json(lakevec_info); });
}

NATIVE(jbyteArray, vectorInfo, jlong table, jlong task, jbyteArray vector) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    return call.Json(lakevec_vector_info, texts.One(vector));
  });
}

NATIVE(jbyteArray, verify, jlong table, jlong task) {
  return OnTable(env, table, task,
                 [&](TableCall call, Texts&) { return call.Json(lakevec_verify); });
}

NATIVE(void, warm, jlong table, jlong task) {
  OnTable(env, table, task, [&](TableCall call, Texts&) { call.Run(lakevec_warm); });
}

NATIVE(jlong, search, jlong table, jlong task, jfloatArray queries, jint dim, jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    return call.Rows(lakevec_search, Queries(env, queries, dim).get(), OptionsAt(search));
  });
}

// `counts` is null, or has an element for each query.
NATIVE(jlong, searchExcluding, jlong table, jlong task, jfloatArray queries, jint dim, jlong search,
       jlong keys, jlongArray counts) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    const std::vector<int64_t> copied = FromLongs(env, counts);
    return call.Rows(lakevec_search_excluding, Queries(env, queries, dim).get(), OptionsAt(search),
                     At<ArrowArrayStream>(keys), counts != nullptr ? copied.data() : nullptr);
  });
}

NATIVE(jbyteArray, explain, jlong table, jlong task, jfloatArray queries, jint dim, jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    return call.Json(lakevec_explain, Queries(env, queries, dim).get(), OptionsAt(search));
  });
}

NATIVE(jlong, join, jlong table, jlong task, jlong left, jbyteArray on, jboolean keep_unmatched,
       jobjectArray match, jbyteArray suffix, jbyteArray exclude, jobjectArray left_columns,
       jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts& texts) {
    const lakevec_names returned = texts.Names(left_columns);
    const lakevec_join_options join{sizeof(join),
                                    texts.One(on),
                                    keep_unmatched,
                                    texts.Options(match),
                                    texts.One(suffix),
                                    texts.One(exclude),
                                    left_columns != nullptr ? &returned : nullptr};
    return call.Rows(lakevec_join, At<ArrowArrayStream>(left), &join, OptionsAt(search));
  });
}

NATIVE(jlong, duplicates, jlong table, jlong task, jdouble max_distance, jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    return call.Rows(lakevec_duplicates, max_distance, OptionsAt(search));
  });
}

NATIVE(jdouble, recall, jlong table, jlong task, jfloatArray queries, jint dim, jlong search) {
  return OnTable(env, table, task, [&](TableCall call, Texts&) {
    return call.Value<double>(lakevec_recall,
                              queries != nullptr ? Queries(env, queries, dim).get() : nullptr,
                              OptionsAt(search));
  });
}

NATIVE(jobjectArray, planSearch, jlong table, jlong search) {
  return Guard(env, [&] {
    return ToPlanParts(env, lakevec::internal::MakePlan(
                                lakevec_plan_search, At<lakevec_table>(table), OptionsAt(search)));
  });
}

NATIVE(jobjectArray, plan, jlong table, jbyteArray vector) {
  return Guard(env, [&] {
    return ToPlanParts(env,
                       lakevec::internal::MakePlan(lakevec_plan_column, At<lakevec_table>(table),
                                                   Texts(env).One(vector), nullptr));
  });
}
