/* lakevec's C interface. It reads, writes and searches Apache Paimon vector tables, and can divide
 * one search among processes. Rows cross as Arrow C streams, and reports as JSON. A function does
 * what the Python method of the same name does.
 *
 * Errors. A function that can fail returns LAKEVEC_OK or a code, and fills `error` unless that is
 * NULL. Its outputs are then untouched. No exception escapes.
 *
 * Warnings. A call that succeeds may still have something to tell the user. It passes that to the
 * lakevec_warning_handler of the place that its handle was made with.
 *
 * Ownership. Arguments are borrowed for the call, except that input streams are always consumed,
 * even by a call that fails. The caller frees what comes out: a handle with its function, which
 * accepts NULL, and a stream with its `release`. Handles, streams and arrays keep alive what they
 * need, so they may be freed in any order.
 *
 * Threads. Any number of threads may use a handle at once, but none while it is being freed. A
 * stream is for one thread at a time.
 *
 * Versions. Functions and struct members are only ever added. Zero a struct that starts with
 * `struct_size`, and set that member to its sizeof, even if the library is to fill the struct. Zero
 * is every member's default.
 *
 * Text is UTF-8 and ends with NUL, unless it comes with a size.
 */
#ifndef LAKEVEC_LAKEVEC_H_
#define LAKEVEC_LAKEVEC_H_

#include <stddef.h>
#include <stdint.h>

#include "lakevec/arrow_abi.h"

#define LAKEVEC_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions and errors ---- */

/* Rises when something is added. A program needs a library whose number is at least its own. */
#define LAKEVEC_ABI_VERSION 6
LAKEVEC_API int32_t lakevec_abi_version(void);
LAKEVEC_API const char* lakevec_version(void);

enum {
  LAKEVEC_OK = 0,
  LAKEVEC_INVALID_ARGUMENT = 1,
  LAKEVEC_NOT_FOUND = 2,
  LAKEVEC_ALREADY_EXISTS = 3,
  LAKEVEC_UNSUPPORTED = 4, /* Valid Paimon that lakevec does not implement, or a later version. */
  LAKEVEC_CORRUPT = 5,
  LAKEVEC_IO = 6,
  LAKEVEC_CONFLICT = 7,        /* Other writers kept winning. Nothing was committed. */
  LAKEVEC_OUTCOME_UNKNOWN = 8, /* The write may have landed. */
  LAKEVEC_CANCELLED = 9,
  LAKEVEC_OUT_OF_MEMORY = 10,
  LAKEVEC_INTERNAL = 11
};

typedef struct lakevec_error {
  int32_t code;
  char message[1020]; /* A longer one is cut short. */
} lakevec_error;

/* An Arrow stream reports a failure as an errno value. For a stream that this library made, this
 * turns the value back into one of the codes above. */
LAKEVEC_API int32_t lakevec_code_of_errno(int status);

/* ---- Plain values ---- */

typedef struct lakevec_bytes {
  const void* data;
  size_t size;
} lakevec_bytes;

/* Byte strings that the library made. Each is followed by a NUL that its size does not count. */
typedef struct lakevec_buffers {
  const lakevec_bytes* items;
  size_t count;
} lakevec_buffers;
LAKEVEC_API void lakevec_buffers_free(lakevec_buffers* buffers);

typedef struct lakevec_names {
  const char* const* items;
  size_t count;
} lakevec_names;

typedef struct lakevec_option {
  const char* key;
  const char* value;
} lakevec_option;

typedef struct lakevec_options {
  const lakevec_option* items;
  size_t count;
} lakevec_options;

enum {
  LAKEVEC_VALUE_NULL = 0,
  LAKEVEC_VALUE_BOOLEAN = 1, /* "true" or "false". */
  LAKEVEC_VALUE_NUMBER = 2,  /* In decimal digits, so that no precision is lost. */
  LAKEVEC_VALUE_TEXT = 3,    /* Also dates and times, in ISO form. */
  LAKEVEC_VALUE_BYTES = 4,
  LAKEVEC_VALUE_LIST = 5 /* `data` points to `size` values that are not lists. */
};

typedef struct lakevec_value {
  int32_t kind;
  const void* data;
  size_t size;
} lakevec_value;

/* An SQL condition, or none if `sql` is NULL. Each ? takes a value, which is never read as SQL. */
typedef struct lakevec_filter {
  const char* sql;
  const lakevec_value* values;
  size_t value_count;
} lakevec_filter;

/* `count` vectors of `dim` floats, end to end. */
typedef struct lakevec_vectors {
  const float* values;
  size_t count;
  size_t dim;
} lakevec_vectors;

/* ---- Resources ---- */

/* A thread pool, and one memory limit in bytes for both running calls and cached data. Zero
 * `threads` means every CPU, and a zero `memory_limit` half of the machine's memory. Where a
 * runtime is NULL, a process-wide one with those defaults is used. */
typedef struct lakevec_runtime lakevec_runtime;
LAKEVEC_API int lakevec_runtime_new(size_t threads, uint64_t memory_limit, lakevec_runtime** out,
                                    lakevec_error* error);
LAKEVEC_API uint64_t lakevec_runtime_cached_bytes(const lakevec_runtime* runtime);
LAKEVEC_API void lakevec_runtime_free(lakevec_runtime* runtime);

/* One buffer: a JSON object of numbers, for monitoring. They count what all tables of the process
 * have done, apart from "cached_bytes" and "memory_limit", which are those of `runtime`. */
LAKEVEC_API int lakevec_counters(const lakevec_runtime* runtime, lakevec_buffers** out,
                                 lakevec_error* error);

/* Keeps up to `size` bytes of S3's files in `folder`, for the whole process. NULL turns it off. */
LAKEVEC_API int lakevec_set_disk_cache(const char* folder, uint64_t size, lakevec_error* error);

/* A task groups any number of calls, so that they can be cancelled together and the work of their
 * searches counted. With `threads` above zero, its calls use a pool of that size, which counts the
 * calling thread, instead of the runtime's. Every `task` argument may be NULL. */
typedef struct lakevec_task lakevec_task;
LAKEVEC_API int lakevec_task_new(size_t threads, lakevec_task** out, lakevec_error* error);
/* The task's calls and streams, running or later, fail with LAKEVEC_CANCELLED, though a write that
 * is already committing gets half a second to finish. Safe in a signal handler. */
LAKEVEC_API void lakevec_task_cancel(lakevec_task* task);
LAKEVEC_API void lakevec_task_free(lakevec_task* task);

/* What a task's searches have done so far. */
typedef struct lakevec_work {
  size_t struct_size;
  uint64_t rows_scanned; /* Summed over the queries. */
  uint64_t bytes_read;
  uint64_t cache_hits;
  uint64_t cache_misses;
} lakevec_work;
LAKEVEC_API void lakevec_task_work(const lakevec_task* task, lakevec_work* out);

typedef struct lakevec_file_status {
  uint64_t size;
  int64_t modified_nanos; /* Since 1970. It must differ if a name comes to hold another file. */
  int32_t is_folder;
} lakevec_file_status;

/* Callbacks through which the host program does all of a table's I/O. A path is the table's
 * location, or a location from its metadata or splits, followed by any number of "/name". Callbacks
 * may run on any thread and concurrently, and must not throw. They return LAKEVEC_OK, or else a
 * code after writing a message to `error`. */
typedef struct lakevec_file_system {
  size_t struct_size;
  void* host;
  /* Called once, when the callbacks are no longer needed, even if the call that got them fails. */
  void (*release)(void* host);

  /* LAKEVEC_NOT_FOUND if nothing is there. */
  int (*stat)(void* host, const char* path, lakevec_file_status* out, lakevec_error* error);
  /* Calls add(names, name) for each entry, which has no '/'. An absent folder has none. */
  int (*list)(void* host, const char* folder, void (*add)(void* names, const char* name),
              void* names, lakevec_error* error);
  /* Reads exactly `size` bytes. */
  int (*read)(void* host, const char* path, uint64_t offset, size_t size, void* out,
              lakevec_error* error);

  /* Only writing needs the rest. `create` and `put` make any missing parent folders. */
  int (*create)(void* host, const char* path, void** file, lakevec_error* error);
  int (*append)(void* host, void* file, const void* data, size_t size, lakevec_error* error);
  /* Frees `file`. If `keep` is set, the file and its name must then be durable. If not, the file
   * must be removed. */
  int (*close)(void* host, void* file, int32_t keep, lakevec_error* error);
  /* Makes a whole file appear at once and durably. Without `replace` it must return
   * LAKEVEC_ALREADY_EXISTS if the name is taken, even in a race: that is what makes commits atomic.
   */
  int (*put)(void* host, const char* path, const void* data, size_t size, int32_t replace,
             lakevec_error* error);
  /* Removes a file or an empty folder. It is no error if there is none. */
  int (*remove)(void* host, const char* path, lakevec_error* error);

  /* Set it if each call is a round trip over a network. Files are then read as they are from S3:
   * nearby ranges are merged, and up to 96 calls run at once, on threads beyond the task's. */
  int64_t is_remote;
} lakevec_file_system;

/* Receives the warnings of a handle, and of the splits and streams that come from it. */
typedef struct lakevec_warning_handler {
  /* Runs on the thread that made the call or pulled from the stream, before that returns, so
   * threads that share a handle may run it concurrently. It must not throw. `message` has no
   * control characters, and is valid until `warn` returns. If `warn` is NULL, warnings go to
   * standard error as "lakevec: warning: ...". */
  void (*warn)(void* state, const char* message);
  void* state;
  /* May be NULL. Called once, on any thread, when the handle and its splits and streams no longer
   * need `state`, even if the call that got it fails. */
  void (*release)(void* state);
} lakevec_warning_handler;

/* Where a table is, and the resources that its handle uses. */
typedef struct lakevec_place {
  size_t struct_size;
  const char* location;
  lakevec_runtime* runtime;
  const lakevec_file_system* files; /* NULL for a local or an s3:// location. */
  lakevec_options storage_options;  /* For S3. They override the AWS_* environment variables. */
  /* For lakevec_open. If above zero, reads may lag this far behind the latest commit. A background
   * thread then looks for new snapshots and warms them, so that reads do not wait for storage. */
  int64_t max_staleness_millis;
  lakevec_warning_handler warnings;
  /* For lakevec_open and lakevec_worker_new. The side index's folder, or NULL for lakevec-index in
   * the table's. */
  const char* index_dir;
} lakevec_place;

/* ---- Tables ---- */

/* Each call sees the latest commit, unless the handle was opened at a point in time. */
typedef struct lakevec_table lakevec_table;

typedef struct lakevec_create_options {
  size_t struct_size;
  lakevec_names primary_key; /* By default "id". */
  const char* vector;        /* By default "embedding", or the only column of float lists. */
  const char* metric;        /* "cosine" (the default), "l2" or "inner_product". */
  const char* index;         /* "ivf-sq" (the default), another type, or "none". */
  lakevec_options index_options;
  int64_t buckets;       /* In each partition. */
  int64_t expected_rows; /* In each partition. It chooses `buckets`, if that is zero. */
  lakevec_names partition_by;
  lakevec_options options; /* Any of Paimon's table options. */
} lakevec_create_options;

/* Makes a table with the stream's columns, and loads its rows. `options` may be NULL. */
LAKEVEC_API int lakevec_create(const lakevec_place* place, lakevec_task* task,
                               struct ArrowArrayStream* rows, const lakevec_create_options* options,
                               lakevec_table** out, lakevec_error* error);

/* A snapshot, by its id, a tag, or a time in milliseconds since 1970. Set at most one of them. */
typedef struct lakevec_point_in_time {
  size_t struct_size;
  int64_t snapshot;
  const char* tag;
  int64_t as_of_millis;
} lakevec_point_in_time;

/* With a NULL `at`, the handle follows the latest commit. Otherwise it cannot write. */
LAKEVEC_API int lakevec_open(const lakevec_place* place, const lakevec_point_in_time* at,
                             lakevec_table** out, lakevec_error* error);
LAKEVEC_API void lakevec_table_free(lakevec_table* table);

/* One buffer: the table's schema as Paimon's JSON, with its options. */
LAKEVEC_API int lakevec_schema(lakevec_table* table, lakevec_buffers** out, lakevec_error* error);

/* ---- Changing rows ----
 *
 * Each call is one atomic commit. Columns are matched by name, and `out` may be NULL. */

typedef struct lakevec_commit {
  int64_t snapshot_id; /* A snapshot that shows the write, or 0 if the table still has none. */
  int64_t rows;        /* Written, deleted or rewritten. */
} lakevec_commit;

/* Inserts rows, or merges them into those with the same keys. */
LAKEVEC_API int lakevec_upsert(lakevec_table* table, lakevec_task* task,
                               struct ArrowArrayStream* rows, lakevec_commit* out,
                               lakevec_error* error);
/* These two count only the rows that existed. */
LAKEVEC_API int lakevec_delete(lakevec_table* table, lakevec_task* task,
                               struct ArrowArrayStream* keys, lakevec_commit* out,
                               lakevec_error* error);
LAKEVEC_API int lakevec_delete_where(lakevec_table* table, lakevec_task* task,
                                     const lakevec_filter* where, lakevec_commit* out,
                                     lakevec_error* error);

/* The same with a commit id, which may be NULL. For a week, a write with that id is
 * not applied again: the call only makes sure that the first one is visible, and reports it. So a
 * write whose outcome is unknown can simply be repeated. */
LAKEVEC_API int lakevec_upsert_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                                    struct ArrowArrayStream* rows, lakevec_commit* out,
                                    lakevec_error* error);
LAKEVEC_API int lakevec_delete_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                                    struct ArrowArrayStream* keys, lakevec_commit* out,
                                    lakevec_error* error);
LAKEVEC_API int lakevec_delete_where_once(lakevec_table* table, lakevec_task* task,
                                          const char* commit_id, const lakevec_filter* where,
                                          lakevec_commit* out, lakevec_error* error);

/* An upsert's keys. All are 0 if it repeats a commit id. */
typedef struct lakevec_upsert_counts {
  int64_t inserted; /* Those that had no row. */
  int64_t replaced; /* Those that had one. */
  int64_t deleted;  /* The other rows that `replace_where` removed. */
} lakevec_upsert_counts;

typedef struct lakevec_upsert_options {
  size_t struct_size;
  const char* commit_id;
  int32_t missing_as_null; /* Otherwise it is an error if the rows lack a column. */
  /* The same commit deletes the rows that pass this filter and are not among the new ones. */
  lakevec_filter replace_where;
  lakevec_upsert_counts* counts; /* An output, which may be NULL. */
} lakevec_upsert_options;

/* `options` may be NULL. */
LAKEVEC_API int lakevec_upsert_with(lakevec_table* table, lakevec_task* task,
                                    struct ArrowArrayStream* rows,
                                    const lakevec_upsert_options* options, lakevec_commit* out,
                                    lakevec_error* error);

/* Changes only the columns that `rows` have. Keys that are absent are skipped, and not counted. */
LAKEVEC_API int lakevec_update(lakevec_table* table, lakevec_task* task, const char* commit_id,
                               struct ArrowArrayStream* rows, lakevec_commit* out,
                               lakevec_error* error);

/* SQL's UPDATE. Each key of `set` is a column, and its value SQL over the row as it was, such as
 * "price * 0.9". The ? marks of `set`, in order, take the first of `where`'s values. With NULL for
 * `where` or for its SQL, every row is changed. */
LAKEVEC_API int lakevec_update_where(lakevec_table* table, lakevec_task* task,
                                     const char* commit_id, const lakevec_options* set,
                                     const lakevec_filter* where, lakevec_commit* out,
                                     lakevec_error* error);

/* Commits the rows of an earlier snapshot. The columns and the history stay as they are, unless the
 * latest snapshot lacks files: the history then starts afresh. Such a table may open only at a tag,
 * so a handle at a point in time can restore its own state. */
LAKEVEC_API int lakevec_restore(lakevec_table* table, lakevec_task* task, const char* commit_id,
                                const lakevec_point_in_time* at, lakevec_commit* out,
                                lakevec_error* error);

/* ---- Changing the schema ---- */

/* `type` is SQL, such as "DOUBLE". The column is null in existing rows. */
LAKEVEC_API int lakevec_add_column(lakevec_table* table, lakevec_task* task, const char* name,
                                   const char* type, lakevec_error* error);
LAKEVEC_API int lakevec_rename_column(lakevec_table* table, lakevec_task* task, const char* name,
                                      const char* new_name, lakevec_error* error);
LAKEVEC_API int lakevec_drop_column(lakevec_table* table, lakevec_task* task, const char* name,
                                    lakevec_error* error);
/* Sets table options and removes those in `reset`, in one change. Either may be NULL. */
LAKEVEC_API int lakevec_set_options(lakevec_table* table, lakevec_task* task,
                                    const lakevec_options* options, const lakevec_names* reset,
                                    lakevec_error* error);

typedef struct lakevec_index_options {
  size_t struct_size;
  /* These four are as in lakevec_create_options. */
  const char* vector;
  const char* metric;
  const char* index;
  lakevec_options index_options;
  /* Replaces an existing index, whose settings are then the defaults of the four above. */
  int32_t replace;
  /* 1 for a side index, and -1 for Paimon's own. By default it is Paimon's where possible. */
  int32_t side;
} lakevec_index_options;

/* Builds and declares the vector index. `options` and `out` may be NULL. */
LAKEVEC_API int lakevec_add_index(lakevec_table* table, lakevec_task* task,
                                  const lakevec_index_options* options, lakevec_commit* out,
                                  lakevec_error* error);

typedef struct lakevec_text_index_options {
  size_t struct_size;
  /* Chooses the stemmer: "english", another of Snowball's, or "none". By default it is that of the
   * index being replaced, or else "english". */
  const char* language;
  int32_t replace;
} lakevec_text_index_options;

/* Builds a keyword index of each column, in the side index. `options` and `out` may be NULL. */
LAKEVEC_API int lakevec_add_text_index(lakevec_table* table, lakevec_task* task,
                                       const lakevec_names* columns,
                                       const lakevec_text_index_options* options,
                                       lakevec_commit* out, lakevec_error* error);

/* Removes a column's vector or text index, after which searches scan it. `out` may be NULL, and so
 * may `column`, for the vector column that searches use by default. */
LAKEVEC_API int lakevec_drop_index(lakevec_table* table, lakevec_task* task, const char* column,
                                   lakevec_commit* out, lakevec_error* error);

/* ---- Upkeep ----
 *
 * Every `out` here may be NULL. */

/* Makes other writers' rows visible, and indexes the files that lack an index. lakevec's own writes
 * need no such call. `full` also merges each bucket into one level. */
LAKEVEC_API int lakevec_compact(lakevec_table* table, lakevec_task* task, int32_t full,
                                lakevec_commit* out, lakevec_error* error);

typedef struct lakevec_maintenance {
  size_t struct_size;
  int64_t snapshot_id;       /* The table's latest afterwards, or 0 if it has none. */
  int64_t recovered_commits; /* Other engines' commits that a race had lost. */
  int64_t published_files;   /* Other engines' level-0 files, whose rows are now visible. */
  int64_t built_payloads;    /* Index files. */
  int64_t created_tags;
  int64_t expired_tags;
  int64_t expired_partitions;
  int64_t expired_consumers;
  int64_t expired_snapshots;
} lakevec_maintenance;

/* Publishes and indexes other engines' commits, makes automatic tags, and expires what is due. On a
 * table that lakevec does not own, it only warns. */
LAKEVEC_API int lakevec_maintain(lakevec_table* table, lakevec_task* task, lakevec_maintenance* out,
                                 lakevec_error* error);

/* The ages are pointers because zero is a valid age. */
typedef struct lakevec_expire_options {
  size_t struct_size;
  int64_t retain_last; /* The snapshots to keep. By default the table's options decide. */
  const int64_t* older_than_millis; /* By default the table's snapshot.time-retained. */
  /* By default a day. It must be longer than any write that may be under way. */
  const int64_t* orphans_older_than_millis;
  int32_t dry_run; /* Counts what would be removed, and changes nothing. */
} lakevec_expire_options;

typedef struct lakevec_expiry {
  size_t struct_size;
  int64_t snapshots;
  int64_t files;
  int64_t orphans; /* Those of the files that no snapshot named. */
  int64_t bytes;   /* The size of the files, and of the snapshots' own. */
} lakevec_expiry;

/* Removes old snapshots and the files that nothing needs any more. `options` may be NULL. */
LAKEVEC_API int lakevec_expire(lakevec_table* table, lakevec_task* task,
                               const lakevec_expire_options* options, lakevec_expiry* out,
                               lakevec_error* error);

/* Names a snapshot, or with 0 the latest, and keeps its files. `out` gets the snapshot's id. */
LAKEVEC_API int lakevec_create_tag(lakevec_table* table, lakevec_task* task, const char* name,
                                   int64_t snapshot, int64_t* out, lakevec_error* error);
LAKEVEC_API int lakevec_delete_tag(lakevec_table* table, lakevec_task* task, const char* name,
                                   lakevec_error* error);

/* Makes lakevec the table's only compactor, which it must be to change the table. Stop the table's
 * other jobs first. */
LAKEVEC_API int lakevec_claim(lakevec_table* table, lakevec_task* task, lakevec_commit* out,
                              lakevec_error* error);
/* Hands compaction back to other engines; lakevec_table_free is what frees a handle. Without
 * `keep_index` it drops an index that lakevec declared, since Java jobs can write an indexed table
 * only with Paimon's vector module. */
LAKEVEC_API int lakevec_release(lakevec_table* table, lakevec_task* task, int32_t keep_index,
                                lakevec_commit* out, lakevec_error* error);

/* ---- Reading ---- */

LAKEVEC_API int lakevec_count(lakevec_table* table, lakevec_task* task, int64_t* out,
                              lakevec_error* error);
LAKEVEC_API int lakevec_count_where(lakevec_table* table, lakevec_task* task,
                                    const lakevec_filter* where, int64_t* out,
                                    lakevec_error* error);

/* Loads what searches read, as far as the memory limit and the disk cache allow. */
LAKEVEC_API int lakevec_warm(lakevec_table* table, lakevec_task* task, lakevec_error* error);

/* One snapshot's rows, in no particular order. They are read as the stream is pulled. `columns` and
 * `where` may be NULL, for all columns and all rows. */
LAKEVEC_API int lakevec_scan(lakevec_table* table, lakevec_task* task, const lakevec_names* columns,
                             const lakevec_filter* where, struct ArrowArrayStream* out,
                             lakevec_error* error);

/* The rows of the keys that exist, in the order of the keys. `columns` may be NULL. */
LAKEVEC_API int lakevec_get(lakevec_table* table, lakevec_task* task, struct ArrowArrayStream* keys,
                            const lakevec_names* columns, struct ArrowArrayStream* out,
                            lakevec_error* error);

/* One buffer: a JSON object with the table's columns, levels, index coverage, tags and options. */
LAKEVEC_API int lakevec_info(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                             lakevec_error* error);

/* One buffer: a JSON object with the "vector", "dimension", "metric" and "index" of lakevec_info,
 * but for the column `vector`, unless that is NULL. Unlike lakevec_info, it does not count rows. */
LAKEVEC_API int lakevec_vector_info(lakevec_table* table, lakevec_task* task, const char* vector,
                                    lakevec_buffers** out, lakevec_error* error);

/* One buffer: a JSON object whose "text_indexes" have the "column" and the "language" of those of
 * lakevec_info. It reads only the side index's manifest. */
LAKEVEC_API int lakevec_text_info(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                                  lakevec_error* error);

/* Reads every file, and checks keys, deletion vectors and the index. One buffer: a JSON object with
 * "ok", the lists "problems" and "notes", and the numbers of "snapshots", "files" and "rows" that
 * were checked. Finding damage is not a failure of the call, so look at "ok". */
LAKEVEC_API int lakevec_verify(lakevec_table* table, lakevec_task* task, lakevec_buffers** out,
                               lakevec_error* error);

/* ---- History and copies ---- */

/* These three give a row for each operation whose snapshots are retained, for each retained
 * snapshot, and for each tag. The oldest comes first. */
LAKEVEC_API int lakevec_history(lakevec_table* table, lakevec_task* task,
                                struct ArrowArrayStream* out, lakevec_error* error);
LAKEVEC_API int lakevec_snapshots(lakevec_table* table, lakevec_task* task,
                                  struct ArrowArrayStream* out, lakevec_error* error);
LAKEVEC_API int lakevec_tags(lakevec_table* table, lakevec_task* task, struct ArrowArrayStream* out,
                             lakevec_error* error);

/* A row for each key whose row differs between two states, in no particular order. The last column,
 * "_change", is "insert" or "update" beside the new values, or "delete" beside the old ones.
 * `until` may be NULL, for what the handle reads. Unless `columns` is NULL, only those are compared
 * and returned. The rows are read as the stream is pulled. */
LAKEVEC_API int lakevec_changes(lakevec_table* table, lakevec_task* task,
                                const lakevec_point_in_time* since,
                                const lakevec_point_in_time* until, const lakevec_names* columns,
                                struct ArrowArrayStream* out, lakevec_error* error);

typedef struct lakevec_copy_options {
  size_t struct_size;
  const lakevec_point_in_time* at; /* The state to copy, or NULL for what the handle reads. */
  /* The rest are as in lakevec_create_options, but default to what the table has. If any is set,
   * the rows are loaded and indexed anew. Otherwise the files are copied as they are. */
  int64_t buckets;
  const char* vector;
  const char* metric;
  const char* index;
  lakevec_options index_options;
  lakevec_options options;
} lakevec_copy_options;

/* Copies one state of the table to a new folder, while its writers go on. If it fails, there is no
 * table. `options` may be NULL, and so may `out`, which gets a handle on the copy. */
LAKEVEC_API int lakevec_copy_to(lakevec_table* table, lakevec_task* task,
                                const lakevec_place* destination,
                                const lakevec_copy_options* options, lakevec_table** out,
                                lakevec_error* error);

/* ---- Searching ---- */

#define LAKEVEC_NO_RERANK (-1)

typedef struct lakevec_search_options {
  size_t struct_size;
  int64_t k; /* By default 10. */
  /* NULL for all but the vector columns. May name "__paimon_search_score" and "_ROW_ID". */
  const lakevec_names* columns;
  lakevec_filter where; /* Applied before the nearest are chosen. */
  /* How much of the index to search. Set at most one of these three; the default is a recall of
   * 0.95. */
  double recall;
  int64_t nprobe;
  int32_t exact;
  int64_t refine;             /* Reranks this many times k candidates; or LAKEVEC_NO_RERANK. */
  const double* max_distance; /* NULL for no limit. */
  const char* group_by;       /* Gives the best hits of each of this column's k best values. */
  lakevec_options options;    /* Paimon's query options, such as "diskann.l_search". */
  int64_t shortlist;          /* For lakevec_find_candidates: what lakevec_shortlist gave. */
  const char* vector;         /* The column to search, if there is a choice. */
  const char* metric;         /* For a column without an index. */
  int64_t group_size;         /* Under `group_by`, the most hits of one value. By default 1. */
  /* Varies the hits, from 0 for the most varied to 1 for the most relevant. NULL for off. */
  const double* mmr;
  /* The hits that `mmr` chooses from, and that each route brings to a hybrid search. */
  int64_t candidates;
} lakevec_search_options;

/* For each query in turn its hits, nearest first: "_query" (its number), the columns, and
 * "_distance". Every `search` argument may be NULL. */
LAKEVEC_API int lakevec_search(lakevec_table* table, lakevec_task* task,
                               const lakevec_vectors* queries, const lakevec_search_options* search,
                               struct ArrowArrayStream* out, lakevec_error* error);

/* The same, but no query returns its own of `keys`. The first counts[0] of those belong to the
 * first query, and so on. With NULL for `counts`, all belong to every query. */
LAKEVEC_API int lakevec_search_excluding(lakevec_table* table, lakevec_task* task,
                                         const lakevec_vectors* queries,
                                         const lakevec_search_options* search,
                                         struct ArrowArrayStream* keys, const int64_t* counts,
                                         struct ArrowArrayStream* out, lakevec_error* error);

/* Runs lakevec_search, and gives what it did instead of its hits. One buffer: a JSON object. */
LAKEVEC_API int lakevec_explain(lakevec_table* table, lakevec_task* task,
                                const lakevec_vectors* queries,
                                const lakevec_search_options* search, lakevec_buffers** out,
                                lakevec_error* error);

typedef struct lakevec_join_options {
  size_t struct_size;
  const char* on;         /* The left column of vectors. It is needed only if there is a choice. */
  int32_t keep_unmatched; /* A left join: a row without hits comes once, with nulls. */
  /* Each key is a left column, and its value a column that must equal it. A key may end in another
   * comparison, as "budget >=" does: <, <=, >, >= or !=. */
  lakevec_options match;
  const char* suffix;  /* For a column whose name the left rows have too. By default "_right". */
  const char* exclude; /* A left column of lists of keys that its row may not get. */
  const lakevec_names* left_columns; /* Those to return, or NULL for all. */
} lakevec_join_options;

/* Each row of `left`, in order, beside each of its k nearest rows. `left` is read as `out` is
 * pulled, so what it reads from must live until `out` is released. `join` may be NULL. */
LAKEVEC_API int lakevec_join(lakevec_table* table, lakevec_task* task,
                             struct ArrowArrayStream* left, const lakevec_join_options* join,
                             const lakevec_search_options* search, struct ArrowArrayStream* out,
                             lakevec_error* error);

/* Each pair of keys whose vectors are within `max_distance`, once, nearest first. Of `search`, set
 * only `where`, `recall`, `nprobe`, `exact` and `options`. */
LAKEVEC_API int lakevec_duplicates(lakevec_table* table, lakevec_task* task, double max_distance,
                                   const lakevec_search_options* search,
                                   struct ArrowArrayStream* out, lakevec_error* error);

/* The share, from 0 to 1, of an exact search's hits that `search` finds. If `queries` is NULL, it
 * is the lower of the figures for about 500 of the table's rows and for random mixtures of them,
 * and a warning gives both. */
LAKEVEC_API int lakevec_recall(lakevec_table* table, lakevec_task* task,
                               const lakevec_vectors* queries, const lakevec_search_options* search,
                               double* out, lakevec_error* error);

/* ---- Keyword search, hybrid search and pages ---- */

typedef struct lakevec_keywords {
  size_t struct_size;
  lakevec_names texts; /* One for each query. There are no operators, so any text will do. */
  /* By default all that have a text index. A row scores as its best column does. */
  lakevec_names columns;
  int32_t all_words; /* A row must have every word of the text. */
  int32_t phrases;   /* A row must have the words between double quotes, in their order. */
} lakevec_keywords;

/* For each query in turn its hits by BM25, the best first: "_query", the columns, and "_score". */
LAKEVEC_API int lakevec_search_keywords(lakevec_table* table, lakevec_task* task,
                                        const lakevec_keywords* keywords,
                                        const lakevec_search_options* search,
                                        struct ArrowArrayStream* out, lakevec_error* error);

/* A search by vectors or by keywords, alone or as one part of a hybrid search. */
typedef struct lakevec_route {
  size_t struct_size;
  /* Set exactly one of these two. */
  const lakevec_vectors* vectors;
  const lakevec_keywords* keywords;
  /* These two are for `vectors`, and outrank the members of the same names in `search`. */
  const char* vector;
  lakevec_options options;
  /* These two are for a hybrid search. */
  double weight; /* By default 1. */
  int64_t limit; /* The hits that the route brings. By default `candidates`, or else k. */
} lakevec_route;

/* Routes with the same number of queries. They make a hybrid search, whose hits are fused into one
 * ranking, if there are several or `ranker` is set. */
typedef struct lakevec_routes {
  size_t struct_size;
  const lakevec_route* items;
  size_t count;
  const char* ranker;  /* "rrf" (the default), "weighted_score" or "mrr". */
  int32_t show_routes; /* Adds each route's "_rank_<column>" and "_score_<column>". */
  /* These may be NULL, and are the `keys` and `counts` of lakevec_search_excluding. The stream is
   * consumed, unless the call refuses this struct's size or version. */
  struct ArrowArrayStream* exclude;
  const int64_t* exclude_counts;
} lakevec_routes;

/* A hybrid search gives the columns that lakevec_search_keywords does. Otherwise the result is that
 * of lakevec_search or lakevec_search_keywords. */
LAKEVEC_API int lakevec_search_routes(lakevec_table* table, lakevec_task* task,
                                      const lakevec_routes* routes,
                                      const lakevec_search_options* search,
                                      struct ArrowArrayStream* out, lakevec_error* error);
/* As lakevec_explain, for lakevec_search_routes. */
LAKEVEC_API int lakevec_explain_routes(lakevec_table* table, lakevec_task* task,
                                       const lakevec_routes* routes,
                                       const lakevec_search_options* search, lakevec_buffers** out,
                                       lakevec_error* error);

/* What lakevec_search_routes finds for one query, in pages of k hits, or under `group_by` of k
 * groups. All pages are of one snapshot, and no row comes twice. Opening them searches nothing. */
typedef struct lakevec_pages lakevec_pages;
LAKEVEC_API int lakevec_pages_open(lakevec_table* table, lakevec_task* task,
                                   const lakevec_routes* routes,
                                   const lakevec_search_options* search, lakevec_pages** out,
                                   lakevec_error* error);
/* After the last page, `out->release` is NULL. If a call fails, the next gives the same page. */
LAKEVEC_API int lakevec_pages_next(lakevec_pages* pages, lakevec_task* task,
                                   struct ArrowArrayStream* out, lakevec_error* error);
LAKEVEC_API void lakevec_pages_free(lakevec_pages* pages);

/* ---- Splits ----
 *
 * A split describes one bucket of one snapshot, in Paimon's PKVSPLIT form. Where that cannot
 * describe the search, as with an ARRAY column, an append table or a side index, it describes one
 * segment or some unindexed rows, in a form of lakevec's own. These steps divide a search among
 * processes. On one type of CPU, the rows do not depend on how the splits are shared out:
 *
 *   planner   lakevec_plan, or Java's planner; then lakevec_shortlist over all splits
 *   workers   lakevec_find_candidates, each over some splits
 *   anyone    lakevec_merge, and then lakevec_fetch
 */

/* The splits of the partitions that can pass `where`, which may be NULL. An empty table has none.
 * `schema` and `snapshot_id`, unless NULL, get the schema's JSON and the id of the snapshot that
 * was planned. */
LAKEVEC_API int lakevec_plan(lakevec_table* table, const lakevec_filter* where,
                             lakevec_buffers** splits, lakevec_buffers** schema,
                             int64_t* snapshot_id, lakevec_error* error);

/* The same for a search of the column `vector`, or with NULL the default. */
LAKEVEC_API int lakevec_plan_column(lakevec_table* table, const char* vector,
                                    const lakevec_filter* where, lakevec_buffers** splits,
                                    lakevec_buffers** schema, int64_t* snapshot_id,
                                    lakevec_error* error);

/* The splits that serve `search` best, of all partitions. For a table of many buckets those may be
 * the segments of its table-wide index, which only lakevec's workers can read. */
LAKEVEC_API int lakevec_plan_search(lakevec_table* table, const lakevec_search_options* search,
                                    lakevec_buffers** splits, lakevec_buffers** schema,
                                    int64_t* snapshot_id, lakevec_error* error);

/* One buffer: the JSON of a split of a plan, or of one that lakevec_locate made. */
LAKEVEC_API int lakevec_split_to_json(const lakevec_bytes* split, lakevec_buffers** out,
                                      lakevec_error* error);

/* A worker searches splits. It needs only the table's place and schema, and reads no snapshot and
 * no manifest. Keep it between searches, since its files stay cached, even across snapshots. Making
 * one reads nothing, and fails if the schema has no column to search. */
typedef struct lakevec_worker lakevec_worker;
LAKEVEC_API int lakevec_worker_new(const lakevec_place* place, const char* schema_json,
                                   lakevec_worker** out, lakevec_error* error);
LAKEVEC_API void lakevec_worker_free(lakevec_worker* worker);

/* The column that a search of PKVSPLITs uses, if the schema has one. Its text is valid until the
 * worker is freed. */
typedef struct lakevec_vector_field {
  size_t struct_size;
  const char* name;
  size_t dim;
  const char* metric; /* "cosine", "l2" or "inner_product". */
} lakevec_vector_field;
LAKEVEC_API int lakevec_worker_vector_field(const lakevec_worker* worker, lakevec_vector_field* out,
                                            lakevec_error* error);

/* Decoded splits, for any number of searches. There must be at least one, all must be of one
 * plan, and none may come twice. Opening them reads no data. */
typedef struct lakevec_splits lakevec_splits;
LAKEVEC_API int lakevec_splits_open(lakevec_worker* worker, const lakevec_bytes* splits,
                                    size_t count, lakevec_splits** out, lakevec_error* error);
LAKEVEC_API void lakevec_splits_free(lakevec_splits* splits);

/* As lakevec_search, over just these splits. */
LAKEVEC_API int lakevec_search_splits(lakevec_splits* splits, lakevec_task* task,
                                      const lakevec_vectors* queries,
                                      const lakevec_search_options* search,
                                      struct ArrowArrayStream* out, lakevec_error* error);

/* How many candidates every worker must keep for a query. `all` holds every split of the search. */
LAKEVEC_API int lakevec_shortlist(lakevec_splits* all, const lakevec_search_options* search,
                                  int64_t* out, lakevec_error* error);

/* Every member is zero for a split whose partition the search's filter rules out. */
typedef struct lakevec_split_size {
  uint64_t rows;          /* Stored rows, deleted ones included. */
  uint64_t deleted_rows;  /* As recorded in the split. */
  uint64_t payload_bytes; /* Of the index files. */
  uint64_t scanned_bytes; /* Of the vectors that no index file covers. */
} lakevec_split_size;

/* For balancing workers. `out` must have room for one element for each split. They are ordered
 * like the splits of lakevec_plan. */
LAKEVEC_API int lakevec_measure(lakevec_splits* splits, const lakevec_search_options* search,
                                lakevec_split_size* out, lakevec_error* error);
/* Likewise, an estimate of the bytes that each split takes in the cache once this search is warm.
 * An index is held in another form than its file's, which may be larger or smaller. */
LAKEVEC_API int lakevec_measure_memory(lakevec_splits* splits, const lakevec_search_options* search,
                                       uint64_t* out, lakevec_error* error);

/* One buffer of candidates. Only the same release can read its bytes, so do not store them. */
LAKEVEC_API int lakevec_find_candidates(lakevec_splits* splits, lakevec_task* task,
                                        const lakevec_vectors* queries,
                                        const lakevec_search_options* search, lakevec_buffers** out,
                                        lakevec_error* error);
/* One buffer: the best of several workers' candidates for the same queries. They may be merged in
 * any order and grouping, and a row that comes twice counts once. */
LAKEVEC_API int lakevec_merge(const lakevec_bytes* candidates, size_t count, lakevec_buffers** out,
                              lakevec_error* error);
/* Cuts candidates into `count` buffers, of which the i-th has those of the next `sizes[i]` queries.
 */
LAKEVEC_API int lakevec_divide(const lakevec_bytes* candidates, const size_t* sizes, size_t count,
                               lakevec_buffers** out, lakevec_error* error);

/* Reranks candidates, and reads the rows of the hits, as lakevec_search gives them. `splits` must
 * include those that the candidates came from; the others are not read. */
LAKEVEC_API int lakevec_fetch(lakevec_splits* splits, lakevec_task* task,
                              const lakevec_vectors* queries, const lakevec_search_options* search,
                              const lakevec_bytes* candidates, struct ArrowArrayStream* out,
                              lakevec_error* error);
/* Like lakevec_fetch for one query, but leaves reading the rows to Paimon's Java reader. For each
 * file with hits, one buffer has an IndexedSplit with scores, as Java's SplitSerializer writes it.
 */
LAKEVEC_API int lakevec_locate(lakevec_splits* splits, lakevec_task* task,
                               const lakevec_vectors* query, const lakevec_search_options* search,
                               const lakevec_bytes* candidates, lakevec_buffers** out,
                               lakevec_error* error);

/* ---- Building a side index in several processes ----
 *
 * A planner calls lakevec_plan_index, workers call lakevec_build_segment once for each split, and
 * within a day the planner gives all of their results to lakevec_commit_index. All must have the
 * same `index_dir`, and both of the planner's calls the same `options`, whose `side` is ignored.
 * Without `replace`, a side index that the column has is brought up to date. */

/* `segment_rows` is the most rows in a split, unless one file has more. By default it is 2^22. The
 * outputs are as for lakevec_plan. */
LAKEVEC_API int lakevec_plan_index(lakevec_table* table, const lakevec_index_options* options,
                                   int64_t segment_rows, lakevec_buffers** splits,
                                   lakevec_buffers** schema, int64_t* snapshot_id,
                                   lakevec_error* error);
/* Writes the split's segment to the side index's folder. One buffer: a description of it. */
LAKEVEC_API int lakevec_build_segment(lakevec_worker* worker, lakevec_task* task,
                                      const lakevec_bytes* split, lakevec_buffers** out,
                                      lakevec_error* error);
LAKEVEC_API int lakevec_commit_index(lakevec_table* table, lakevec_task* task,
                                     const lakevec_index_options* options,
                                     const lakevec_bytes* segments, size_t count,
                                     lakevec_error* error);

#ifdef __cplusplus
}
#endif

#endif /* LAKEVEC_LAKEVEC_H_ */
