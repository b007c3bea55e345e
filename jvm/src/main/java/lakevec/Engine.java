package lakevec;

/** Threads, and one memory limit for work and cache. Null stands for the process-wide engine. */
public final class Engine extends Handle {
  /** Zero means every CPU, and half of the memory. */
  public Engine(int threads, long memoryLimit) {
    super(Native.newEngine(threads, memoryLimit), Native::freeEngine);
  }

  public long cachedBytes() {
    return with(this, Native::cachedBytes);
  }
}
