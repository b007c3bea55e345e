package lakevec;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Owns a native object. Any thread may close it at any time: it is freed when the calls that are
 * using it have returned, and later ones throw IllegalStateException.
 */
public abstract class Handle implements AutoCloseable {
  private static final AtomicLong LIVE = new AtomicLong();

  private final long address;
  private final LongConsumer free;
  private int users = 1; // Counts the running calls, plus one until the handle is closed.
  private boolean closed;

  Handle(long address, LongConsumer free) {
    this.address = address;
    this.free = free;
    LIVE.incrementAndGet();
  }

  /** How many handles of this process have not been freed. */
  public static long live() {
    return LIVE.get();
  }

  /** Runs {@code call} with the handle's address, or 0 for null, and keeps it alive meanwhile. */
  static <T> T with(Handle handle, LongFunction<T> call) {
    if (handle == null) {
      return call.apply(0);
    }
    synchronized (handle) {
      if (handle.closed) {
        throw new IllegalStateException(handle.getClass().getSimpleName() + " is closed");
      }
      handle.users++;
    }
    try {
      return call.apply(handle.address);
    } finally {
      handle.leave();
    }
  }

  private synchronized void leave() {
    if (--users == 0) {
      free.accept(address);
      LIVE.decrementAndGet();
    }
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      leave();
    }
  }
}
