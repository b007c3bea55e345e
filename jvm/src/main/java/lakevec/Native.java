package lakevec;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The native methods, each of which calls the function of lakevec.h that has a similar name. A
 * handle is passed as its address, and text as UTF-8 bytes.
 */
final class Native {
  // The LAKEVEC_ABI_VERSION of the library in this jar. One that is found on the library path must
  // have the same, since the native methods' signatures can change with it.
  private static final int ABI_VERSION = 6;

  static {
    Loader.load();
    if (abiVersion() != ABI_VERSION) {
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

  /** The result alternates keys and values. */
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

  static native byte[] counters(long engine);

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
      long shortlist,
      byte[] vector,
      byte[] metric,
      byte[] groupBy,
      long groupSize,
      boolean hasMmr,
      double mmr,
      long candidates);

  static native void freeSearch(long search);

  static native long newRoutes(byte[] ranker, boolean showRoutes, long keys, long[] counts);

  static native void addRoute(
      long routes, byte[] vector, byte[][] options, double weight, long limit);

  static native void setVectors(long routes, float[] queries, int dim);

  static native void setKeywords(
      long routes, byte[][] texts, byte[][] columns, boolean allWords, boolean phrases);

  static native void freeRoutes(long routes);

  static native long schemaOf(long rows);

  static native long nextBatch(long rows);

  static native void freeRows(long rows);

  static native long create(
      byte[] location,
      long engine,
      Warnings warnings,
      long task,
      long rows,
      byte[][] key,
      byte[][] partitionBy,
      byte[] metric,
      byte[][] options);

  static native long open(
      byte[] location,
      long engine,
      Callbacks storage,
      Warnings warnings,
      long snapshot,
      byte[] tag,
      long asOfMillis,
      byte[] indexDir);

  static native void freeTable(long table);

  static native byte[] schema(long table);

  static native long[] upsert(
      long table,
      long task,
      long rows,
      byte[] commitId,
      boolean missingAsNull,
      byte[] sql,
      byte[][] values);

  static native long[] update(long table, long task, long rows, byte[] commitId);

  static native long[] updateWhere(
      long table, long task, byte[][] set, byte[] sql, byte[][] values, byte[] commitId);

  static native long[] delete(long table, long task, long keys, byte[] commitId);

  static native long[] deleteWhere(
      long table, long task, byte[] sql, byte[][] values, byte[] commitId);

  static native long[] restore(
      long table, long task, long snapshot, byte[] tag, long asOfMillis, byte[] commitId);

  static native void addColumn(long table, long task, byte[] name, byte[] type);

  static native void renameColumn(long table, long task, byte[] name, byte[] newName);

  static native void dropColumn(long table, long task, byte[] name);

  static native void setOptions(long table, long task, byte[][] options, byte[][] reset);

  static native long[] addIndex(
      long table, long task, byte[][] names, byte[][] options, boolean replace, int side);

  static native byte[][] planIndex(
      long table, byte[][] names, byte[][] options, boolean replace, long segmentRows);

  static native void commitIndex(
      long table, long task, byte[][] names, byte[][] options, boolean replace, byte[][] segments);

  static native long[] addTextIndex(
      long table, long task, byte[][] columns, byte[] language, boolean replace);

  static native long[] dropIndex(long table, long task, byte[] column);

  static native long[] compact(long table, long task, boolean full);

  static native long[] maintain(long table, long task);

  static native long[] expire(
      long table,
      long task,
      long retainLast,
      long olderThanMillis,
      long orphansOlderThanMillis,
      boolean dryRun);

  static native long createTag(long table, long task, byte[] name, long snapshot);

  static native void deleteTag(long table, long task, byte[] name);

  static native long[] claim(long table, long task);

  static native long[] release(long table, long task, boolean keepIndex);

  static native long count(long table, long task, byte[] sql, byte[][] values);

  static native long scan(long table, long task, long search);

  static native long get(long table, long task, long keys, byte[][] columns);

  static native long history(long table, long task);

  static native long snapshots(long table, long task);

  static native long tags(long table, long task);

  static native long changes(
      long table,
      long task,
      long sinceSnapshot,
      byte[] sinceTag,
      long sinceMillis,
      long untilSnapshot,
      byte[] untilTag,
      long untilMillis,
      byte[][] columns);

  static native void copyTo(
      long table,
      long task,
      byte[] location,
      Callbacks storage,
      Warnings warnings,
      long snapshot,
      byte[] tag,
      long asOfMillis,
      long buckets,
      byte[][] indexNames,
      byte[][] indexOptions,
      byte[][] options);

  static native byte[] textInfo(long table, long task);

  static native byte[] info(long table, long task);

  static native byte[] vectorInfo(long table, long task, byte[] vector);

  static native byte[] verify(long table, long task);

  static native void warm(long table, long task);

  static native long search(long table, long task, float[] queries, int dim, long search);

  static native long searchExcluding(
      long table, long task, float[] queries, int dim, long search, long keys, long[] counts);

  static native byte[] explain(long table, long task, float[] queries, int dim, long search);

  static native long searchRoutes(long table, long task, long routes, long search);

  static native byte[] explainRoutes(long table, long task, long routes, long search);

  static native long openPages(long table, long task, long routes, long search);

  static native long nextPage(long pages, long task);

  static native void freePages(long pages);

  static native long join(
      long table,
      long task,
      long left,
      byte[] on,
      boolean keepUnmatched,
      byte[][] match,
      byte[] suffix,
      byte[] exclude,
      byte[][] leftColumns,
      long search);

  static native long duplicates(long table, long task, double maxDistance, long search);

  static native double recall(long table, long task, float[] queries, int dim, long search);

  static native byte[][] plan(long table, byte[] vector);

  static native byte[][] planSearch(long table, long search);

  static native long newWorker(
      byte[] location,
      long engine,
      Callbacks storage,
      Warnings warnings,
      byte[] schema,
      byte[] indexDir);

  static native void freeWorker(long worker);

  static native byte[][] vectorField(long worker);

  static native byte[] buildSegment(long worker, long task, byte[] split);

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
