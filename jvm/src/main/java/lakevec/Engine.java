package lakevec;

/**
 * A thread pool, and one memory limit for both running calls and cached data: C's lakevec_runtime.
 * Wherever an engine is null, a process-wide one is used.
 */
public final class Engine extends Handle {
  /** Zero threads means every CPU. The limit is in bytes, and zero means half of the memory. */
  public Engine(int threads, long memoryLimit) {
    super(Native.newEngine(threads, memoryLimit), Native::freeEngine);
  }

  public long cachedBytes() {
    return with(this, Native::cachedBytes);
  }
}
