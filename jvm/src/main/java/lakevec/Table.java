package lakevec;

import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * A Paimon primary-key table. Rows go in as the address of an ArrowArrayStream, which is consumed;
 * Arrow Java's {@code Data.exportArrayStream} fills one, and so does {@link Rows#stream}.
 */
public final class Table extends Handle {
  /** At most one member is set; the others are 0 or null. */
  public record PointInTime(long snapshot, String tag, long asOfMillis) {
    public static final PointInTime LATEST = new PointInTime(0, null, 0);
  }

  /** A snapshot that shows a write, and the rows that it counts. */
  public record Commit(long snapshotId, long rows) {}

  /** A snapshot as one PKVSPLIT for each bucket, with the schema that a {@link Worker} needs. */
  public record Plan(long snapshotId, String schemaJson, List<byte[]> splits) {}

  private Table(long address) {
    super(address, Native::freeTable);
  }

  /** With a null storage the table is local or on S3. Any other is only read. */
  public static Table open(String location, Engine engine, Storage storage, PointInTime at) {
    Callbacks callbacks = Callbacks.of(storage);
    byte[] tag = Native.utf8(at.tag());
    return new Table(
        with(
            engine,
            e ->
                Native.open(
                    Native.utf8(location), e, callbacks, at.snapshot(), tag, at.asOfMillis())));
  }

  /** Makes a table of the stream's rows. A null metric is cosine. */
  public static Table create(
      String location,
      Engine engine,
      Task task,
      long rows,
      List<String> primaryKey,
      List<String> partitionBy,
      String metric,
      Map<String, String> options) {
    byte[] path = Native.utf8(location);
    byte[][] key = Native.utf8(primaryKey);
    byte[][] partition = Native.utf8(partitionBy);
    return new Table(
        with(
            engine,
            e ->
                with(
                    task,
                    t ->
                        Native.create(
                            path,
                            e,
                            t,
                            rows,
                            key,
                            partition,
                            Native.utf8(metric),
                            Native.utf8(options)))));
  }

  public String schemaJson() {
    return Native.string(with(this, Native::schema));
  }

  public Commit upsert(Task task, long rows) {
    return commit(with(this, table -> with(task, t -> Native.upsert(table, t, rows))));
  }

  public Commit delete(Task task, long keys) {
    return commit(with(this, table -> with(task, t -> Native.delete(table, t, keys))));
  }

  private static Commit commit(long[] fields) {
    return new Commit(fields[0], fields[1]);
  }

  /** Both {@code columns} and {@code where} may be null. */
  public Rows scan(Task task, List<String> columns, Filter where) {
    return new Rows(new Search(1, columns, where).run(this, task, Native::scan));
  }

  public Rows search(Task task, Vectors queries, Search search) {
    return new Rows(
        search.run(
            this,
            task,
            (table, t, s) -> Native.search(table, t, queries.values(), queries.dim(), s)));
  }

  public Plan plan() {
    List<byte[]> parts = Arrays.asList(with(this, Native::plan));
    return new Plan(
        Long.parseLong(Native.string(parts.get(0))),
        Native.string(parts.get(1)),
        List.copyOf(parts.subList(2, parts.size())));
  }
}
