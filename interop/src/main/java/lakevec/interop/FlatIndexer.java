package lakevec.interop;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import org.apache.paimon.data.InternalVector;
import org.apache.paimon.globalindex.GlobalIndexIOMeta;
import org.apache.paimon.globalindex.GlobalIndexReader;
import org.apache.paimon.globalindex.GlobalIndexSingleColumnWriter;
import org.apache.paimon.globalindex.GlobalIndexWriter;
import org.apache.paimon.globalindex.GlobalIndexer;
import org.apache.paimon.globalindex.GlobalIndexerFactory;
import org.apache.paimon.globalindex.ResultEntry;
import org.apache.paimon.globalindex.ScoredGlobalIndexResult;
import org.apache.paimon.globalindex.VectorGlobalIndexer;
import org.apache.paimon.globalindex.io.GlobalIndexFileReader;
import org.apache.paimon.globalindex.io.GlobalIndexFileWriter;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.VectorSearch;
import org.apache.paimon.types.DataField;
import org.apache.paimon.utils.Range;
import org.apache.paimon.utils.RoaringNavigableMap64;

/**
 * A plain L2 ivf-flat plug-in, in the place of Paimon's paimon-vector module. It scans every list
 * and writes only one. Which payloads count, what their ordinals mean and when they are rebuilt is
 * still decided by Paimon's own code. The native library that the real module wraps is tested
 * through its Python binding.
 */
public final class FlatIndexer implements VectorGlobalIndexer {
  private static final int MAGIC = 0x4956464C;
  private static final int HEADER_BYTES = 64;

  /** Found by the service loader. */
  public static final class Factory implements GlobalIndexerFactory {
    @Override
    public String identifier() {
      return "ivf-flat";
    }

    @Override
    public GlobalIndexer create(List<DataField> fields, Options options) {
      return new FlatIndexer();
    }
  }

  @Override
  public String metric() {
    return "l2";
  }

  @Override
  public GlobalIndexWriter createWriter(GlobalIndexFileWriter files) {
    TreeMap<Long, float[]> rows = new TreeMap<>();
    return new GlobalIndexSingleColumnWriter() {
      @Override
      public void write(Object vector, long ordinal) {
        rows.put(
            ordinal,
            (vector instanceof InternalVector v ? v.toFloatArray() : (float[]) vector).clone());
      }

      @Override
      public List<ResultEntry> finish() {
        if (rows.isEmpty()) {
          return List.of();
        }
        String name = files.newFileName("ivf-flat");
        try (OutputStream out = files.newOutputStream(name)) {
          out.write(encode(rows));
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
        return List.of(new ResultEntry(name, rows.size(), "{}".getBytes(StandardCharsets.UTF_8)));
      }
    };
  }

  @Override
  public GlobalIndexReader createReader(
      GlobalIndexFileReader files,
      List<GlobalIndexIOMeta> metas,
      long rowCount,
      List<Range> ranges,
      ExecutorService executor) {
    // The interface has a method for each scalar predicate too.
    return (GlobalIndexReader)
        Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {GlobalIndexReader.class},
            (proxy, method, arguments) -> {
              if (!method.getName().equals("visitVectorSearch")) {
                return method.isDefault()
                    ? InvocationHandler.invokeDefault(proxy, method, arguments)
                    : null;
              }
              try (InputStream in = files.getInputStream(metas.get(0))) {
                ScoredGlobalIndexResult hits =
                    search(in.readAllBytes(), (VectorSearch) arguments[0]);
                return CompletableFuture.completedFuture(Optional.of(hits));
              }
            });
  }

  private static byte[] encode(TreeMap<Long, float[]> rows) {
    ByteArrayOutputStream ids = new ByteArrayOutputStream();
    long previous = rows.firstKey();
    for (long id : rows.keySet()) {
      for (long gap = id - previous; ; gap >>>= 7) {
        ids.write((int) (gap < 0x80 ? gap : gap | 0x80));
        if (gap < 0x80) {
          break;
        }
      }
      previous = id;
    }
    int dim = rows.firstEntry().getValue().length;
    int table = HEADER_BYTES + 4 * dim;
    ByteBuffer out = ByteBuffer.allocate(table + 28 + ids.size() + 4 * dim * rows.size());
    out.order(ByteOrder.LITTLE_ENDIAN).putInt(MAGIC).putInt(1).putInt(dim).putInt(1).putInt(0);
    out.putLong(rows.size()).putInt(1).position(table);
    out.putLong(table + 16).putInt(rows.size()).putInt(ids.size());
    out.putLong(rows.firstKey()).putInt(ids.size()).put(ids.toByteArray());
    rows.values().forEach(out.asFloatBuffer()::put);
    return out.array();
  }

  private static ScoredGlobalIndexResult search(byte[] payload, VectorSearch search) {
    ByteBuffer in = ByteBuffer.wrap(payload).order(ByteOrder.LITTLE_ENDIAN);
    if (in.getInt(0) != MAGIC) {
      throw new IllegalArgumentException("not an ivf-flat payload");
    }
    int lists = in.getInt(12);
    Map<Long, Float> scores = new HashMap<>();
    for (int list = 0; list < lists; list++) {
      int entry = HEADER_BYTES + 4 * lists * search.vector().length + 16 * list;
      in.position((int) in.getLong(entry));
      for (long id : readIds(in, in.getInt(entry + 8))) {
        float distance = 0;
        for (float element : search.vector()) {
          distance += (float) Math.pow(element - in.getFloat(), 2);
        }
        if (search.includeRowIds() == null || search.includeRowIds().contains(id)) {
          scores.put(id, 1 / (1 + distance));
        }
      }
    }
    RoaringNavigableMap64 ids = new RoaringNavigableMap64();
    scores.keySet().forEach(ids::add);
    return ScoredGlobalIndexResult.create(ids, scores::get).topK(search.limit());
  }

  private static long[] readIds(ByteBuffer in, int count) {
    long[] ids = new long[count];
    if (count == 0) {
      return ids;
    }
    long id = in.getLong();
    in.getInt();
    for (int i = 0; i < count; i++) {
      byte next;
      int shift = 0;
      do {
        next = in.get();
        id += (next & 0x7FL) << shift;
        shift += 7;
      } while (next < 0);
      ids[i] = id;
    }
    return ids;
  }
}
