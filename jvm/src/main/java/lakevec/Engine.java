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

  /**
   * A JSON object of numbers, for monitoring. They count what all tables of the process have done,
   * apart from "cached_bytes" and "memory_limit", which are those of the engine.
   */
  public static String counters(Engine engine) {
    return Native.string(with(engine, Native::counters));
  }
}
