package lakevec;

import java.util.List;
import java.util.function.Consumer;

/**
 * Searches splits. It needs only a table's location and schema, and reads no snapshot and no
 * manifest. Keep it between searches, since its files stay cached.
 */
public final class Worker extends Handle {
  /** The column that the table's searches use. The metric is cosine, l2 or inner_product. */
  public record VectorField(String name, int dim, String metric) {}

  /** A worker whose warnings go to the System.Logger named "lakevec". */
  public Worker(String location, Engine engine, Storage storage, String schemaJson) {
    this(location, engine, storage, schemaJson, null);
  }

  /**
   * Reads nothing, and fails if the schema has no column to search. {@code storage} and {@code
   * onWarning} are as for {@link Table#open}.
   */
  public Worker(
      String location,
      Engine engine,
      Storage storage,
      String schemaJson,
      Consumer<String> onWarning) {
    super(
        with(
            engine,
            e ->
                Native.newWorker(
                    Native.utf8(location),
                    e,
                    Callbacks.of(storage),
                    new Warnings(onWarning),
                    Native.utf8(schemaJson))),
        Native::freeWorker);
  }

  public VectorField vectorField() {
    byte[][] parts = with(this, Native::vectorField);
    return new VectorField(
        Native.string(parts[0]),
        Integer.parseInt(Native.string(parts[1])),
        Native.string(parts[2]));
  }

  /** Takes at least one PKVSPLIT. All must be of one snapshot, and no two of one bucket. */
  public Splits open(List<byte[]> splits) {
    byte[][] all = splits.toArray(byte[][]::new);
    return new Splits(with(this, worker -> Native.openSplits(worker, all)), all.length);
  }
}
