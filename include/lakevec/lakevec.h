/* lakevec's C interface: Apache Paimon vector tables, and the worker for their search splits.
 *
 * Errors. A function that can fail returns LAKEVEC_OK or a code, and fills `error` unless that is
 * NULL. Its outputs are then untouched. No exception escapes.
 *
 * Ownership. Arguments are borrowed for the call, except that input streams are always consumed,
 * even by a call that fails. The caller frees what comes out: a handle with its function, which
 * accepts NULL, and a stream with its `release`. Handles, streams and arrays keep alive what they
 * need, so they may be freed in any order.
 *
 * Threads. Any number of threads may use a handle at once, but none while it is being freed. A
 * stream is for one thread at a time.
 *
 * Versions. Functions and struct members are only ever added. A struct that starts with
 * `struct_size` is to be zeroed, with that set to its sizeof; zero is every member's default.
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
#define LAKEVEC_ABI_VERSION 2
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

/* Arrow's streams fail with an errno value. Those from this library stand for these codes. */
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
  LAKEVEC_VALUE_NUMBER = 2,  /* Its digits, so that none is lost. */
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

/* Threads and one memory limit, which work in progress shares with the cache. Zero means every CPU,
 * and half of the memory. Where a runtime is NULL, a process-wide one with those limits is used. */
typedef struct lakevec_runtime lakevec_runtime;
LAKEVEC_API int lakevec_runtime_new(size_t threads, uint64_t memory_limit, lakevec_runtime** out,
                                    lakevec_error* error);
LAKEVEC_API uint64_t lakevec_runtime_cached_bytes(const lakevec_runtime* runtime);
LAKEVEC_API void lakevec_runtime_free(lakevec_runtime* runtime);

/* Keeps up to `size` bytes of S3's files in `folder`, for the whole process. NULL turns it off. */
LAKEVEC_API int lakevec_set_disk_cache(const char* folder, uint64_t size, lakevec_error* error);

/* One caller's piece of work, over any number of calls: it can be cancelled, and counts what its
 * searches do. With `threads` above zero, its calls use that many of its own, the caller's
 * included, and none of the runtime's. Every `task` argument may be NULL. */
typedef struct lakevec_task lakevec_task;
LAKEVEC_API int lakevec_task_new(size_t threads, lakevec_task** out, lakevec_error* error);
/* Its calls and streams, running or later, fail with LAKEVEC_CANCELLED, though a write that is
 * already committing gets half a second to finish. Safe in a signal handler. */
LAKEVEC_API void lakevec_task_cancel(lakevec_task* task);
LAKEVEC_API void lakevec_task_free(lakevec_task* task);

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

/* The host's storage, for a table anywhere. Paths are the table's location, and those in its
 * metadata and splits, with "/name" appended. Callbacks run on any thread, at once, and must not
 * throw. They return LAKEVEC_OK, or a code after writing a message to `error`. */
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

  /* Only writing needs the rest. Each makes the folders on its way. */
  int (*create)(void* host, const char* path, void** file, lakevec_error* error);
  int (*append)(void* host, void* file, const void* data, size_t size, lakevec_error* error);
  /* Frees `file`. With `keep` the file and its name must be durable, and without it gone. */
  int (*close)(void* host, void* file, int32_t keep, lakevec_error* error);
  /* Makes a whole file appear at once and durably. Without `replace` it must return
   * LAKEVEC_ALREADY_EXISTS if the name is taken, even in a race: commits rest on that. */
  int (*put)(void* host, const char* path, const void* data, size_t size, int32_t replace,
             lakevec_error* error);
  /* A file or an empty folder. It is no error if there is none. */
  int (*remove)(void* host, const char* path, lakevec_error* error);
} lakevec_file_system;

/* Where a table is, and what its handle works with. */
typedef struct lakevec_place {
  size_t struct_size;
  const char* location;
  lakevec_runtime* runtime;
  const lakevec_file_system* files; /* NULL for a local or an s3:// location. */
  lakevec_options storage_options;  /* For S3, over the AWS_* environment variables. */
  /* For lakevec_open. Above zero, reads may be this far behind, and a thread keeps them current. */
  int64_t max_staleness_millis;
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
  int64_t buckets;
  int64_t expected_rows;
  lakevec_names partition_by;
  lakevec_options options; /* Any of Paimon's table options. */
} lakevec_create_options;

/* Makes a table with the stream's columns, and loads its rows. `options` may be NULL. */
LAKEVEC_API int lakevec_create(const lakevec_place* place, lakevec_task* task,
                               struct ArrowArrayStream* rows, const lakevec_create_options* options,
                               lakevec_table** out, lakevec_error* error);

/* At most one member is set. */
typedef struct lakevec_point_in_time {
  size_t struct_size;
  int64_t snapshot;
  const char* tag;
  int64_t as_of_millis;
} lakevec_point_in_time;

/* `at` may be NULL. */
LAKEVEC_API int lakevec_open(const lakevec_place* place, const lakevec_point_in_time* at,
                             lakevec_table** out, lakevec_error* error);
LAKEVEC_API void lakevec_table_free(lakevec_table* table);

/* One buffer: the table's schema as Paimon's JSON, with its options. */
LAKEVEC_API int lakevec_schema(lakevec_table* table, lakevec_buffers** out, lakevec_error* error);

typedef struct lakevec_commit {
  int64_t snapshot_id; /* One that shows the write. */
  int64_t rows;
} lakevec_commit;

/* Each is one atomic commit. Columns are matched by name. `out` may be NULL. */
LAKEVEC_API int lakevec_upsert(lakevec_table* table, lakevec_task* task,
                               struct ArrowArrayStream* rows, lakevec_commit* out,
                               lakevec_error* error);
LAKEVEC_API int lakevec_delete(lakevec_table* table, lakevec_task* task,
                               struct ArrowArrayStream* keys, lakevec_commit* out,
                               lakevec_error* error);
LAKEVEC_API int lakevec_delete_where(lakevec_table* table, lakevec_task* task,
                                     const lakevec_filter* where, lakevec_commit* out,
                                     lakevec_error* error);

/* The same, but if a retained snapshot has `commit_id`, they only see to it that that write is
 * visible. So a write of unknown outcome can be sent again. NULL is no id. */
LAKEVEC_API int lakevec_upsert_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                                    struct ArrowArrayStream* rows, lakevec_commit* out,
                                    lakevec_error* error);
LAKEVEC_API int lakevec_delete_once(lakevec_table* table, lakevec_task* task, const char* commit_id,
                                    struct ArrowArrayStream* keys, lakevec_commit* out,
                                    lakevec_error* error);
LAKEVEC_API int lakevec_delete_where_once(lakevec_table* table, lakevec_task* task,
                                          const char* commit_id, const lakevec_filter* where,
                                          lakevec_commit* out, lakevec_error* error);

/* Loads what searches read, as far as the memory limit and the disk cache allow. */
LAKEVEC_API int lakevec_warm(lakevec_table* table, lakevec_task* task, lakevec_error* error);

/* One snapshot's rows, in no order, read as the stream is. `columns` and `where` may be NULL. */
LAKEVEC_API int lakevec_scan(lakevec_table* table, lakevec_task* task, const lakevec_names* columns,
                             const lakevec_filter* where, struct ArrowArrayStream* out,
                             lakevec_error* error);

#define LAKEVEC_NO_RERANK (-1)

typedef struct lakevec_search_options {
  size_t struct_size;
  int64_t k; /* By default 10. */
  /* NULL for all but the vector. May name "__paimon_search_score" and "_ROW_ID". */
  const lakevec_names* columns;
  lakevec_filter where; /* Applied before the nearest are chosen. */
  /* The width of the search: at most one of these three. By default a recall of 0.95. */
  double recall;
  int64_t nprobe;
  int32_t exact;
  int64_t refine; /* Reranks this many times k candidates; or LAKEVEC_NO_RERANK. */
  const double* max_distance;
  const char* group_by;
  lakevec_options options; /* Paimon's query options, such as "diskann.l_search". */
  int64_t shortlist;       /* For lakevec_find_candidates: what lakevec_shortlist gave. */
} lakevec_search_options;

/* For each query in turn its hits, nearest first: "_query" (its number), the columns, and
 * "_distance". Every `search` argument may be NULL. */
LAKEVEC_API int lakevec_search(lakevec_table* table, lakevec_task* task,
                               const lakevec_vectors* queries, const lakevec_search_options* search,
                               struct ArrowArrayStream* out, lakevec_error* error);

/* ---- Splits ----
 *
 *   planner   lakevec_plan, or Java's planner; then lakevec_shortlist over all splits
 *   workers   lakevec_find_candidates, each over some splits
 *   anyone    lakevec_merge, and then lakevec_fetch
 *
 * gives exactly the rows of lakevec_search, on one type of CPU. */

/* A PKVSPLIT for each bucket of the partitions that `where`, which may be NULL, leaves; an empty
 * table has none. `schema` and `snapshot_id`, unless NULL, get those of the splits. */
LAKEVEC_API int lakevec_plan(lakevec_table* table, const lakevec_filter* where,
                             lakevec_buffers** splits, lakevec_buffers** schema,
                             int64_t* snapshot_id, lakevec_error* error);

/* One buffer: the JSON of a PKVSPLIT, or of a split that lakevec_locate made. */
LAKEVEC_API int lakevec_split_to_json(const lakevec_bytes* split, lakevec_buffers** out,
                                      lakevec_error* error);

/* A table that is known only by its schema: it reads no snapshot and no manifest. Keep it between
 * searches, since it keeps its files warm, also from one snapshot to the next. */
typedef struct lakevec_worker lakevec_worker;
LAKEVEC_API int lakevec_worker_new(const lakevec_place* place, const char* schema_json,
                                   lakevec_worker** out, lakevec_error* error);
LAKEVEC_API void lakevec_worker_free(lakevec_worker* worker);

/* Decoded splits, for any number of searches: at least one, all of one snapshot, and no two of one
 * bucket. Opening them reads no data. */
typedef struct lakevec_splits lakevec_splits;
LAKEVEC_API int lakevec_splits_open(lakevec_worker* worker, const lakevec_bytes* splits,
                                    size_t count, lakevec_splits** out, lakevec_error* error);
LAKEVEC_API void lakevec_splits_free(lakevec_splits* splits);

/* As lakevec_search, over just these splits. */
LAKEVEC_API int lakevec_search_splits(lakevec_splits* splits, lakevec_task* task,
                                      const lakevec_vectors* queries,
                                      const lakevec_search_options* search,
                                      struct ArrowArrayStream* out, lakevec_error* error);

/* How many candidates every worker must keep for a query. */
LAKEVEC_API int lakevec_shortlist(lakevec_splits* all, const lakevec_search_options* search,
                                  int64_t* out, lakevec_error* error);

/* All is zero for a split whose partition the search rules out. */
typedef struct lakevec_split_size {
  uint64_t rows;         /* As stored. */
  uint64_t deleted_rows; /* As far as the split says. */
  uint64_t payload_bytes;
  uint64_t scanned_bytes; /* Of the vectors that no payload stands for. */
} lakevec_split_size;

/* For balancing workers. Fills one for each split, by partition and bucket, as they are planned. */
LAKEVEC_API int lakevec_measure(lakevec_splits* splits, const lakevec_search_options* search,
                                lakevec_split_size* out, lakevec_error* error);

/* One buffer of candidates. Their bytes are for processes of one release, not for storing. */
LAKEVEC_API int lakevec_find_candidates(lakevec_splits* splits, lakevec_task* task,
                                        const lakevec_vectors* queries,
                                        const lakevec_search_options* search, lakevec_buffers** out,
                                        lakevec_error* error);
/* One buffer: the best of all, in any order and grouping. A row that comes twice counts once. */
LAKEVEC_API int lakevec_merge(const lakevec_bytes* candidates, size_t count, lakevec_buffers** out,
                              lakevec_error* error);
/* `count` buffers, each with the candidates of the next `sizes[i]` queries. */
LAKEVEC_API int lakevec_divide(const lakevec_bytes* candidates, const size_t* sizes, size_t count,
                               lakevec_buffers** out, lakevec_error* error);

/* Reranks candidates, and reads the rows of the hits, as lakevec_search gives them. `splits` must
 * include those that the candidates came from; the others are not read. */
LAKEVEC_API int lakevec_fetch(lakevec_splits* splits, lakevec_task* task,
                              const lakevec_vectors* queries, const lakevec_search_options* search,
                              const lakevec_bytes* candidates, struct ArrowArrayStream* out,
                              lakevec_error* error);
/* The same for one query, but leaves the reading to Java: an IndexedSplit with scores for each file
 * with hits, in the frame of its SplitSerializer. */
LAKEVEC_API int lakevec_locate(lakevec_splits* splits, lakevec_task* task,
                               const lakevec_vectors* query, const lakevec_search_options* search,
                               const lakevec_bytes* candidates, lakevec_buffers** out,
                               lakevec_error* error);

#ifdef __cplusplus
}
#endif

#endif /* LAKEVEC_LAKEVEC_H_ */
