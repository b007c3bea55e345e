package lakevec;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * Where the engine reads a table that is not local, so that credentials stay in the JVM. Any thread
 * may call it. Each method throws FileNotFoundException if nothing is at the path.
 */
public interface Storage {
  /** What is at a path. */
  record Status(long size, long modifiedMillis, boolean isFolder) {}

  Status stat(String path) throws IOException;

  /** The names in a folder. */
  List<String> list(String folder) throws IOException;

  /** Fills all of {@code out}, which is valid only during the call. */
  void read(String path, long offset, ByteBuffer out) throws IOException;

  /**
   * Whether each call is a round trip over a network. The engine then reads as it does from S3: it
   * merges nearby ranges, and makes up to 96 calls at once, on threads beyond those of the task.
   */
  default boolean isRemote() {
    return false;
  }

  /** A Storage that the engine may also change. Writing a file makes any missing folders. */
  interface Writable extends Storage {
    /** Once the stream is closed, the file must be durable. */
    OutputStream create(String path) throws IOException;

    /**
     * Makes a whole file appear at once. Without {@code replace}, it returns false if the name is
     * taken. Commits to a table are safe only if that holds even in a race.
     */
    boolean put(String path, byte[] contents, boolean replace) throws IOException;

    /** Removes a file or an empty folder, if there is one. */
    void remove(String path) throws IOException;
  }
}
