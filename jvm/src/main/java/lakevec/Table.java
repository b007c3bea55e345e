package lakevec;

import static lakevec.Native.utf8;

import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * A Paimon table, which any number of threads may share. Each method calls the function of
 * lakevec.h that has its name, and that header says more of what it does.
 *
 * <p>Rows and keys go in as the address of an ArrowArrayStream, which is consumed. Arrow Java's
 * {@code Data.exportArrayStream} fills one, and {@link Rows#stream} gives one.
 *
 * <p>A commit id may be null. For a week, a write with the same id is not applied again, so a write
 * whose outcome is unknown can simply be repeated.
 */
public final class Table extends Handle {
  /** A snapshot, by its id, a tag or a time. At most one is set; the others are 0 or null. */
  public record PointInTime(long snapshot, String tag, long asOfMillis) implements Serializable {
    public static final PointInTime LATEST = new PointInTime(0, null, 0);
  }

  /**
   * The arguments of an upsert, apart from its rows.
   *
   * @param missingAsNull if false, it is an error if the rows lack a column
   * @param replaceWhere null, or a filter. The same commit deletes the rows that pass it and are
   *     not among the new ones
   */
  public record UpsertOptions(String commitId, boolean missingAsNull, Filter replaceWhere) {}

  /**
   * A vector index: its column, metric, type and options. A null text means the default.
   *
   * @param side whether it is a side index, or null for Paimon's own index where that is possible
   */
  public record IndexOptions(
      String vector, String metric, String index, Map<String, String> options, Boolean side) {
    public IndexOptions(String vector, String metric, String index, Map<String, String> options) {
      this(vector, metric, index, options, null);
    }

    private byte[][] names() {
      return utf8(Stream.of(vector, metric, index).map(name -> name == null ? "" : name).toList());
    }
  }

  /**
   * The arguments of a join, apart from those of its search.
   *
   * @param on the left column of vectors, or null if there is only one
   * @param keepUnmatched makes a left join, in which a row without hits comes once, with nulls
   * @param match maps left columns to columns of the table that must equal them. A key may end in
   *     another comparison, as {@code "budget >="} does
   * @param suffix for a column whose name the left rows have too, or null for "_right"
   * @param exclude a left column of lists of keys that its row may not get, or null
   * @param leftColumns those to return, or null for all
   */
  public record JoinOptions(
      String on,
      boolean keepUnmatched,
      Map<String, String> match,
      String suffix,
      String exclude,
      List<String> leftColumns) {}

  /**
   * What to copy, and what is to differ in the copy. If anything is, the rows are loaded and
   * indexed anew. Otherwise the files are copied as they are.
   *
   * @param at the state to copy. {@link PointInTime#LATEST} means what the table reads
   * @param buckets 0 for the table's own number
   * @param index null for the table's own. Its {@code side} does not apply
   * @param options the table options that are to differ
   */
  public record CopyOptions(
      PointInTime at, long buckets, IndexOptions index, Map<String, String> options) {
    public static final CopyOptions SAME = new CopyOptions(PointInTime.LATEST, 0, null, Map.of());
  }

  /**
   * The outcome of a write.
   *
   * @param snapshotId a snapshot that shows the write, or 0 if the table has none
   * @param inserted the keys of an upsert that had no row. It is 0 for other writes, and for a
   *     repeated commit id
   * @param replaced likewise, the keys that had one
   * @param deleted likewise, the other rows that its filter of rows to replace removed
   */
  public record Commit(long snapshotId, long rows, long inserted, long replaced, long deleted) {}

  /** What {@link #maintain} did, and the table's latest snapshot afterwards. */
  public record Maintenance(
      long snapshotId,
      long recoveredCommits,
      long publishedFiles,
      long builtPayloads,
      long createdTags,
      long expiredTags,
      long expiredPartitions,
      long expiredConsumers,
      long expiredSnapshots) {}

  /**
   * What {@link #expire} removed.
   *
   * @param orphans those of the files that no snapshot named
   * @param bytes the size of the files, and of the snapshots' own
   */
  public record Expiry(long snapshots, long files, long orphans, long bytes) {}

  /** A snapshot as splits, with the schema that a {@link Worker} needs. */
  public record Plan(long snapshotId, String schemaJson, List<byte[]> splits) {
    private static Plan of(byte[][] parts) {
      return new Plan(
          Long.parseLong(Native.string(parts[0])),
          Native.string(parts[1]),
          List.of(Arrays.copyOfRange(parts, 2, parts.length)));
    }
  }

  private Table(long address) {
    super(address, Native::freeTable);
  }

  /** Opens a table whose warnings go to the System.Logger named "lakevec". */
  public static Table open(String location, Engine engine, Storage storage, PointInTime at) {
    return open(location, engine, storage, at, null);
  }

  /** Opens a table whose side index, if it has one, is in the table's folder. */
  public static Table open(
      String location, Engine engine, Storage storage, PointInTime at, Consumer<String> onWarning) {
    return open(location, engine, storage, at, onWarning, null);
  }

  /**
   * Opens a table.
   *
   * @param storage null for a local table or one on S3. Changes need a {@link Storage.Writable}
   * @param onWarning gets each warning on the calling thread, before the call returns. An exception
   *     from it is printed, and does not fail the call. If it is null, warnings are logged
   * @param indexDir the side index's folder, or null for lakevec-index in the table's
   */
  public static Table open(
      String location,
      Engine engine,
      Storage storage,
      PointInTime at,
      Consumer<String> onWarning,
      String indexDir) {
    Callbacks callbacks = Callbacks.of(storage);
    Warnings warnings = new Warnings(onWarning);
    byte[] path = utf8(location);
    byte[] tag = utf8(at.tag());
    return new Table(
        with(
            engine,
            e ->
                Native.open(
                    path,
                    e,
                    callbacks,
                    warnings,
                    at.snapshot(),
                    tag,
                    at.asOfMillis(),
                    utf8(indexDir))));
  }

  /** Makes a table whose warnings go to the System.Logger named "lakevec". */
  public static Table create(
      String location,
      Engine engine,
      Task task,
      long rows,
      List<String> primaryKey,
      List<String> partitionBy,
      String metric,
      Map<String, String> options) {
    return create(location, engine, task, rows, primaryKey, partitionBy, metric, options, null);
  }

  /** Makes a table of the stream's rows. A null metric is cosine. See also {@link #open}. */
  public static Table create(
      String location,
      Engine engine,
      Task task,
      long rows,
      List<String> primaryKey,
      List<String> partitionBy,
      String metric,
      Map<String, String> options,
      Consumer<String> onWarning) {
    Warnings warnings = new Warnings(onWarning);
    byte[] path = utf8(location);
    byte[][] key = utf8(primaryKey);
    byte[][] partition = utf8(partitionBy);
    Call<Long> create =
        (e, t) ->
            Native.create(path, e, warnings, t, rows, key, partition, utf8(metric), utf8(options));
    return new Table(call(engine, task, create));
  }

  public String schemaJson() {
    return Native.string(with(this, Native::schema));
  }

  // Changing rows.

  public Commit upsert(Task task, long rows) {
    return upsert(task, rows, new UpsertOptions(null, false, null));
  }

  public Commit upsert(Task task, long rows, UpsertOptions options) {
    Filter replace = options.replaceWhere() == null ? Filter.NONE : options.replaceWhere();
    byte[] id = utf8(options.commitId());
    boolean fills = options.missingAsNull();
    return commit(
        task, (table, t) -> Native.upsert(table, t, rows, id, fills, replace.sql, replace.values));
  }

  /** Changes only the columns that the rows have. Keys that are absent are skipped. */
  public Commit update(Task task, long rows, String commitId) {
    return commit(task, (table, t) -> Native.update(table, t, rows, utf8(commitId)));
  }

  /**
   * SQL's UPDATE. {@code set} maps each column to SQL over the row as it was. Its ? marks, in the
   * map's order, take the first of the filter's values.
   */
  public Commit updateWhere(Task task, Map<String, String> set, Filter where, String commitId) {
    return commit(
        task,
        (table, t) ->
            Native.updateWhere(table, t, utf8(set), where.sql, where.values, utf8(commitId)));
  }

  public Commit delete(Task task, long keys) {
    return delete(task, keys, null);
  }

  public Commit delete(Task task, long keys, String commitId) {
    return commit(task, (table, t) -> Native.delete(table, t, keys, utf8(commitId)));
  }

  public Commit deleteWhere(Task task, Filter where, String commitId) {
    return commit(
        task, (table, t) -> Native.deleteWhere(table, t, where.sql, where.values, utf8(commitId)));
  }

  /**
   * Commits the rows of an earlier snapshot. The columns and the history stay as they are, unless
   * the latest snapshot lacks files. A table that was opened at {@code at} can do this too.
   */
  public Commit restore(Task task, PointInTime at, String commitId) {
    byte[] tag = utf8(at.tag());
    byte[] id = utf8(commitId);
    return commit(
        task, (table, t) -> Native.restore(table, t, at.snapshot(), tag, at.asOfMillis(), id));
  }

  // Changing the schema.

  /** The type is SQL, such as "DOUBLE". The column is null in existing rows. */
  public void addColumn(Task task, String name, String type) {
    run(task, (table, t) -> Native.addColumn(table, t, utf8(name), utf8(type)));
  }

  public void renameColumn(Task task, String name, String newName) {
    run(task, (table, t) -> Native.renameColumn(table, t, utf8(name), utf8(newName)));
  }

  public void dropColumn(Task task, String name) {
    run(task, (table, t) -> Native.dropColumn(table, t, utf8(name)));
  }

  /** Sets table options and removes those in {@code reset}, in one change. */
  public void setOptions(Task task, Map<String, String> options, List<String> reset) {
    run(task, (table, t) -> Native.setOptions(table, t, utf8(options), utf8(reset)));
  }

  /** With {@code replace}, an existing index is replaced, and its settings are the defaults. */
  public Commit addIndex(Task task, IndexOptions index, boolean replace) {
    int side = index.side() == null ? 0 : index.side() ? 1 : -1;
    return commit(
        task,
        (table, t) ->
            Native.addIndex(table, t, index.names(), utf8(index.options()), replace, side));
  }

  /**
   * Divides the building of a side index into splits for {@link Worker#buildSegment}. Without
   * {@code replace}, a side index that the column has is brought up to date.
   *
   * @param segmentRows the most rows in a split, unless one file has more, or 0 for 2^22
   */
  public Plan planIndex(IndexOptions index, boolean replace, long segmentRows) {
    return Plan.of(
        with(
            this,
            table ->
                Native.planIndex(
                    table, index.names(), utf8(index.options()), replace, segmentRows)));
  }

  /** Puts in use the segments that workers built for {@link #planIndex} with these arguments. */
  public void commitIndex(Task task, IndexOptions index, boolean replace, List<byte[]> segments) {
    byte[][] built = segments.toArray(byte[][]::new);
    run(
        task,
        (table, t) ->
            Native.commitIndex(table, t, index.names(), utf8(index.options()), replace, built));
  }

  /**
   * Builds a keyword index of each column, in the side index.
   *
   * @param language the stemmer's: "english", another of Snowball's, or "none". Null means that of
   *     the index being replaced, or else "english"
   */
  public Commit addTextIndex(Task task, List<String> columns, String language, boolean replace) {
    return commit(
        task, (table, t) -> Native.addTextIndex(table, t, utf8(columns), utf8(language), replace));
  }

  /** Removes a vector or text index. A null column means the vector column that searches use. */
  public Commit dropIndex(Task task, String column) {
    return commit(task, (table, t) -> Native.dropIndex(table, t, utf8(column)));
  }

  // Upkeep.

  /** Makes other writers' rows visible. {@code full} also merges each bucket into one level. */
  public Commit compact(Task task, boolean full) {
    return commit(task, (table, t) -> Native.compact(table, t, full));
  }

  public Maintenance maintain(Task task) {
    long[] done = call(this, task, Native::maintain);
    return new Maintenance(
        done[0], done[1], done[2], done[3], done[4], done[5], done[6], done[7], done[8]);
  }

  /**
   * Removes old snapshots, and the files that nothing needs any more.
   *
   * @param retainLast the snapshots to keep, or 0 to follow the table's options
   * @param olderThan null for the table's snapshot.time-retained
   * @param orphansOlderThan null for a day. It must be longer than any write that is under way
   * @param dryRun only counts what would be removed
   */
  public Expiry expire(
      Task task, long retainLast, Duration olderThan, Duration orphansOlderThan, boolean dryRun) {
    long snapshotAge = millis("olderThan", olderThan);
    long orphanAge = millis("orphansOlderThan", orphansOlderThan);
    Call<long[]> expire =
        (table, t) -> Native.expire(table, t, retainLast, snapshotAge, orphanAge, dryRun);
    long[] removed = call(this, task, expire);
    return new Expiry(removed[0], removed[1], removed[2], removed[3]);
  }

  /** Names a snapshot, or with 0 the latest, and keeps its files. Returns the snapshot's id. */
  public long createTag(Task task, String name, long snapshot) {
    return call(this, task, (table, t) -> Native.createTag(table, t, utf8(name), snapshot));
  }

  public void deleteTag(Task task, String name) {
    run(task, (table, t) -> Native.deleteTag(table, t, utf8(name)));
  }

  /** Makes lakevec the table's only compactor. Stop the table's other jobs first. */
  public Commit claim(Task task) {
    return commit(task, Native::claim);
  }

  /** Hands compaction back to other engines. It is {@link #close} that frees this object. */
  public Commit release(Task task, boolean keepIndex) {
    return commit(task, (table, t) -> Native.release(table, t, keepIndex));
  }

  // Reading.

  public long count(Task task) {
    return count(task, Filter.NONE);
  }

  public long count(Task task, Filter where) {
    return call(this, task, (table, t) -> Native.count(table, t, where.sql, where.values));
  }

  /** Both {@code columns} and {@code where} may be null. */
  public Rows scan(Task task, List<String> columns, Filter where) {
    return new Rows(new Search(1, columns, where).run(this, task, Native::scan));
  }

  /** The rows of the keys that exist, in the order of the keys. {@code columns} may be null. */
  public Rows get(Task task, long keys, List<String> columns) {
    return new Rows(call(this, task, (table, t) -> Native.get(table, t, keys, utf8(columns))));
  }

  /** A JSON object with the table's columns, levels, index coverage, tags and options. */
  public String info(Task task) {
    return Native.string(call(this, task, Native::info));
  }

  /** The "vector", "dimension", "metric" and "index" of {@link #info}, for any column or null. */
  public String vectorInfo(Task task, String column) {
    return Native.string(call(this, task, (table, t) -> Native.vectorInfo(table, t, utf8(column))));
  }

  /** The "text_indexes" of {@link #info}, with only their "column" and "language". */
  public String textInfo(Task task) {
    return Native.string(call(this, task, Native::textInfo));
  }

  /** Reads and checks every file. Returns a JSON object, whose "ok" is false if one is damaged. */
  public String verify(Task task) {
    return Native.string(call(this, task, Native::verify));
  }

  /** Loads what searches read, as far as the memory limit allows. */
  public void warm(Task task) {
    run(task, Native::warm);
  }

  // History and copies.

  /** One row for each operation whose snapshots are retained, oldest first. */
  public Rows history(Task task) {
    return new Rows(call(this, task, Native::history));
  }

  /** One row for each retained snapshot, oldest first. */
  public Rows snapshots(Task task) {
    return new Rows(call(this, task, Native::snapshots));
  }

  /** One row for each tag, with its snapshot. */
  public Rows tags(Task task) {
    return new Rows(call(this, task, Native::tags));
  }

  /**
   * A row for each key whose row differs between two states. Its "_change" is "insert", "update" or
   * "delete". Unless {@code columns} is null, only those are compared and returned.
   */
  public Rows changes(Task task, PointInTime since, PointInTime until, List<String> columns) {
    Call<Long> changes =
        (table, t) ->
            Native.changes(
                table,
                t,
                since.snapshot(),
                utf8(since.tag()),
                since.asOfMillis(),
                until.snapshot(),
                utf8(until.tag()),
                until.asOfMillis(),
                utf8(columns));
    return new Rows(call(this, task, changes));
  }

  /**
   * Copies one state of the table to a new folder, while its writers go on. If it fails, there is
   * no table.
   *
   * @param storage null for a local folder or one on S3
   */
  public void copyTo(Task task, String location, Storage.Writable storage, CopyOptions copy) {
    PointInTime at = copy.at();
    IndexOptions index =
        copy.index() == null ? new IndexOptions(null, null, null, Map.of()) : copy.index();
    run(
        task,
        (table, t) ->
            Native.copyTo(
                table,
                t,
                utf8(location),
                Callbacks.of(storage),
                new Warnings(null),
                at.snapshot(),
                utf8(at.tag()),
                at.asOfMillis(),
                copy.buckets(),
                index.names(),
                utf8(index.options()),
                utf8(copy.options())));
  }

  // Searching.

  public Rows search(Task task, Vectors queries, Search search) {
    return new Rows(
        search.run(
            this,
            task,
            (table, t, s) -> Native.search(table, t, queries.values(), queries.dim(), s)));
  }

  /**
   * As {@link #search}, but no query returns its own of {@code keys}. The first {@code counts[0]}
   * of those belong to the first query, and so on. With null for the counts, all belong to every
   * query.
   */
  public Rows searchExcluding(Task task, Vectors queries, Search search, long keys, long[] counts) {
    checkCounts(counts, queries.count());
    return new Rows(
        search.run(
            this,
            task,
            (table, t, s) ->
                Native.searchExcluding(
                    table, t, queries.values(), queries.dim(), s, keys, counts)));
  }

  /** Runs the search, and returns what it did as a JSON object. */
  public String explain(Task task, Vectors queries, Search search) {
    return Native.string(
        search.run(
            this,
            task,
            (table, t, s) -> Native.explain(table, t, queries.values(), queries.dim(), s)));
  }

  /** For each query in turn its hits by BM25, the best first. */
  public Rows searchKeywords(Task task, Keywords queries, Search search) {
    return searchRoutes(task, Routes.of(Route.of(queries)), search);
  }

  /** A hybrid search, or else the search of the one route. */
  public Rows searchRoutes(Task task, Routes routes, Search search) {
    return searchRoutes(task, routes, search, 0, null);
  }

  /** The same, without the keys that {@link #searchExcluding} would leave out. */
  public Rows searchRoutes(Task task, Routes routes, Search search, long keys, long[] counts) {
    return new Rows(routes.run(this, task, search, keys, counts, Native::searchRoutes));
  }

  /** Runs the search, and returns what it did as a JSON object. */
  public String explainRoutes(Task task, Routes routes, Search search) {
    return Native.string(routes.run(this, task, search, 0, null, Native::explainRoutes));
  }

  /** One query's hits, in pages of the search's k hits or groups. */
  public Pages pages(Task task, Routes routes, Search search) {
    return pages(task, routes, search, 0);
  }

  /** The same, without the rows of {@code keys}. */
  public Pages pages(Task task, Routes routes, Search search, long keys) {
    return new Pages(routes.run(this, task, search, keys, null, Native::openPages));
  }

  /** Each row of {@code left}, in order, beside each of its k nearest rows. */
  public Rows join(Task task, long left, JoinOptions join, Search search) {
    byte[] on = utf8(join.on());
    byte[][] match = utf8(join.match());
    byte[] suffix = utf8(join.suffix());
    byte[] exclude = utf8(join.exclude());
    byte[][] kept = utf8(join.leftColumns());
    boolean keeps = join.keepUnmatched();
    return new Rows(
        search.run(
            this,
            task,
            (table, t, s) ->
                Native.join(table, t, left, on, keeps, match, suffix, exclude, kept, s)));
  }

  /** Each pair of keys within a distance, once. The search's k and columns do not apply. */
  public Rows duplicates(Task task, double maxDistance, Search search) {
    return new Rows(
        search.run(this, task, (table, t, s) -> Native.duplicates(table, t, maxDistance, s)));
  }

  /** The share of an exact search's hits that this one finds. Null queries sample the table. */
  public double recall(Task task, Vectors queries, Search search) {
    float[] values = queries == null ? null : queries.values();
    int dim = queries == null ? 0 : queries.dim();
    return search.run(this, task, (table, t, s) -> Native.recall(table, t, values, dim, s));
  }

  public Plan plan() {
    return plan(null);
  }

  /** Plans a search of the column {@code vector}, or with null the default. */
  public Plan plan(String vector) {
    return Plan.of(with(this, table -> Native.plan(table, utf8(vector))));
  }

  /**
   * The splits that serve the search best. For a table of many buckets those may be the segments of
   * its table-wide index, which only lakevec's workers can read.
   */
  public Plan planFor(Search search) {
    return Plan.of(search.run(this, null, (table, t, s) -> Native.planSearch(table, s)));
  }

  /** A native method, given the addresses of a handle and a task. */
  private interface Call<T> {
    T run(long handle, long task);
  }

  /** The same, for a method without a result. */
  private interface VoidCall {
    void run(long table, long task);
  }

  private static <T> T call(Handle handle, Task task, Call<T> call) {
    return with(handle, h -> with(task, t -> call.run(h, t)));
  }

  private void run(Task task, VoidCall call) {
    call(
        this,
        task,
        (table, t) -> {
          call.run(table, t);
          return null;
        });
  }

  private Commit commit(Task task, Call<long[]> write) {
    long[] fields = call(this, task, write);
    return new Commit(fields[0], fields[1], fields[2], fields[3], fields[4]);
  }

  /** Native code reads one count for each query, unless {@code counts} is null. */
  static void checkCounts(long[] counts, int queries) {
    if (counts != null && counts.length != queries) {
      throw new IllegalArgumentException("there must be one count for each query");
    }
  }

  /** Native.expire takes -1 for an age that is not given. */
  private static long millis(String name, Duration age) {
    if (age != null && age.isNegative()) {
      throw new IllegalArgumentException(name + " is " + age + "; it must not be negative");
    }
    return age == null ? -1 : age.toMillis();
  }
}
