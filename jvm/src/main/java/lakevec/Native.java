package lakevec;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.Map;
import java.util.stream.Stream;

/** The functions of lakevec.h. A handle is an address, and text is UTF-8. */
final class Native {
  private static final int ABI_VERSION = 1;

  static {
    Loader.load();
    if (abiVersion() < ABI_VERSION) {
      throw new UnsatisfiedLinkError(
          "lakevec's native library has ABI " + abiVersion() + "; this jar needs " + ABI_VERSION);
    }
  }

  private Native() {}

  static byte[] utf8(String text) {
    if (text != null && text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException("a name, a path or an option holds a NUL character");
    }
    return text == null ? null : text.getBytes(StandardCharsets.UTF_8);
  }

  static byte[][] utf8(Collection<String> texts) {
    return texts == null ? null : texts.stream().map(Native::utf8).toArray(byte[][]::new);
  }

  /** Keys and values take turns. */
  static byte[][] utf8(Map<String, String> options) {
    return utf8(
        options.entrySet().stream().flatMap(e -> Stream.of(e.getKey(), e.getValue())).toList());
  }

  static String string(byte[] utf8) {
    return new String(utf8, StandardCharsets.UTF_8);
  }

  static native int abiVersion();

  static native ByteBuffer memory(long address, long size);

  static native byte[] text(long address);

  static native long newEngine(int threads, long memoryLimit);

  static native long cachedBytes(long engine);

  static native void freeEngine(long engine);

  static native long newTask(int threads);

  static native void cancel(long task);

  static native long[] work(long task);

  static native void freeTask(long task);

  static native long newSearch(
      long k,
      byte[][] columns,
      byte[] sql,
      byte[][] values,
      double recall,
      byte[][] options,
      long shortlist);

  static native void freeSearch(long search);

  static native long schemaOf(long rows);

  static native long nextBatch(long rows);

  static native void freeRows(long rows);

  static native long create(
      byte[] location,
      long engine,
      long task,
      long rows,
      byte[][] key,
      byte[][] partitionBy,
      byte[] metric,
      byte[][] options);

  static native long open(
      byte[] location, long engine, Callbacks storage, long snapshot, byte[] tag, long asOfMillis);

  static native void freeTable(long table);

  static native byte[] schema(long table);

  static native long[] upsert(long table, long task, long rows);

  static native long[] delete(long table, long task, long keys);

  static native long scan(long table, long task, long search);

  static native long search(long table, long task, float[] queries, int dim, long search);

  static native byte[][] plan(long table);

  static native long newWorker(byte[] location, long engine, Callbacks storage, byte[] schema);

  static native void freeWorker(long worker);

  static native long openSplits(long worker, byte[][] splits);

  static native void freeSplits(long splits);

  static native long shortlist(long splits, long search);

  static native long[] measure(long splits, int count, long search);

  static native long searchSplits(long splits, long task, float[] queries, int dim, long search);

  static native byte[] findCandidates(
      long splits, long task, float[] queries, int dim, long search);

  static native byte[] merge(byte[][] candidates);

  static native byte[][] divide(byte[] candidates, int[] sizes);

  static native long fetch(
      long splits, long task, float[] queries, int dim, long search, byte[] candidates);
}
