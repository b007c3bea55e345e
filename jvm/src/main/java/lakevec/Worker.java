package lakevec;

import java.util.List;

/** A table that is known only by its schema. Keep it, since it keeps its files warm. */
public final class Worker extends Handle {
  /** With a null storage the table is local or on S3. */
  public Worker(String location, Engine engine, Storage storage, String schemaJson) {
    super(
        with(
            engine,
            e ->
                Native.newWorker(
                    Native.utf8(location), e, Callbacks.of(storage), Native.utf8(schemaJson))),
        Native::freeWorker);
  }

  /** At least one PKVSPLIT, all of one snapshot, and no two of one bucket. */
  public Splits open(List<byte[]> splits) {
    byte[][] all = splits.toArray(byte[][]::new);
    return new Splits(with(this, worker -> Native.openSplits(worker, all)), all.length);
  }
}
