package lakevec;

import java.util.List;
import java.util.function.Consumer;

/**
 * Searches splits. It needs only a table's location and schema, and reads no snapshot and no
 * manifest. Keep it between searches, since its files stay cached.
 */
public final class Worker extends Handle {
  /** The column that a search of PKVSPLITs uses. The metric is cosine, l2 or inner_product. */
  public record VectorField(String name, int dim, String metric) {}

  /** A worker whose warnings go to the System.Logger named "lakevec". */
  public Worker(String location, Engine engine, Storage storage, String schemaJson) {
    this(location, engine, storage, schemaJson, null);
  }

  /** A worker for a table whose side index, if it has one, is in the table's folder. */
  public Worker(
      String location,
      Engine engine,
      Storage storage,
      String schemaJson,
      Consumer<String> onWarning) {
    this(location, engine, storage, schemaJson, onWarning, null);
  }

  /**
   * Reads nothing, and fails if the schema has no column to search. {@code storage}, {@code
   * onWarning} and {@code indexDir} are as for {@link Table#open}.
   */
  public Worker(
      String location,
      Engine engine,
      Storage storage,
      String schemaJson,
      Consumer<String> onWarning,
      String indexDir) {
    super(
        with(
            engine,
            e ->
                Native.newWorker(
                    Native.utf8(location),
                    e,
                    Callbacks.of(storage),
                    new Warnings(onWarning),
                    Native.utf8(schemaJson),
                    Native.utf8(indexDir))),
        Native::freeWorker);
  }

  public VectorField vectorField() {
    byte[][] parts = with(this, Native::vectorField);
    return new VectorField(
        Native.string(parts[0]),
        Integer.parseInt(Native.string(parts[1])),
        Native.string(parts[2]));
  }

  /** Indexes one split of {@link Table#planIndex}. The result is for {@link Table#commitIndex}. */
  public byte[] buildSegment(Task task, byte[] split) {
    return with(this, worker -> with(task, t -> Native.buildSegment(worker, t, split)));
  }

  /** Takes at least one split. All must be of one plan, and none may come twice. */
  public Splits open(List<byte[]> splits) {
    byte[][] all = splits.toArray(byte[][]::new);
    return new Splits(with(this, worker -> Native.openSplits(worker, all)), all.length);
  }
}
