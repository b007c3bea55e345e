// lakevec for C++17 and later: the C interface, with owning handles and exceptions. lakevec.h says
// what each call does. Copies of a handle share it.
#pragma once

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

// One of the C structs, ready to be filled in.
template <typename Struct>
struct Sized : Struct {
  Sized() : Struct() { this->struct_size = sizeof(Struct); }
};
using CreateOptions = Sized<lakevec_create_options>;
using FileSystem = Sized<lakevec_file_system>;
using PointInTime = Sized<lakevec_point_in_time>;
using SearchOptions = Sized<lakevec_search_options>;
using Vectors = lakevec_vectors;

namespace internal {

// Calls function(arguments..., error).
template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  lakevec_error error;
  if (function(arguments..., &error) != LAKEVEC_OK) throw Error(error.code, error.message);
}

template <typename T, typename Function, typename... Arguments>
std::shared_ptr<T> Own(void (*free)(T*), Function function, Arguments... arguments) {
  T* out = nullptr;
  Call(function, arguments..., &out);
  return {out, free};
}

inline std::vector<std::string> Copy(const std::shared_ptr<lakevec_buffers>& buffers) {
  std::vector<std::string> copies;
  for (size_t i = 0; i < buffers->count; ++i) {
    copies.emplace_back(static_cast<const char*>(buffers->items[i].data), buffers->items[i].size);
  }
  return copies;
}

template <typename Function, typename... Arguments>
std::vector<std::string> Strings(Function function, Arguments... arguments) {
  return Copy(Own(lakevec_buffers_free, function, arguments...));
}

inline std::vector<lakevec_bytes> Views(const std::vector<std::string>& strings) {
  std::vector<lakevec_bytes> views;
  for (const std::string& bytes : strings) views.push_back({bytes.data(), bytes.size()});
  return views;
}

// Owns one of Arrow's C structs.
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
  // False at the end.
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

class Runtime {
 public:
  Runtime() = default;  // The process-wide one.
  Runtime(size_t threads, uint64_t memory_limit)
      : handle_(internal::Own(lakevec_runtime_free, lakevec_runtime_new, threads, memory_limit)) {}

  uint64_t cached_bytes() const { return lakevec_runtime_cached_bytes(get()); }
  lakevec_runtime* get() const { return handle_.get(); }

 private:
  std::shared_ptr<lakevec_runtime> handle_;
};

class Task {
 public:
  Task() = default;  // None.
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

  lakevec_place view() const {
    return {sizeof(lakevec_place), location.c_str(),    runtime.get(), files,
            storage_options,       max_staleness_millis};
  }
};

struct Plan {
  int64_t snapshot_id = 0;
  std::string schema;
  std::vector<std::string> splits;
};

namespace internal {

inline Plan PlanSplits(lakevec_table* table, const lakevec_filter& where) {
  lakevec_buffers* splits = nullptr;
  lakevec_buffers* json = nullptr;
  int64_t snapshot_id = 0;
  Call(lakevec_plan, table, &where, &splits, &json, &snapshot_id);
  std::unique_ptr<lakevec_buffers, void (*)(lakevec_buffers*)> held(json, lakevec_buffers_free);
  auto copies = Copy({splits, lakevec_buffers_free});
  return {snapshot_id, Copy(std::move(held))[0], std::move(copies)};
}

}  // namespace internal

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

  lakevec_commit Upsert(Stream rows, const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_upsert_once, task, commit_id, rows.get());
  }
  lakevec_commit Delete(Stream keys, const Task& task = {}, const char* commit_id = nullptr) const {
    return Write(lakevec_delete_once, task, commit_id, keys.get());
  }
  lakevec_commit DeleteWhere(const lakevec_filter& where, const Task& task = {},
                             const char* commit_id = nullptr) const {
    return Write(lakevec_delete_where_once, task, commit_id, &where);
  }
  void Warm(const Task& task = {}) const { internal::Call(lakevec_warm, get(), task.get()); }

  Stream Scan(const lakevec_names* columns = nullptr, const lakevec_filter& where = {},
              const Task& task = {}) const {
    Stream rows;
    internal::Call(lakevec_scan, get(), task.get(), columns, &where, rows.get());
    return rows;
  }
  Stream Search(Vectors queries, const SearchOptions& search = {}, const Task& task = {}) const {
    Stream hits;
    internal::Call(lakevec_search, get(), task.get(), &queries, &search, hits.get());
    return hits;
  }
  Plan PlanSplits(const lakevec_filter& where = {}) const {
    return internal::PlanSplits(get(), where);
  }

  lakevec_table* get() const { return handle_.get(); }

 private:
  explicit Table(std::shared_ptr<lakevec_table> handle) : handle_(std::move(handle)) {}

  template <typename Function, typename Argument>
  lakevec_commit Write(Function function, const Task& task, const char* commit_id,
                       Argument argument) const {
    lakevec_commit commit{};
    internal::Call(function, get(), task.get(), commit_id, argument, &commit);
    return commit;
  }

  std::shared_ptr<lakevec_table> handle_;
};

class Splits {
 public:
  explicit Splits(std::shared_ptr<lakevec_splits> handle) : handle_(std::move(handle)) {}

  Stream Search(Vectors queries, const SearchOptions& search = {}, const Task& task = {}) const {
    Stream hits;
    internal::Call(lakevec_search_splits, get(), task.get(), &queries, &search, hits.get());
    return hits;
  }
  int64_t Shortlist(const SearchOptions& search) const {
    int64_t shortlist = 0;
    internal::Call(lakevec_shortlist, get(), &search, &shortlist);
    return shortlist;
  }
  std::string FindCandidates(Vectors queries, const SearchOptions& search,
                             const Task& task = {}) const {
    return internal::Strings(lakevec_find_candidates, get(), task.get(), &queries, &search)[0];
  }
  Stream Fetch(Vectors queries, const SearchOptions& search, const std::string& candidates,
               const Task& task = {}) const {
    const lakevec_bytes view{candidates.data(), candidates.size()};
    Stream hits;
    internal::Call(lakevec_fetch, get(), task.get(), &queries, &search, &view, hits.get());
    return hits;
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

  Splits Open(const std::vector<std::string>& splits) const {
    const std::vector<lakevec_bytes> views = internal::Views(splits);
    return Splits(
        internal::Own(lakevec_splits_free, lakevec_splits_open, get(), views.data(), views.size()));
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
