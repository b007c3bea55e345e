package lakevec;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Something native. Any thread may close it at any time: it is freed when the calls that are using
 * it have returned, and later ones throw IllegalStateException.
 */
public abstract class Handle implements AutoCloseable {
  private static final AtomicLong LIVE = new AtomicLong();

  private final long address;
  private final LongConsumer free;
  private int users = 1; // The calls under way, and the owner until it closes.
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

  /** A null handle has the address 0. */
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
