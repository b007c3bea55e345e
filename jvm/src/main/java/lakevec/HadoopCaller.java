package lakevec;

import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * The Hadoop user and the class loader of the thread that made this object. The engine calls a
 * Storage from threads of its own, which have neither.
 */
public final class HadoopCaller {
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  private final UserGroupInformation user;

  public HadoopCaller() throws IOException {
    user = UserGroupInformation.getCurrentUser();
  }

  /** Runs an action on this thread, with that user and class loader. */
  public <T> T run(PrivilegedExceptionAction<T> action) throws IOException {
    Thread thread = Thread.currentThread();
    ClassLoader own = thread.getContextClassLoader();
    thread.setContextClassLoader(loader);
    try {
      return user.doAs(action);
    } catch (InterruptedException e) {
      thread.interrupt();
      throw new IOException(e);
    } finally {
      thread.setContextClassLoader(own);
    }
  }
}
