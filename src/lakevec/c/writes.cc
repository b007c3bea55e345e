// The C functions that change a table: its rows, its schema, and the files that it keeps.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"

using namespace lakevec;
using namespace lakevec::c;
using engine::Dataset;

namespace {

// Calls a method that commits, with the request that `make_request` builds inside the guard.
template <typename Method, typename MakeRequest>
int RunCommit(lakevec_table* table, lakevec_task* task, Method method, lakevec_commit* out,
              lakevec_error* error, MakeRequest make_request) {
  return Guard(error, [&] {
    const lakevec_table& own = Need(table, "table");
    const engine::Written written = Invoke(own, task, method, make_request());
    if (out != nullptr) *out = {written.snapshot_id, written.rows};
  });
}

template <typename MakeRequest>
int RunAlter(lakevec_table* table, lakevec_task* task, lakevec_error* error,
             MakeRequest make_request) {
  return Guard(error, [&] { Invoke(Need(table, "table"), task, &Dataset::Alter, make_request()); });
}

}  // namespace

int lakevec_upsert(lakevec_table* table, lakevec_task* task, ArrowArrayStream* rows,
                   lakevec_commit* out, lakevec_error* error) {
  return lakevec_upsert_with(table, task, rows, nullptr, out, error);
}

int lakevec_upsert_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                        ArrowArrayStream* rows, lakevec_commit* out, lakevec_error* error) {
  const lakevec_upsert_options options{sizeof(options), commit_id};
  return lakevec_upsert_with(table, task, rows, &options, out, error);
}

int lakevec_upsert_with(lakevec_table* table, lakevec_task* task, ArrowArrayStream* rows,
                        const lakevec_upsert_options* options, lakevec_commit* out,
                        lakevec_error* error) {
  TakenStream taken(rows);
  return Guard(error, [&] {
    const lakevec_table& own = Need(table, "table");
    const lakevec_upsert_options given = ReadSizedStruct(options, "options");
    const engine::UpsertRequest request{taken.ToData(), UnlessNull(given.commit_id),
                                        given.missing_as_null != 0, ToWhere(&given.replace_where)};
    const engine::Written written = Invoke(own, task, &Dataset::Upsert, request);
    if (out != nullptr) *out = {written.snapshot_id, written.rows};
    if (given.counts != nullptr)
      *given.counts = {written.inserted, written.replaced, written.deleted};
  });
}

int lakevec_update(lakevec_table* table, lakevec_task* task, const char* commit_id,
                   ArrowArrayStream* rows, lakevec_commit* out, lakevec_error* error) {
  TakenStream taken(rows);
  return RunCommit(table, task, &Dataset::Update, out, error,
                   [&] { return engine::UpdateRequest{taken.ToData(), UnlessNull(commit_id)}; });
}

int lakevec_update_where(lakevec_table* table, lakevec_task* task, const char* commit_id,
                         const lakevec_options* set, const lakevec_filter* where,
                         lakevec_commit* out, lakevec_error* error) {
  return RunCommit(table, task, &Dataset::UpdateWhere, out, error,
                   [&] { return ToUpdateWhereRequest(set, where, commit_id); });
}

int lakevec_delete(lakevec_table* table, lakevec_task* task, ArrowArrayStream* keys,
                   lakevec_commit* out, lakevec_error* error) {
  return lakevec_delete_once(table, task, nullptr, keys, out, error);
}

int lakevec_delete_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                        ArrowArrayStream* keys, lakevec_commit* out, lakevec_error* error) {
  TakenStream taken(keys);
  return RunCommit(table, task, &Dataset::Delete, out, error,
                   [&] { return engine::DeleteRequest{taken.ToData(), UnlessNull(commit_id)}; });
}

int lakevec_delete_where(lakevec_table* table, lakevec_task* task, const lakevec_filter* where,
                         lakevec_commit* out, lakevec_error* error) {
  return lakevec_delete_where_once(table, task, nullptr, where, out, error);
}

int lakevec_delete_where_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                              const lakevec_filter* where, lakevec_commit* out,
                              lakevec_error* error) {
  return RunCommit(table, task, &Dataset::Delete, out, error, [&] {
    const std::optional<Where> filter = ToWhere(where);
    Require(filter.has_value(), "the filter has no SQL");
    return engine::DeleteRequest{*filter, UnlessNull(commit_id)};
  });
}

int lakevec_restore(lakevec_table* table, lakevec_task* task, const char* commit_id,
                    const lakevec_point_in_time* at, lakevec_commit* out, lakevec_error* error) {
  return RunCommit(table, task, &Dataset::Restore, out, error, [&] {
    return engine::RestoreRequest{ToPointInTime(&Need(at, "at")), UnlessNull(commit_id)};
  });
}

int lakevec_add_column(lakevec_table* table, lakevec_task* task, const char* name, const char* type,
                       lakevec_error* error) {
  return RunAlter(table, task, error, [&] {
    return engine::alter::AddColumn{NeedText(name, "name"),
                                    DataType::Parse(NeedText(type, "type"))};
  });
}

int lakevec_rename_column(lakevec_table* table, lakevec_task* task, const char* name,
                          const char* new_name, lakevec_error* error) {
  return RunAlter(table, task, error, [&] {
    return engine::alter::RenameColumn{NeedText(name, "name"), NeedText(new_name, "new_name")};
  });
}

int lakevec_drop_column(lakevec_table* table, lakevec_task* task, const char* name,
                        lakevec_error* error) {
  return RunAlter(table, task, error,
                  [&] { return engine::alter::DropColumn{NeedText(name, "name")}; });
}

int lakevec_set_options(lakevec_table* table, lakevec_task* task, const lakevec_options* options,
                        const lakevec_names* reset, lakevec_error* error) {
  return RunAlter(table, task, error, [&] {
    return engine::alter::SetOptions{options != nullptr ? ToProperties(*options) : Properties(),
                                     ToNames(reset).value_or(std::vector<std::string>())};
  });
}

int lakevec_add_index(lakevec_table* table, lakevec_task* task,
                      const lakevec_index_options* options, lakevec_commit* out,
                      lakevec_error* error) {
  return RunCommit(table, task, &Dataset::AddIndex, out, error,
                   [&] { return ToAddIndexRequest(options); });
}

int lakevec_add_text_index(lakevec_table* table, lakevec_task* task, const lakevec_names* columns,
                           const lakevec_text_index_options* options, lakevec_commit* out,
                           lakevec_error* error) {
  return RunCommit(table, task, &Dataset::AddTextIndex, out, error,
                   [&] { return ToTextIndexRequest(columns, options); });
}

int lakevec_drop_index(lakevec_table* table, lakevec_task* task, const char* column,
                       lakevec_commit* out, lakevec_error* error) {
  return RunCommit(table, task, &Dataset::DropIndex, out, error,
                   [&] { return UnlessNull(column).value_or(""); });
}

int lakevec_compact(lakevec_table* table, lakevec_task* task, int32_t full, lakevec_commit* out,
                    lakevec_error* error) {
  return RunCommit(table, task, &Dataset::Compact, out, error,
                   [&] { return engine::CompactRequest{full != 0}; });
}

int lakevec_maintain(lakevec_table* table, lakevec_task* task, lakevec_maintenance* out,
                     lakevec_error* error) {
  return Guard(error, [&] {
    CheckStructSize(out, "out");
    const Maintenance done = Invoke(Need(table, "table"), task, &Dataset::Maintain);
    const UpkeepResult& upkeep = done.upkeep;
    WriteSizedStruct(
        {0, done.snapshot_id, done.recovered_commits, done.published_files, done.built_payloads,
         upkeep.created_tags, upkeep.expired_tags, upkeep.expired_partitions,
         upkeep.expired_consumers, upkeep.expired_snapshots},
        out);
  });
}

int lakevec_expire(lakevec_table* table, lakevec_task* task, const lakevec_expire_options* options,
                   lakevec_expiry* out, lakevec_error* error) {
  return Guard(error, [&] {
    CheckStructSize(out, "out");
    const ExpireResult removed =
        Invoke(Need(table, "table"), task, &Dataset::Expire, ToExpireRequest(options));
    WriteSizedStruct({0, removed.snapshots, removed.files, removed.orphans, removed.bytes}, out);
  });
}

int lakevec_create_tag(lakevec_table* table, lakevec_task* task, const char* name, int64_t snapshot,
                       int64_t* out, lakevec_error* error) {
  return Guard(error, [&] {
    const engine::TagRequest request{NeedText(name, "name"), UnlessZero(snapshot)};
    const int64_t tagged = Invoke(Need(table, "table"), task, &Dataset::CreateTag, request);
    if (out != nullptr) *out = tagged;
  });
}

int lakevec_delete_tag(lakevec_table* table, lakevec_task* task, const char* name,
                       lakevec_error* error) {
  return Guard(error, [&] {
    Invoke(Need(table, "table"), task, &Dataset::DeleteTag, NeedText(name, "name"));
  });
}

int lakevec_claim(lakevec_table* table, lakevec_task* task, lakevec_commit* out,
                  lakevec_error* error) {
  return Guard(error, [&] {
    const engine::Written written = Invoke(Need(table, "table"), task, &Dataset::Claim);
    if (out != nullptr) *out = {written.snapshot_id, written.rows};
  });
}

int lakevec_release(lakevec_table* table, lakevec_task* task, int32_t keep_index,
                    lakevec_commit* out, lakevec_error* error) {
  return RunCommit(table, task, &Dataset::Release, out, error,
                   [&] { return engine::ReleaseRequest{keep_index != 0}; });
}
