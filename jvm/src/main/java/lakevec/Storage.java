package lakevec;

import java.io.IOException;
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
}
