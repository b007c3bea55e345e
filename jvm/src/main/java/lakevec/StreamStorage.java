package lakevec;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;

/** A Storage over streams that can seek. It keeps a few open, since opening costs a request. */
public abstract class StreamStorage<S extends InputStream> implements Storage, Closeable {
  private static final int MAX_IDLE = 16;
  private static final int PIECE_BYTES = 1 << 20;

  private record Idle<S>(String path, S stream) {}

  private final Deque<Idle<S>> idle = new ArrayDeque<>(); // Oldest first. Guarded by itself.
  private boolean closed;

  protected abstract S open(String path) throws IOException;

  /** Fills the first {@code length} bytes of {@code out}. */
  protected abstract void readFully(S stream, long offset, byte[] out, int length)
      throws IOException;

  @Override
  public void read(String path, long offset, ByteBuffer out) throws IOException {
    S stream = take(path);
    try {
      byte[] piece = new byte[Math.min(out.remaining(), PIECE_BYTES)];
      for (long at = offset; out.hasRemaining(); at += piece.length) {
        int length = Math.min(out.remaining(), piece.length);
        readFully(stream, at, piece, length);
        out.put(piece, 0, length);
      }
      stream = keep(path, stream);
    } finally {
      if (stream != null) {
        stream.close();
      }
    }
  }

  private S take(String path) throws IOException {
    synchronized (idle) {
      for (Idle<S> entry : idle) {
        if (entry.path().equals(path)) {
          idle.remove(entry);
          return entry.stream();
        }
      }
    }
    return open(path);
  }

  /**
   * Adds a stream to the idle ones. Returns one that the caller must close to make room, or null.
   */
  private S keep(String path, S stream) {
    synchronized (idle) {
      idle.add(new Idle<>(path, stream));
      return closed || idle.size() > MAX_IDLE ? idle.remove().stream() : null;
    }
  }

  /** Closes the idle streams. Reading still works, but keeps none. */
  @Override
  public void close() throws IOException {
    synchronized (idle) {
      closed = true;
      while (!idle.isEmpty()) {
        idle.remove().stream().close();
      }
    }
  }
}
