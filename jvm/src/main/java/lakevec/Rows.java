package lakevec;

/** A stream of batches in native memory, for one thread at a time. */
public final class Rows extends Handle {
  Rows(long address) {
    super(address, Native::freeRows);
  }

  /**
   * A struct of the next batch's columns, or null at the end. It must not be read after the next
   * call, or after closing: its memory is then gone.
   */
  public Column next() {
    return with(
        this,
        rows -> {
          long batch = Native.nextBatch(rows);
          return batch == 0 ? null : new Column(Native.schemaOf(rows), batch, 0);
        });
  }

  /**
   * The address of the ArrowArrayStream, for a consumer such as {@link Table#upsert} to move the
   * stream from. This object must be open until then, and must still be closed afterwards.
   */
  public long stream() {
    return with(this, rows -> rows);
  }
}
