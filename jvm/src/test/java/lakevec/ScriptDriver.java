package lakevec;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;

/**
 * Runs python/tests/front_ends/script.txt through the Java binding, and prints each step's outcome
 * as that file describes. Arguments: the script, the table of inputs, and a new folder.
 */
public final class ScriptDriver {
  private final Table inputs;
  private final String location;
  private final Map<String, String> arguments = new HashMap<>(); // Of the current step.
  private final List<Rows> streams = new ArrayList<>(); // Closed after each step.
  private Table table;

  private ScriptDriver(Table inputs, String location) {
    this.inputs = inputs;
    this.location = location;
  }

  /** Fails if a native handle is left at the end. */
  public static void main(String[] paths) throws IOException {
    try (Table inputs = Table.open(paths[1], null, null, Table.PointInTime.LATEST)) {
      ScriptDriver driver = new ScriptDriver(inputs, paths[2]);
      Files.readAllLines(Path.of(paths[0])).stream()
          .filter(line -> line.matches("[a-z].*"))
          .forEach(driver::step);
      driver.table.close();
    }
    if (Handle.live() != 0) {
      throw new IllegalStateException(Handle.live() + " handles were not freed");
    }
  }

  private void step(String line) {
    String[] fields = line.split("; ");
    arguments.clear();
    for (int i = 1; i < fields.length; i++) {
      arguments.putAll(pair(fields[i]));
    }
    try {
      System.out.println("result " + run(fields[0]));
    } catch (LakevecException e) {
      System.out.println("error " + e.code().ordinal() + " " + e.getMessage());
    }
    streams.forEach(Rows::close);
    streams.clear();
  }

  private static Map<String, String> pair(String text) {
    return text == null ? Map.of() : Map.of(text.split("=", 2)[0], text.split("=", 2)[1]);
  }

  private static void warn(String message) {
    System.out.println("warning " + message);
  }

  private String text(String key) {
    return arguments.get(key);
  }

  private boolean has(String key) {
    return arguments.containsKey(key);
  }

  private long number(String key, long fallback) {
    return has(key) ? Long.parseLong(text(key)) : fallback;
  }

  private List<String> names(String key) {
    return has(key) ? List.of(text(key).split(",")) : null;
  }

  private Filter filter(String key) {
    return has(key) ? new Filter(text(key)) : null;
  }

  private Duration age(String key) {
    return has(key) ? Duration.ofMillis(number(key, 0)) : null;
  }

  /** The value is a snapshot's id or a tag. Without one, it is the latest state. */
  private Table.PointInTime state(String key) {
    return has(key) && text(key).matches("\\d+")
        ? new Table.PointInTime(number(key, 0), null, 0)
        : new Table.PointInTime(0, text(key), 0);
  }

  /** Returns the copy's info. */
  private String copy() {
    String place = location + text("name");
    Table.IndexOptions index =
        has("index") ? new Table.IndexOptions(null, null, text("index"), Map.of()) : null;
    table.copyTo(
        null,
        place,
        null,
        new Table.CopyOptions(state("tag"), number("buckets", 0), index, Map.of()));
    try (Table copy = Table.open(place, null, null, Table.PointInTime.LATEST)) {
      return copy.info(null);
    }
  }

  private long input() {
    Rows rows = inputs.scan(null, names("with"), new Filter("input = ?", text("input")));
    streams.add(rows);
    return rows.stream();
  }

  private Vectors query() {
    if (!has("query")) {
      return null;
    }
    List<String> values = names("query");
    return new Vectors(
        new float[] {Float.parseFloat(values.get(0)), Float.parseFloat(values.get(1))}, 2);
  }

  private Search search() {
    Search search =
        new Search(number(has("size") ? "size" : "k", 10), names("columns"), filter("where"))
            .withGroups(text("group_by"), number("group_size", 1))
            .withCandidates(number("candidates", 0));
    return has("mmr") ? search.withMmr(Double.parseDouble(text("mmr"))) : search;
  }

  private Keywords keywords() {
    List<String> columns = has("text_column") ? names("text_column") : List.of();
    return new Keywords(List.of(text("text")), columns, has("all_words"), has("phrases"));
  }

  private Routes routes() {
    List<Route> routes = new ArrayList<>();
    if (has("query")) {
      routes.add(Route.of(query()));
    }
    if (has("text")) {
      routes.add(Route.of(keywords()));
    }
    for (int i = 0; has("weights") && i < routes.size(); i++) {
      routes.set(i, routes.get(i).withWeight(Double.parseDouble(names("weights").get(i))));
    }
    return new Routes(routes, text("ranker"), has("show_routes"));
  }

  private Rows hits() {
    if (has("input")) {
      long[] counts = {2};
      return has("text")
          ? table.searchRoutes(null, routes(), search(), input(), counts)
          : table.searchExcluding(null, query(), search(), input(), counts);
    }
    if (!has("text")) {
      return table.search(null, query(), search());
    }
    return has("query")
        ? table.searchRoutes(null, routes(), search())
        : table.searchKeywords(null, keywords(), search());
  }

  private Rows page() {
    List<Rows> all = new ArrayList<>();
    try (Pages pages = table.pages(null, routes(), search())) {
      for (Rows page = pages.next(null); page != null; page = pages.next(null)) {
        all.add(page);
      }
    }
    streams.addAll(all);
    return all.get((int) number("page", 1) - 1);
  }

  /** Returns the step's result, which prints as JSON. */
  private Object run(String operation) {
    switch (operation) {
      case "create" ->
          table =
              Table.create(
                  location,
                  null,
                  null,
                  input(),
                  names("primary_key"),
                  List.of(),
                  text("metric"),
                  Map.of(),
                  ScriptDriver::warn);
      case "open" -> {
        table.close();
        table = Table.open(location, null, null, Table.PointInTime.LATEST, ScriptDriver::warn);
      }
      case "add_column" -> table.addColumn(null, text("name"), text("type"));
      case "rename_column" -> table.renameColumn(null, text("name"), text("new_name"));
      case "drop_column" -> table.dropColumn(null, text("name"));
      case "set_options" -> table.setOptions(null, pair(text("options")), names("reset"));
      case "delete_tag" -> table.deleteTag(null, text("name"));
      case "warm" -> table.warm(null);
      default -> {
        return runForResult(operation);
      }
    }
    return null;
  }

  private Object runForResult(String operation) {
    String id = text("commit_id");
    return switch (operation) {
      case "upsert" ->
          json(
              table.upsert(
                  null,
                  input(),
                  new Table.UpsertOptions(id, has("missing"), filter("replace_where"))));
      case "update" ->
          json(
              has("set")
                  ? table.updateWhere(null, pair(text("set")), new Filter(text("where")), id)
                  : table.update(null, input(), id));
      case "delete" ->
          json(
              has("where")
                  ? table.deleteWhere(null, filter("where"), id)
                  : table.delete(null, input(), id));
      case "restore" ->
          json(
              table.restore(
                  null, new Table.PointInTime(number("snapshot", 0), text("tag"), 0), id));
      case "add_index" ->
          json(
              table.addIndex(
                  null,
                  new Table.IndexOptions(
                      text("vector"), text("metric"), text("index"), pair(text("index_options"))),
                  has("replace")));
      case "add_text_index" ->
          json(table.addTextIndex(null, names("column"), text("language"), has("replace")));
      case "drop_index" -> json(table.dropIndex(null, null));
      case "compact" -> json(table.compact(null, has("full")));
      case "claim" -> json(table.claim(null));
      case "release" -> json(table.release(null, has("keep_index")));
      case "maintain" -> json(table.maintain(null));
      case "expire" ->
          json(
              table.expire(
                  null,
                  number("retain_last", 0),
                  age("older_than"),
                  age("orphans_older_than"),
                  has("dry_run")));
      case "create_tag" -> table.createTag(null, text("name"), number("snapshot", 0));
      case "count" -> has("where") ? table.count(null, filter("where")) : table.count(null);
      case "scan" -> json(table.scan(null, names("columns"), filter("where")));
      case "get" -> json(table.get(null, input(), names("columns")));
      case "history" -> json(table.history(null));
      case "snapshots" -> json(table.snapshots(null));
      case "tags" -> json(table.tags(null));
      case "changes" -> json(table.changes(null, state("since"), state("until"), names("columns")));
      case "copy_to" -> copy();
      case "counters" -> Engine.counters(null);
      case "info" -> table.info(null);
      case "verify" -> table.verify(null);
      case "search" -> json(hits());
      case "pages" -> json(page());
      case "explain" ->
          has("text")
              ? table.explainRoutes(null, routes(), search())
              : table.explain(null, query(), search());
      case "join" ->
          json(
              table.join(
                  null,
                  input(),
                  new Table.JoinOptions(
                      text("on"),
                      has("how"),
                      pair(text("match")),
                      text("suffix"),
                      text("exclude"),
                      names("left_columns")),
                  search()));
      case "duplicates" ->
          json(table.duplicates(null, Double.parseDouble(text("max_distance")), search()));
      case "recall" -> table.recall(null, query(), search());
      default -> throw new IllegalArgumentException("unknown operation " + operation);
    };
  }

  /** A record of numbers, such as Commit[snapshotId=2, rows=3], with its names in snake case. */
  private static String json(Record counts) {
    String members = counts.toString().replaceAll(".*\\[|\\]", "");
    String snakeCase = members.replaceAll("([A-Z])", "_$1").toLowerCase(Locale.ROOT);
    return "{" + snakeCase.replaceAll("(\\w+)=", "\"$1\": ") + "}";
  }

  private static String json(Column column, int row) {
    if (column.isNull(row)) {
      return "null";
    }
    return switch (column.format()) {
      case "l" -> "" + column.getLong(row);
      case "f" -> "" + column.getFloat(row);
      default -> "\"" + new String(column.getBytes(row), StandardCharsets.UTF_8) + "\"";
    };
  }

  private static String json(Rows rows) {
    try (rows) {
      StringJoiner all = new StringJoiner(", ", "[", "]");
      for (Column batch = rows.next(); batch != null; batch = rows.next()) {
        for (int row = 0; row < batch.length(); row++) {
          StringJoiner values = new StringJoiner(", ", "{", "}");
          for (Column column : batch.children) {
            if (List.of("l", "f", "u").contains(column.format())) {
              values.add("\"" + column.name() + "\": " + json(column, row));
            }
          }
          all.add(values.toString());
        }
      }
      return all.toString();
    }
  }
}
