/* Runs script.txt through the C interface, and prints each step's outcome as that file describes.
 * Usage: driver SCRIPT INPUTS NEW_FOLDER */
#include <inttypes.h>
#include <lakevec/lakevec.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxItems = 16 };

/* One line of the script. The texts point into that line. */
typedef struct {
  const char* operation;
  char* keys[kMaxItems];
  char* values[kMaxItems];
  size_t count;
} Step;

static lakevec_error error;
static lakevec_table* inputs;
static lakevec_table* table;

static void Die(const char* message) {
  fprintf(stderr, "driver: %s\n", message);
  exit(1);
}

/* Ends `text` at its first `separator`, and returns what follows that, or NULL if it has none. */
static char* Cut(char* text, const char* separator) {
  char* found = text != NULL ? strstr(text, separator) : NULL;
  if (found == NULL) return NULL;
  *found = '\0';
  return found + strlen(separator);
}

static Step Parse(char* line) {
  Step step = {.operation = line};
  Cut(line, "\n");
  for (char* field = Cut(line, "; "); field != NULL; ++step.count) {
    char* rest = Cut(field, "; ");
    step.keys[step.count] = field;
    step.values[step.count] = Cut(field, "=");
    field = rest;
  }
  return step;
}

static char* Text(const Step* step, const char* key) {
  for (size_t i = 0; i < step->count; ++i) {
    if (strcmp(step->keys[i], key) == 0) return step->values[i];
  }
  return NULL;
}

static int64_t Number(const Step* step, const char* key) {
  return Text(step, key) != NULL ? atoll(Text(step, key)) : 0;
}

static lakevec_names Names(char* text, const char** items) {
  lakevec_names names = {items, 0};
  for (; text != NULL; text = Cut(text, ",")) items[names.count++] = text;
  return names;
}

static lakevec_options Pair(char* text, lakevec_option* item) {
  const lakevec_options options = {item, text != NULL};
  item->key = text;
  item->value = Cut(text, "=");
  return options;
}

static struct ArrowArrayStream* Input(const Step* step) {
  static struct ArrowArrayStream rows;
  const char* items[kMaxItems];
  const lakevec_names columns = Names(Text(step, "with"), items);
  const lakevec_value name = {LAKEVEC_VALUE_TEXT, Text(step, "input"), strlen(Text(step, "input"))};
  const lakevec_filter where = {"input = ?", &name, 1};
  if (lakevec_scan(inputs, NULL, &columns, &where, &rows, &error)) Die(error.message);
  return &rows;
}

static void Warn(void* out, const char* message) { fprintf(out, "warning %s\n", message); }

static void PrintRow(const struct ArrowSchema* schema, const struct ArrowArray* batch,
                     int64_t row) {
  const char* separator = "";
  for (int64_t c = 0; c < schema->n_children; ++c) {
    const struct ArrowArray* column = batch->children[c];
    const int is_long = strcmp(schema->children[c]->format, "l") == 0;
    const int is_text = strcmp(schema->children[c]->format, "u") == 0;
    if (!is_long && !is_text && strcmp(schema->children[c]->format, "f") != 0) continue;
    const int64_t at = batch->offset + column->offset + row;
    const uint8_t* valid = column->buffers[0];
    printf("%s\"%s\": ", separator, schema->children[c]->name);
    separator = ", ";
    if (valid != NULL && (valid[at / 8] >> (at % 8) & 1) == 0) {
      printf("null");
    } else if (is_text) {
      const int32_t* ends = column->buffers[1];
      printf("\"%.*s\"", ends[at + 1] - ends[at], (const char*)column->buffers[2] + ends[at]);
    } else if (is_long) {
      printf("%" PRId64, ((const int64_t*)column->buffers[1])[at]);
    } else {
      printf("%g", ((const float*)column->buffers[1])[at]);
    }
  }
}

static void PrintRows(struct ArrowArrayStream* rows) {
  struct ArrowSchema schema;
  if (rows->get_schema(rows, &schema)) Die(rows->get_last_error(rows));
  const char* separator = "";
  printf("result [");
  for (struct ArrowArray batch;; batch.release(&batch)) {
    if (rows->get_next(rows, &batch)) Die(rows->get_last_error(rows));
    if (batch.release == NULL) break;
    for (int64_t row = 0; row < batch.length; ++row, separator = ", ") {
      printf("%s{", separator);
      PrintRow(&schema, &batch, row);
      printf("}");
    }
  }
  puts("]");
  schema.release(&schema);
  rows->release(rows);
}

/* What a step may give. A call fills at most one of these, and the others stay negative or null. */
typedef struct {
  lakevec_commit commit;
  lakevec_upsert_counts counts; /* An upsert fills this too. */
  lakevec_maintenance maintenance;
  lakevec_expiry expiry;
  int64_t number;
  double share;
  lakevec_buffers* json;
  struct ArrowArrayStream rows;
} Outputs;

/* Gives the page of this number, counting from 1. */
static int Page(const lakevec_routes* routes, const lakevec_search_options* search, int64_t number,
                struct ArrowArrayStream* out) {
  lakevec_pages* pages = NULL;
  int code = lakevec_pages_open(table, NULL, routes, search, &pages, &error);
  for (; code == LAKEVEC_OK && number > 0; --number) {
    if (out->release != NULL) out->release(out);
    code = lakevec_pages_next(pages, NULL, out, &error);
  }
  lakevec_pages_free(pages);
  return code;
}

/* `text` is a snapshot's id or a tag, or NULL for the latest state. */
static lakevec_point_in_time State(const char* text) {
  const int64_t id = text != NULL ? atoll(text) : 0;
  const lakevec_point_in_time at = {sizeof at, id, id == 0 ? text : NULL, 0};
  return at;
}

/* Gives the copy's info. */
static int Copy(const Step* step, lakevec_place place, lakevec_buffers** out) {
  char location[1024];
  snprintf(location, sizeof location, "%s%s", place.location, Text(step, "name"));
  place.location = location;
  const lakevec_point_in_time at = State(Text(step, "tag"));
  const lakevec_copy_options options = {.struct_size = sizeof options,
                                        .at = &at,
                                        .buckets = Number(step, "buckets"),
                                        .index = Text(step, "index")};
  lakevec_table* copy = NULL;
  int code = lakevec_copy_to(table, NULL, &place, &options, &copy, &error);
  if (code == LAKEVEC_OK) code = lakevec_info(copy, NULL, out, &error);
  lakevec_table_free(copy);
  return code;
}

#define IS(text) (strcmp(step->operation, text) == 0)
#define HAS(key) (Text(step, key) != NULL)

/* Runs a step that has text or pages. `query` is NULL if the step has none. */
static int RunRoutes(const Step* step, const lakevec_vectors* query,
                     const lakevec_search_options* search, Outputs* out) {
  const char* text = Text(step, "text");
  const char* columns[kMaxItems];
  const lakevec_keywords keywords = {sizeof keywords,
                                     {&text, 1},
                                     Names(Text(step, "text_column"), columns),
                                     HAS("all_words"),
                                     HAS("phrases")};
  lakevec_route items[] = {{.struct_size = sizeof items[0], .vectors = query},
                           {.struct_size = sizeof items[0], .keywords = &keywords}};
  if (HAS("weights") &&
      sscanf(Text(step, "weights"), "%lf,%lf", &items[0].weight, &items[1].weight) != 2)
    Die("bad weights");
  const lakevec_routes routes = {.struct_size = sizeof routes,
                                 .items = query != NULL ? &items[0] : &items[1],
                                 .count = query != NULL && text != NULL ? 2 : 1,
                                 .ranker = Text(step, "ranker"),
                                 .show_routes = HAS("show_routes"),
                                 .exclude = HAS("input") ? Input(step) : NULL};
  if (IS("pages")) return Page(&routes, search, Number(step, "page"), &out->rows);
  if (IS("explain"))
    return lakevec_explain_routes(table, NULL, &routes, search, &out->json, &error);
  if (query == NULL && !HAS("input"))
    return lakevec_search_keywords(table, NULL, &keywords, search, &out->rows, &error);
  return lakevec_search_routes(table, NULL, &routes, search, &out->rows, &error);
}

static int Run(const Step* step, const char* location, Outputs* out) {
  const lakevec_place place = {.struct_size = sizeof place,
                               .location = location,
                               .warnings = {.warn = Warn, .state = stdout}};
  const char* id = Text(step, "commit_id");
  const char* name = Text(step, "name");
  const char* items[kMaxItems];
  const char* column_items[kMaxItems];
  lakevec_option pair;
  const lakevec_names columns = Names(Text(step, "columns"), column_items);
  const double mmr = HAS("mmr") ? atof(Text(step, "mmr")) : 0;
  const lakevec_search_options search = {.struct_size = sizeof search,
                                         .k = Number(step, IS("pages") ? "size" : "k"),
                                         .columns = HAS("columns") ? &columns : NULL,
                                         .where = {.sql = Text(step, "where")},
                                         .group_by = Text(step, "group_by"),
                                         .group_size = Number(step, "group_size"),
                                         .mmr = HAS("mmr") ? &mmr : NULL,
                                         .candidates = Number(step, "candidates")};
  float values[2];
  const lakevec_vectors query = {values, 1, 2};
  if (HAS("query") && sscanf(Text(step, "query"), "%f,%f", &values[0], &values[1]) != 2)
    Die("bad query");

  if (IS("create")) {
    const lakevec_create_options options = {.struct_size = sizeof options,
                                            .primary_key = Names(Text(step, "primary_key"), items),
                                            .metric = Text(step, "metric")};
    return lakevec_create(&place, NULL, Input(step), &options, &table, &error);
  }
  if (IS("open")) {
    lakevec_table_free(table);
    return lakevec_open(&place, NULL, &table, &error);
  }
  if (IS("upsert")) {
    const lakevec_upsert_options options = {
        sizeof options, id, HAS("missing"), {.sql = Text(step, "replace_where")}, &out->counts};
    return lakevec_upsert_with(table, NULL, Input(step), &options, &out->commit, &error);
  }
  if (HAS("set")) {
    const lakevec_options set = Pair(Text(step, "set"), &pair);
    return lakevec_update_where(table, NULL, id, &set, &search.where, &out->commit, &error);
  }
  if (IS("update")) return lakevec_update(table, NULL, id, Input(step), &out->commit, &error);
  if (IS("delete") && HAS("where")) {
    return lakevec_delete_where_once(table, NULL, id, &search.where, &out->commit, &error);
  }
  if (IS("delete")) return lakevec_delete_once(table, NULL, id, Input(step), &out->commit, &error);
  if (IS("restore")) {
    const lakevec_point_in_time at = {sizeof at, Number(step, "snapshot"), Text(step, "tag"), 0};
    return lakevec_restore(table, NULL, id, &at, &out->commit, &error);
  }
  if (IS("add_column")) return lakevec_add_column(table, NULL, name, Text(step, "type"), &error);
  if (IS("rename_column")) {
    return lakevec_rename_column(table, NULL, name, Text(step, "new_name"), &error);
  }
  if (IS("drop_column")) return lakevec_drop_column(table, NULL, name, &error);
  if (IS("set_options")) {
    const lakevec_options options = Pair(Text(step, "options"), &pair);
    const lakevec_names reset = Names(Text(step, "reset"), items);
    return lakevec_set_options(table, NULL, &options, &reset, &error);
  }
  if (IS("add_index")) {
    const lakevec_index_options options = {sizeof options,
                                           Text(step, "vector"),
                                           Text(step, "metric"),
                                           Text(step, "index"),
                                           Pair(Text(step, "index_options"), &pair),
                                           HAS("replace"),
                                           0};
    return lakevec_add_index(table, NULL, &options, &out->commit, &error);
  }
  if (IS("add_text_index")) {
    const lakevec_names names = Names(Text(step, "column"), items);
    const lakevec_text_index_options options = {sizeof options, Text(step, "language"),
                                                HAS("replace")};
    return lakevec_add_text_index(table, NULL, &names, &options, &out->commit, &error);
  }
  if (IS("drop_index")) return lakevec_drop_index(table, NULL, NULL, &out->commit, &error);
  if (IS("compact")) return lakevec_compact(table, NULL, HAS("full"), &out->commit, &error);
  if (IS("maintain")) return lakevec_maintain(table, NULL, &out->maintenance, &error);
  if (IS("expire")) {
    const int64_t age = Number(step, "older_than");
    const int64_t orphan_age = Number(step, "orphans_older_than");
    const lakevec_expire_options options = {
        sizeof options, Number(step, "retain_last"), HAS("older_than") ? &age : NULL,
        HAS("orphans_older_than") ? &orphan_age : NULL, HAS("dry_run")};
    return lakevec_expire(table, NULL, &options, &out->expiry, &error);
  }
  if (IS("create_tag")) {
    return lakevec_create_tag(table, NULL, name, Number(step, "snapshot"), &out->number, &error);
  }
  if (IS("delete_tag")) return lakevec_delete_tag(table, NULL, name, &error);
  if (IS("claim")) return lakevec_claim(table, NULL, &out->commit, &error);
  if (IS("release")) return lakevec_release(table, NULL, HAS("keep_index"), &out->commit, &error);
  if (IS("count") && HAS("where"))
    return lakevec_count_where(table, NULL, &search.where, &out->number, &error);
  if (IS("count")) return lakevec_count(table, NULL, &out->number, &error);
  if (IS("scan"))
    return lakevec_scan(table, NULL, search.columns, &search.where, &out->rows, &error);
  if (IS("get")) return lakevec_get(table, NULL, Input(step), search.columns, &out->rows, &error);
  if (IS("history")) return lakevec_history(table, NULL, &out->rows, &error);
  if (IS("snapshots")) return lakevec_snapshots(table, NULL, &out->rows, &error);
  if (IS("tags")) return lakevec_tags(table, NULL, &out->rows, &error);
  if (IS("changes")) {
    const lakevec_point_in_time since = State(Text(step, "since"));
    const lakevec_point_in_time until = State(Text(step, "until"));
    return lakevec_changes(table, NULL, &since, &until, search.columns, &out->rows, &error);
  }
  if (IS("copy_to")) return Copy(step, place, &out->json);
  if (IS("counters")) return lakevec_counters(NULL, &out->json, &error);
  if (IS("info")) return lakevec_info(table, NULL, &out->json, &error);
  if (IS("verify")) return lakevec_verify(table, NULL, &out->json, &error);
  if (IS("warm")) return lakevec_warm(table, NULL, &error);
  if (HAS("text") || IS("pages"))
    return RunRoutes(step, HAS("query") ? &query : NULL, &search, out);
  if (IS("search") && HAS("input")) {
    const int64_t counts[] = {2};
    return lakevec_search_excluding(table, NULL, &query, &search, Input(step), counts, &out->rows,
                                    &error);
  }
  if (IS("search")) return lakevec_search(table, NULL, &query, &search, &out->rows, &error);
  if (IS("explain")) return lakevec_explain(table, NULL, &query, &search, &out->json, &error);
  if (IS("join")) {
    const lakevec_names left_columns = Names(Text(step, "left_columns"), items);
    const lakevec_join_options join = {sizeof join,
                                       Text(step, "on"),
                                       HAS("how"),
                                       Pair(Text(step, "match"), &pair),
                                       Text(step, "suffix"),
                                       Text(step, "exclude"),
                                       HAS("left_columns") ? &left_columns : NULL};
    return lakevec_join(table, NULL, Input(step), &join, &search, &out->rows, &error);
  }
  if (IS("duplicates")) {
    const double max_distance = atof(Text(step, "max_distance"));
    return lakevec_duplicates(table, NULL, max_distance, &search, &out->rows, &error);
  }
  if (!IS("recall")) Die("unknown operation");
  return lakevec_recall(table, NULL, HAS("query") ? &query : NULL, &search, &out->share, &error);
}

static void Print(Outputs* out) {
  if (out->commit.rows >= 0) {
    printf("result {\"snapshot_id\": %" PRId64 ", \"rows\": %" PRId64 ", \"inserted\": %" PRId64
           ", \"replaced\": %" PRId64 ", \"deleted\": %" PRId64 "}\n",
           out->commit.snapshot_id, out->commit.rows, out->counts.inserted, out->counts.replaced,
           out->counts.deleted);
  } else if (out->maintenance.snapshot_id >= 0) {
    printf("result {\"snapshot_id\": %" PRId64 ", \"expired_snapshots\": %" PRId64 "}\n",
           out->maintenance.snapshot_id, out->maintenance.expired_snapshots);
  } else if (out->expiry.snapshots >= 0) {
    printf("result {\"snapshots\": %" PRId64 ", \"files\": %" PRId64 ", \"orphans\": %" PRId64
           "}\n",
           out->expiry.snapshots, out->expiry.files, out->expiry.orphans);
  } else if (out->number >= 0) {
    printf("result %" PRId64 "\n", out->number);
  } else if (out->share >= 0) {
    printf("result %g\n", out->share);
  } else if (out->json != NULL) {
    printf("result %s\n", (const char*)out->json->items[0].data);
    lakevec_buffers_free(out->json);
  } else if (out->rows.release != NULL) {
    PrintRows(&out->rows);
  } else {
    puts("result null");
  }
}

int main(int argc, char** argv) {
  FILE* script = argc == 4 ? fopen(argv[1], "r") : NULL;
  if (script == NULL) Die("usage: driver SCRIPT INPUTS NEW_FOLDER");
  const lakevec_place place = {.struct_size = sizeof place, .location = argv[2]};
  if (lakevec_open(&place, NULL, &inputs, &error)) Die(error.message);
  for (char line[1024]; fgets(line, sizeof line, script) != NULL;) {
    if (line[0] < 'a' || line[0] > 'z') continue;
    const Step step = Parse(line);
    Outputs out = {.commit = {.rows = -1},
                   .maintenance = {.struct_size = sizeof out.maintenance, .snapshot_id = -1},
                   .expiry = {.struct_size = sizeof out.expiry, .snapshots = -1},
                   .number = -1,
                   .share = -1};
    const int code = Run(&step, argv[3], &out);
    if (code == LAKEVEC_OK) {
      Print(&out);
    } else {
      printf("error %d %s\n", code, error.message);
    }
  }
  lakevec_table_free(table);
  lakevec_table_free(inputs);
  return fclose(script);
}
