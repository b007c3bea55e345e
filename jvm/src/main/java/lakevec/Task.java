package lakevec;

/**
 * Groups calls, so that they can be cancelled together and their work counted. Every task argument
 * may be null.
 */
public final class Task extends Handle {
  /** What its searches have done so far. */
  public record Work(long rowsScanned, long bytesRead, long cacheHits, long cacheMisses) {}

  /**
   * Its calls use this many threads, counting the caller's. With zero, they use the engine's pool.
   */
  public Task(int threads) {
    super(Native.newTask(threads), Native::freeTask);
  }

  /** Makes its calls fail, running or later. An interrupt does not reach native code. */
  public void cancel() {
    with(
        this,
        task -> {
          Native.cancel(task);
          return null;
        });
  }

  public Work work() {
    long[] counts = with(this, Native::work);
    return new Work(counts[0], counts[1], counts[2], counts[3]);
  }
}
