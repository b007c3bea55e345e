package lakevec.interop;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.manifest.ManifestCommittable;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.TableCommitImpl;
import org.apache.paimon.table.sink.TableWriteImpl;

/**
 * A streaming job in miniature: one writer that stays open from commit to commit, and so keeps its
 * own view of the files, deletion vectors and sequence numbers.
 */
final class Job {
  private final PausingFiles files = new PausingFiles();
  private final IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
  private final FileStoreTable table;
  private final TableWriteImpl<?> write;
  private final TableCommitImpl commit;
  private long checkpoint = 0;
  private CompletableFuture<Void> committing = CompletableFuture.completedFuture(null);

  Job(FileStoreTable configured) {
    table = FileStoreTableFactory.create(files, configured.location(), configured.schema());
    String user = UUID.randomUUID().toString();
    write = table.newWrite(user).withIOManager(scratch);
    commit = table.newCommit(user);
  }

  /**
   * Commits "rows", and the rows of "ids" with the vectors in the file "vectors". With "pause", it
   * returns once the commit stands just before its rename.
   */
  void write(JsonNode request) throws Exception {
    for (JsonNode row : request.path("rows")) {
      write(Values.toRow(row, table.rowType()), row.path("id").asLong());
    }
    if (request.has("vectors")) {
      writeVectors(request.get("ids"), new File(request.get("vectors").asText()));
    }
    Long watermark = request.has("watermark") ? request.get("watermark").asLong() : null;
    ManifestCommittable committable = new ManifestCommittable(++checkpoint, watermark);
    write.prepareCommit(true, checkpoint).forEach(committable::addFileCommittable);
    CompletableFuture<Void> paused = files.prepare(request.path("pause").asBoolean());
    committing = CompletableFuture.runAsync(() -> commit.commit(committable));
    CompletableFuture.anyOf(paused, committing).join();
  }

  private void write(InternalRow row, long id) throws Exception {
    if (table.bucketMode() == BucketMode.HASH_DYNAMIC) {
      // In Flink an operator before the writer assigns buckets. Any lasting choice will do.
      write.write(row, (int) (id % 2));
    } else {
      write.write(row);
    }
  }

  /** For a table of only a BIGINT and an ARRAY of FLOAT. The file has little-endian floats. */
  private void writeVectors(JsonNode ids, File file) throws Exception {
    FloatBuffer floats =
        ByteBuffer.wrap(Files.readAllBytes(file.toPath()))
            .order(ByteOrder.LITTLE_ENDIAN)
            .asFloatBuffer();
    float[] vector = new float[floats.remaining() / ids.size()];
    for (JsonNode id : ids) {
      floats.get(vector);
      write(GenericRow.of(id.asLong(), new GenericArray(vector.clone())), id.asLong());
    }
  }

  /** Lets a paused commit rename its snapshot, and waits for it to report success. */
  void resume() {
    files.resumed.complete(null);
    committing.join();
  }

  void stop() throws Exception {
    try (scratch;
        write;
        commit) {
      resume();
    } catch (CompletionException alreadyReported) {
      return;
    }
  }

  /** Java's local rename, a test and then a move that replaces, with a gap between the two. */
  private static final class PausingFiles extends LocalFileIO {
    private static final long serialVersionUID = 1;

    private transient volatile boolean pauses;
    private transient CompletableFuture<Void> paused;
    private transient CompletableFuture<Void> resumed = new CompletableFuture<>();

    CompletableFuture<Void> prepare(boolean pause) {
      paused = new CompletableFuture<>();
      resumed = new CompletableFuture<>();
      pauses = pause;
      return paused;
    }

    @Override
    public boolean rename(Path from, Path to) throws IOException {
      if (!pauses || !to.getName().startsWith("snapshot-") || exists(to)) {
        return super.rename(from, to);
      }
      pauses = false;
      paused.complete(null);
      resumed.join();
      Files.move(toFile(from).toPath(), toFile(to).toPath(), StandardCopyOption.ATOMIC_MOVE);
      return true;
    }
  }
}
