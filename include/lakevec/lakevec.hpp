// lakevec for C++17 and later. These classes wrap the C interface: they own its handles, and throw
// lakevec::Error instead of returning codes. lakevec.h says what each call does. Copies of a Table,
// Task, Runtime, Pages, Worker or Splits share one handle.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "lakevec/lakevec.h"

namespace lakevec {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(int code, const char* message) : std::runtime_error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// One of the C structs, zeroed and with its struct_size set.
template <typename Struct>
struct Sized : Struct {
  Sized() : Struct() { this->struct_size = sizeof(Struct); }
};
using CopyOptions = Sized<lakevec_copy_options>;
using CreateOptions = Sized<lakevec_create_options>;
using ExpireOptions = Sized<lakevec_expire_options>;
using FileSystem = Sized<lakevec_file_system>;
using IndexOptions = Sized<lakevec_index_options>;
using JoinOptions = Sized<lakevec_join_options>;
using Keywords = Sized<lakevec_keywords>;
using PointInTime = Sized<lakevec_point_in_time>;
using Route = Sized<lakevec_route>;
using Routes = Sized<lakevec_routes>;
using SearchOptions = Sized<lakevec_search_options>;
using TextIndexOptions = Sized<lakevec_text_index_options>;
using UpsertOptions = Sized<lakevec_upsert_options>;
using Vectors = lakevec_vectors;

// Called as lakevec_warning_handler describes. An exception from it is ignored, since the call that
// warns has already succeeded.
using WarningHandler = std::function<void(const std::string& message)>;

namespace internal {

// Calls function(arguments..., error), and throws if it fails.
template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  lakevec_error error;
  if (function(arguments..., &error) != LAKEVEC_OK) throw Error(error.code, error.message);
}

// Calls function(arguments..., out, error), and returns what it wrote to `out`.
template <typename T, typename Function, typename... Arguments>
T Output(Function function, Arguments... arguments) {
  T out{};
  Call(function, arguments..., &out);
  return out;
}

// Like Output, for a handle that `free` frees.
template <typename T, typename Function, typename... Arguments>
std::shared_ptr<T> Own(void (*free)(T*), Function function, Arguments... arguments) {
  return {Output<T*>(function, arguments...), free};
}

inline std::vector<std::string> Copy(const std::shared_ptr<lakevec_buffers>& buffers) {
  std::vector<std::string> copies;
  for (size_t i = 0; i < buffers->count; ++i) {
    copies.emplace_back(static_cast<const char*>(buffers->items[i].data), buffers->items[i].size);
  }
  return copies;
}

// Like Output, for lakevec_buffers.
template <typename Function, typename... Arguments>
std::vector<std::string> Strings(Function function, Arguments... arguments) {
  return Copy(Own(lakevec_buffers_free, function, arguments...));
}

inline std::vector<lakevec_bytes> Views(const std::vector<std::string>& strings) {
  std::vector<lakevec_bytes> views;
  for (const std::string& bytes : strings) views.push_back({bytes.data(), bytes.size()});
  return views;
}

// The result owns a copy of `handler` until its `release` is called.
inline lakevec_warning_handler ToCallbacks(const WarningHandler& handler) {
  if (!handler) return {};
  return {[](void* state, const char* message) {
            try {
              (*static_cast<WarningHandler*>(state))(message);
            } catch (...) {  // Nothing may unwind through the C interface.
            }
          },
          new WarningHandler(handler),
          [](void* state) { delete static_cast<WarningHandler*>(state); }};
}

// Owns one of Arrow's C structs, and calls its `release` when it is destroyed.
template <typename Struct>
class Released {
 public:
  Released() = default;
  Released(Released&& other) noexcept : value_(std::exchange(other.value_, {})) {}
  Released& operator=(Released other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Released() {
    if (*this) value_.release(&value_);
  }

  explicit operator bool() const { return value_.release != nullptr; }
  // For a producer to fill, or a consumer such as arrow::ImportRecordBatchReader to take.
  Struct* get() { return &value_; }
  const Struct* operator->() const { return &value_; }

 private:
  Struct value_{};
};

}  // namespace internal

using Batch = internal::Released<ArrowArray>;
using Columns = internal::Released<ArrowSchema>;

class Stream : public internal::Released<ArrowArrayStream> {
 public:
  Columns Schema() { return Get<Columns>(get()->get_schema); }
  // The batch converts to false at the end of the stream.
  Batch Next() { return Get<Batch>(get()->get_next); }

 private:
  template <typename Result, typename Callback>
  Result Get(Callback callback) {
    Result result;
    if (const int status = callback(get(), result.get())) {
      const char* message = get()->get_last_error(get());
      throw Error(lakevec_code_of_errno(status), message != nullptr ? message : "a stream failed");
    }
    return result;
  }
};

namespace internal {

// Like Output, for a stream.
template <typename Function, typename... Arguments>
Stream Rows(Function function, Arguments... arguments) {
  Stream rows;
  Call(function, arguments..., rows.get());
  return rows;
}

}  // namespace internal

class Runtime {
 public:
  Runtime() = default;  // Stands for the process-wide runtime.
  Runtime(size_t threads, uint64_t memory_limit)
      : handle_(internal::Own(lakevec_runtime_free, lakevec_runtime_new, threads, memory_limit)) {}

  uint64_t cached_bytes() const { return lakevec_runtime_cached_bytes(get()); }
  // As JSON.
  std::string Counters() const { return internal::Strings(lakevec_counters, get())[0]; }
  lakevec_runtime* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_runtime> handle_;
};

class Task {
 public:
  Task() = default;  // Stands for no task.
  explicit Task(size_t threads)
      : handle_(internal::Own(lakevec_task_free, lakevec_task_new, threads)) {}

  void Cancel() const { lakevec_task_cancel(get()); }
  lakevec_work work() const {
    Sized<lakevec_work> work;
    lakevec_task_work(get(), &work);
    return work;
  }
  lakevec_task* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_task> handle_;
};

struct Place {
  std::string location;
  Runtime runtime = {};
  const lakevec_file_system* files = nullptr;
  lakevec_options storage_options = {};
  int64_t max_staleness_millis = 0;
  WarningHandler on_warning = nullptr;  // If it is empty, warnings go to standard error.
  std::string index_dir = {};           // The side index's folder, if it is not in the table's.

  // Pass the result to exactly one C call, which takes over its copy of `on_warning`.
  lakevec_place view() const {
    return {sizeof(lakevec_place),
            location.c_str(),
            runtime.get(),
            files,
            storage_options,
            max_staleness_millis,
            internal::ToCallbacks(on_warning),
            index_dir.c_str()};
  }
};

struct VectorField {
  std::string name;
  size_t dim = 0;
  std::string metric;
};

struct Plan {
  int64_t snapshot_id = 0;
  std::string schema;
  std::vector<std::string> splits;
};

namespace internal {

// Returns the plan that function(arguments..., splits, schema, snapshot_id, error) makes.
template <typename Function, typename... Arguments>
Plan MakePlan(Function function, Arguments... arguments) {
  lakevec_buffers* splits = nullptr;
  lakevec_buffers* json = nullptr;
  int64_t snapshot_id = 0;
  Call(function, arguments..., &splits, &json, &snapshot_id);
  std::unique_ptr<lakevec_buffers, void (*)(lakevec_buffers*)> held(json, lakevec_buffers_free);
  auto copies = Copy({splits, lakevec_buffers_free});
  return {snapshot_id, Copy(std::move(held))[0], std::move(copies)};
}

}  // namespace internal

class Pages {
 public:
  explicit Pages(std::shared_ptr<lakevec_pages> handle) : handle_(std::move(handle)) {}

  // The stream converts to false after the last page.
  Stream Next(const Task& task = {}) const {
    return internal::Rows(lakevec_pages_next, get(), task.get());
  }

  lakevec_pages* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_pages> handle_;
};

class Table {
 public:
  static Table Create(const Place& place, Stream rows, const CreateOptions& options = {},
                      const Task& task = {}) {
    const lakevec_place view = place.view();
    return Table(
        internal::Own(lakevec_table_free, lakevec_create, &view, task.get(), rows.get(), &options));
  }
  static Table Open(const Place& place, const PointInTime& at = {}) {
    const lakevec_place view = place.view();
    return Table(internal::Own(lakevec_table_free, lakevec_open, &view, &at));
  }

  std::string schema() const { return internal::Strings(lakevec_schema, get())[0]; }

  // Changing rows.

  lakevec_commit Upsert(Stream rows, const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_upsert_once, task, commit_id, rows.get());
  }
  // It has a name of its own so that Upsert(rows, {}) is not ambiguous.
  lakevec_commit UpsertWith(Stream rows, const UpsertOptions& options,
                            const Task& task = {}) const {
    return Write(lakevec_upsert_with, task, rows.get(), &options);
  }
  lakevec_commit Update(Stream rows, const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_update, task, commit_id, rows.get());
  }
  lakevec_commit UpdateWhere(const lakevec_options& set, const lakevec_filter& where,
                             const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_update_where, task, commit_id, &set, &where);
  }
  lakevec_commit Delete(Stream keys, const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_delete_once, task, commit_id, keys.get());
  }
  lakevec_commit DeleteWhere(const lakevec_filter& where, const Task& task = {},
                             const char* commit_id = nullptr) const {
    return Write(lakevec_delete_where_once, task, commit_id, &where);
  }
  lakevec_commit Restore(const PointInTime& at, const Task& task = {},
                         const char* commit_id = nullptr) const {
    return Write(lakevec_restore, task, commit_id, &at);
  }

  // Changing the schema.

  void AddColumn(const std::string& name, const std::string& type, const Task& task = {}) const {
    internal::Call(lakevec_add_column, get(), task.get(), name.c_str(), type.c_str());
  }
  void RenameColumn(const std::string& name, const std::string& new_name,
                    const Task& task = {}) const {
    internal::Call(lakevec_rename_column, get(), task.get(), name.c_str(), new_name.c_str());
  }
  void DropColumn(const std::string& name, const Task& task = {}) const {
    internal::Call(lakevec_drop_column, get(), task.get(), name.c_str());
  }
  void SetOptions(const lakevec_options& options, const lakevec_names& reset = {},
                  const Task& task = {}) const {
    internal::Call(lakevec_set_options, get(), task.get(), &options, &reset);
  }
  lakevec_commit AddIndex(const IndexOptions& options = {}, const Task& task = {}) const {
    return Write(lakevec_add_index, task, &options);
  }
  lakevec_commit AddTextIndex(const lakevec_names& columns, const TextIndexOptions& options = {},
                              const Task& task = {}) const {
    return Write(lakevec_add_text_index, task, &columns, &options);
  }
  lakevec_commit DropIndex(const char* column = nullptr, const Task& task = {}) const {
    return Write(lakevec_drop_index, task, column);
  }

  // Upkeep.

  lakevec_commit Compact(bool full = false, const Task& task = {}) const {
    return Write(lakevec_compact, task, full);
  }
  lakevec_maintenance Maintain(const Task& task = {}) const {
    return internal::Output<Sized<lakevec_maintenance>>(lakevec_maintain, get(), task.get());
  }
  lakevec_expiry Expire(const ExpireOptions& options = {}, const Task& task = {}) const {
    return internal::Output<Sized<lakevec_expiry>>(lakevec_expire, get(), task.get(), &options);
  }
  int64_t CreateTag(const std::string& name, int64_t snapshot = 0, const Task& task = {}) const {
    return internal::Output<int64_t>(lakevec_create_tag, get(), task.get(), name.c_str(), snapshot);
  }
  void DeleteTag(const std::string& name, const Task& task = {}) const {
    internal::Call(lakevec_delete_tag, get(), task.get(), name.c_str());
  }
  lakevec_commit Claim(const Task& task = {}) const { return Write(lakevec_claim, task); }
  lakevec_commit Release(bool keep_index = false, const Task& task = {}) const {
    return Write(lakevec_release, task, keep_index);
  }

  // Reading. Info, TextInfo and Verify return JSON.

  int64_t Count(const Task& task = {}) const {
    return internal::Output<int64_t>(lakevec_count, get(), task.get());
  }
  int64_t CountWhere(const lakevec_filter& where, const Task& task = {}) const {
    return internal::Output<int64_t>(lakevec_count_where, get(), task.get(), &where);
  }
  Stream Scan(const lakevec_names* columns = nullptr, const lakevec_filter& where = {},
              const Task& task = {}) const {
    return internal::Rows(lakevec_scan, get(), task.get(), columns, &where);
  }
  Stream Get(Stream keys, const lakevec_names* columns = nullptr, const Task& task = {}) const {
    return internal::Rows(lakevec_get, get(), task.get(), keys.get(), columns);
  }
  std::string Info(const Task& task = {}) const {
    return internal::Strings(lakevec_info, get(), task.get())[0];
  }
  std::string TextInfo(const Task& task = {}) const {
    return internal::Strings(lakevec_text_info, get(), task.get())[0];
  }
  std::string Verify(const Task& task = {}) const {
    return internal::Strings(lakevec_verify, get(), task.get())[0];
  }
  void Warm(const Task& task = {}) const { internal::Call(lakevec_warm, get(), task.get()); }

  // History and copies.

  Stream History(const Task& task = {}) const {
    return internal::Rows(lakevec_history, get(), task.get());
  }
  Stream Snapshots(const Task& task = {}) const {
    return internal::Rows(lakevec_snapshots, get(), task.get());
  }
  Stream Tags(const Task& task = {}) const {
    return internal::Rows(lakevec_tags, get(), task.get());
  }
  Stream Changes(const PointInTime& since, const PointInTime& until = {},
                 const lakevec_names* columns = nullptr, const Task& task = {}) const {
    return internal::Rows(lakevec_changes, get(), task.get(), &since, &until, columns);
  }
  Table CopyTo(const Place& destination, const CopyOptions& options = {},
               const Task& task = {}) const {
    const lakevec_place view = destination.view();
    return Table(
        internal::Own(lakevec_table_free, lakevec_copy_to, get(), task.get(), &view, &options));
  }

  // Searching. Explain and ExplainRoutes return JSON.

  Stream Search(Vectors queries, const SearchOptions& search = {}, const Task& task = {}) const {
    return internal::Rows(lakevec_search, get(), task.get(), &queries, &search);
  }
  Stream SearchExcluding(Vectors queries, Stream keys, const int64_t* counts,
                         const SearchOptions& search = {}, const Task& task = {}) const {
    return internal::Rows(lakevec_search_excluding, get(), task.get(), &queries, &search,
                          keys.get(), counts);
  }
  std::string Explain(Vectors queries, const SearchOptions& search = {},
                      const Task& task = {}) const {
    return internal::Strings(lakevec_explain, get(), task.get(), &queries, &search)[0];
  }
  Stream SearchKeywords(const Keywords& keywords, const SearchOptions& search = {},
                        const Task& task = {}) const {
    return internal::Rows(lakevec_search_keywords, get(), task.get(), &keywords, &search);
  }
  Stream SearchRoutes(const Routes& routes, const SearchOptions& search = {},
                      const Task& task = {}) const {
    return internal::Rows(lakevec_search_routes, get(), task.get(), &routes, &search);
  }
  std::string ExplainRoutes(const Routes& routes, const SearchOptions& search = {},
                            const Task& task = {}) const {
    return internal::Strings(lakevec_explain_routes, get(), task.get(), &routes, &search)[0];
  }
  Pages OpenPages(const Routes& routes, const SearchOptions& search = {},
                  const Task& task = {}) const {
    return Pages(
        internal::Own(lakevec_pages_free, lakevec_pages_open, get(), task.get(), &routes, &search));
  }
  Stream Join(Stream left, const JoinOptions& join = {}, const SearchOptions& search = {},
              const Task& task = {}) const {
    return internal::Rows(lakevec_join, get(), task.get(), left.get(), &join, &search);
  }
  Stream Duplicates(double max_distance, const SearchOptions& search = {},
                    const Task& task = {}) const {
    return internal::Rows(lakevec_duplicates, get(), task.get(), max_distance, &search);
  }
  double Recall(const Vectors* queries = nullptr, const SearchOptions& search = {},
                const Task& task = {}) const {
    return internal::Output<double>(lakevec_recall, get(), task.get(), queries, &search);
  }
  Plan PlanSplits(const lakevec_filter& where = {}, const char* vector = nullptr) const {
    return internal::MakePlan(lakevec_plan_column, get(), vector, &where);
  }
  Plan PlanSearch(const SearchOptions& search = {}) const {
    return internal::MakePlan(lakevec_plan_search, get(), &search);
  }
  std::string VectorInfo(const char* vector = nullptr, const Task& task = {}) const {
    return internal::Strings(lakevec_vector_info, get(), task.get(), vector)[0];
  }

  // Between these two, Worker::BuildSegment is called once for each split.
  Plan PlanIndex(const IndexOptions& options = {}, int64_t segment_rows = 0) const {
    return internal::MakePlan(lakevec_plan_index, get(), &options, segment_rows);
  }
  void CommitIndex(const std::vector<std::string>& segments, const IndexOptions& options = {},
                   const Task& task = {}) const {
    internal::Call(lakevec_commit_index, get(), task.get(), &options,
                   internal::Views(segments).data(), segments.size());
  }

  lakevec_table* get() const { return handle_.get(); }

 private:
  explicit Table(std::shared_ptr<lakevec_table> handle) : handle_(std::move(handle)) {}

  template <typename Function, typename... Arguments>
  lakevec_commit Write(Function function, const Task& task, Arguments... arguments) const {
    return internal::Output<lakevec_commit>(function, get(), task.get(), arguments...);
  }

  std::shared_ptr<lakevec_table> handle_;
};

class Splits {
 public:
  explicit Splits(std::shared_ptr<lakevec_splits> handle) : handle_(std::move(handle)) {}

  Stream Search(Vectors queries, const SearchOptions& search = {}, const Task& task = {}) const {
    return internal::Rows(lakevec_search_splits, get(), task.get(), &queries, &search);
  }
  int64_t Shortlist(const SearchOptions& search) const {
    return internal::Output<int64_t>(lakevec_shortlist, get(), &search);
  }
  std::string FindCandidates(Vectors queries, const SearchOptions& search,
                             const Task& task = {}) const {
    return internal::Strings(lakevec_find_candidates, get(), task.get(), &queries, &search)[0];
  }
  Stream Fetch(Vectors queries, const SearchOptions& search, const std::string& candidates,
               const Task& task = {}) const {
    const lakevec_bytes view{candidates.data(), candidates.size()};
    return internal::Rows(lakevec_fetch, get(), task.get(), &queries, &search, &view);
  }
  std::vector<std::string> Locate(Vectors query, const SearchOptions& search,
                                  const std::string& candidates, const Task& task = {}) const {
    const lakevec_bytes view{candidates.data(), candidates.size()};
    return internal::Strings(lakevec_locate, get(), task.get(), &query, &search, &view);
  }

  lakevec_splits* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_splits> handle_;
};

class Worker {
 public:
  Worker(const Place& place, const std::string& schema_json) {
    const lakevec_place view = place.view();
    handle_ = internal::Own(lakevec_worker_free, lakevec_worker_new, &view, schema_json.c_str());
  }

  VectorField vector_field() const {
    const auto field =
        internal::Output<Sized<lakevec_vector_field>>(lakevec_worker_vector_field, get());
    return {field.name, field.dim, field.metric};
  }

  Splits Open(const std::vector<std::string>& splits) const {
    const std::vector<lakevec_bytes> views = internal::Views(splits);
    return Splits(
        internal::Own(lakevec_splits_free, lakevec_splits_open, get(), views.data(), views.size()));
  }

  std::string BuildSegment(const std::string& split, const Task& task = {}) const {
    const lakevec_bytes view{split.data(), split.size()};
    return internal::Strings(lakevec_build_segment, get(), task.get(), &view)[0];
  }

  lakevec_worker* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_worker> handle_;
};

inline std::string Merge(const std::vector<std::string>& candidates) {
  const std::vector<lakevec_bytes> views = internal::Views(candidates);
  return internal::Strings(lakevec_merge, views.data(), views.size())[0];
}

}  // namespace v1
}  // namespace lakevec
