/* A planner hands a table's splits to two worker processes, merges what they find, and checks the
 * answer against a local search. Usage: scatter TABLE, where catalog.cc has made the table. */
#define _POSIX_C_SOURCE 200809L

#include <lakevec/lakevec.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kWorkers = 2, kQueries = 50, kDim = 16, kHits = 10 };

static lakevec_error error;
static const char* const id_column = "id";
static const lakevec_names columns = {&id_column, 1};

static void Check(int ok, const char* problem) {
  if (ok) return;
  fprintf(stderr, "scatter: %s\n", problem);
  exit(1);
}

static void Call(int code) { Check(code == LAKEVEC_OK, error.message); }

/* A message is its size and its bytes. */
static void Send(int peer, const void* data, size_t size) {
  Check(send(peer, &size, sizeof size, 0) == (ssize_t)sizeof size &&
            (size == 0 || send(peer, data, size, 0) == (ssize_t)size),
        "cannot send");
}

/* Ends the bytes with a NUL. The caller frees them. */
static lakevec_bytes Receive(int peer) {
  size_t size = 0;
  Check(recv(peer, &size, sizeof size, MSG_WAITALL) == (ssize_t)sizeof size, "cannot receive");
  char* data = calloc(size + 1, 1);
  Check(data != NULL && (size == 0 || recv(peer, data, size, MSG_WAITALL) == (ssize_t)size),
        "cannot receive");
  return (lakevec_bytes){data, size};
}

/* Both sides know the search. Only its shortlist depends on the plan. */
static lakevec_search_options Search(int64_t shortlist) {
  return (lakevec_search_options){.struct_size = sizeof(lakevec_search_options),
                                  .k = kHits,
                                  .columns = &columns,
                                  .where = {.sql = "id >= 100"},
                                  .shortlist = shortlist};
}

/* Gets the schema, the queries, the shortlist, and splits up to an empty message. */
static void Work(int planner, const lakevec_place* place) {
  const lakevec_bytes schema = Receive(planner);
  const lakevec_bytes values = Receive(planner);
  const lakevec_bytes shortlist = Receive(planner);
  lakevec_bytes* own = NULL;
  size_t count = 0;
  for (lakevec_bytes split; (split = Receive(planner)).size > 0; own[count++] = split) {
    own = realloc(own, (count + 1) * sizeof *own);
    Check(own != NULL, "out of memory");
  }

  lakevec_worker* worker = NULL;
  lakevec_splits* splits = NULL;
  lakevec_buffers* found = NULL;
  const lakevec_vectors queries = {values.data, kQueries, kDim};
  const lakevec_search_options search = Search(*(const int64_t*)shortlist.data);
  Call(lakevec_worker_new(place, schema.data, &worker, &error));
  Call(lakevec_splits_open(worker, own, count, &splits, &error));
  Call(lakevec_find_candidates(splits, NULL, &queries, &search, &found, &error));
  Send(planner, found->items[0].data, found->items[0].size);
  _exit(0);
}

struct Hits {
  int64_t count;
  int64_t ids[kQueries * kHits];
  float distances[kQueries * kHits];
};

static void Drain(struct ArrowArrayStream* stream, struct Hits* hits) {
  for (struct ArrowArray batch;; batch.release(&batch)) {
    Check(stream->get_next(stream, &batch) == 0, "cannot read the hits");
    if (batch.release == NULL) break;
    const struct ArrowArray* ids = batch.children[1]; /* After _query. */
    const struct ArrowArray* distances = batch.children[2];
    for (int64_t row = 0; row < batch.length; ++row, ++hits->count) {
      hits->ids[hits->count] = ((const int64_t*)ids->buffers[1])[ids->offset + row];
      hits->distances[hits->count] = ((const float*)distances->buffers[1])[distances->offset + row];
    }
  }
  stream->release(stream);
}

static int StartWorker(const lakevec_place* place) {
  int ends[2];
  Check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "cannot make a socket");
  const pid_t child = fork();
  Check(child >= 0, "cannot start a worker");
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) Work(ends[1], place);
  return ends[0];
}

int main(int argc, char** argv) {
  Check(argc == 2, "usage: scatter TABLE");
  const lakevec_place place = {.struct_size = sizeof place, .location = argv[1]};
  int workers[kWorkers];
  for (int w = 0; w < kWorkers; ++w) workers[w] = StartWorker(&place);

  static float values[kQueries * kDim];
  for (int i = 0; i < kQueries * kDim; ++i) values[i] = (float)(i * 7919 % 211) / 100 - 1;
  const lakevec_vectors queries = {values, kQueries, kDim};
  lakevec_search_options search = Search(0);

  lakevec_table* table = NULL;
  lakevec_buffers* plan = NULL;
  lakevec_buffers* schema = NULL;
  lakevec_worker* finisher = NULL;
  lakevec_splits* all = NULL;
  int64_t shortlist = 0;
  Call(lakevec_open(&place, NULL, &table, &error));
  Call(lakevec_plan(table, &search.where, &plan, &schema, NULL, &error));
  Call(lakevec_worker_new(&place, schema->items[0].data, &finisher, &error));
  Call(lakevec_splits_open(finisher, plan->items, plan->count, &all, &error));
  Call(lakevec_shortlist(all, &search, &shortlist, &error));

  for (size_t w = 0; w < kWorkers; ++w) {
    Send(workers[w], schema->items[0].data, schema->items[0].size);
    Send(workers[w], values, sizeof values);
    Send(workers[w], &shortlist, sizeof shortlist);
    for (size_t i = w; i < plan->count; i += kWorkers) {
      Send(workers[w], plan->items[i].data, plan->items[i].size);
    }
    Send(workers[w], "", 0);
  }
  lakevec_bytes found[kWorkers];
  for (int w = 0; w < kWorkers; ++w) found[w] = Receive(workers[w]);
  while (wait(NULL) > 0) continue;

  static struct Hits scattered;
  static struct Hits local;
  lakevec_buffers* merged = NULL;
  struct ArrowArrayStream stream;
  Call(lakevec_merge(found, kWorkers, &merged, &error));
  Call(lakevec_fetch(all, NULL, &queries, &search, merged->items, &stream, &error));
  Drain(&stream, &scattered);
  Call(lakevec_search(table, NULL, &queries, &search, &stream, &error));
  Drain(&stream, &local);
  Check(scattered.count == local.count, "the numbers of hits differ");
  for (int64_t i = 0; i < local.count; ++i) {
    Check(scattered.ids[i] == local.ids[i] && scattered.distances[i] == local.distances[i],
          "the hits differ");
  }
  printf("%zu splits on %d workers gave the %lld hits of a local search\n", plan->count, kWorkers,
         (long long)local.count);

  for (int w = 0; w < kWorkers; ++w) free((void*)found[w].data);
  lakevec_buffers_free(merged);
  lakevec_splits_free(all);
  lakevec_worker_free(finisher);
  lakevec_buffers_free(schema);
  lakevec_buffers_free(plan);
  lakevec_table_free(table);
  return 0;
}
