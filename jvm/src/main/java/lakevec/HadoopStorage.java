package lakevec;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * A Storage over Hadoop's file systems. Native threads call it too, so every call takes on the
 * Hadoop user and the class loader of the thread that made this object.
 */
public final class HadoopStorage extends StreamStorage<FSDataInputStream> {
  private final Configuration configuration;
  private final boolean remote;
  private final HadoopCaller caller = new HadoopCaller();

  /** A storage whose reads are overlapped. */
  public HadoopStorage(Configuration configuration) throws IOException {
    this(configuration, true);
  }

  /** {@code remote} is what {@link #isRemote} returns. */
  public HadoopStorage(Configuration configuration, boolean remote) throws IOException {
    this.configuration = configuration;
    this.remote = remote;
  }

  /** Something to do with a path and its file system. */
  public interface Action<T> {
    T run(FileSystem files, Path path) throws IOException;
  }

  /** Runs an action as the user who made this object. */
  public <T> T at(String location, Action<T> action) throws IOException {
    Path path = new Path(location);
    return caller.run(() -> action.run(path.getFileSystem(configuration), path));
  }

  @Override
  public boolean isRemote() {
    return remote;
  }

  @Override
  public Status stat(String path) throws IOException {
    FileStatus status = at(path, FileSystem::getFileStatus);
    return new Status(status.getLen(), status.getModificationTime(), status.isDirectory());
  }

  @Override
  public List<String> list(String folder) throws IOException {
    FileStatus[] entries = at(folder, FileSystem::listStatus);
    return Arrays.stream(entries).map(entry -> entry.getPath().getName()).toList();
  }

  @Override
  protected FSDataInputStream open(String path) throws IOException {
    return at(path, FileSystem::open);
  }

  @Override
  protected void readFully(FSDataInputStream stream, long offset, byte[] out, int length)
      throws IOException {
    caller.run(
        () -> {
          stream.readFully(offset, out, 0, length);
          return null;
        });
  }
}
