package lakevec.interop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.manifest.BucketEntry;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.core.type.TypeReference;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.StreamTableScan;
import org.apache.paimon.table.source.TableScan;

/** Answers each line of JSON on standard input, a request about a table, with one of its own. */
public final class Driver {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<Path, Job> JOBS = new HashMap<>();

  private final JsonNode request;
  private final FileStoreTable table;

  private Driver(JsonNode request) throws Exception {
    this.request = request;
    Map<String, String> options =
        JSON.convertValue(request.get("options"), new TypeReference<>() {});
    Path path = new Path(request.get("path").asText());
    if (request.has("columns")) {
      Schemas.create(path, request, options);
    }
    this.table = FileStoreTableFactory.create(LocalFileIO.create(), path).copy(options);
  }

  /** Serves until its input ends. */
  public static void main(String[] arguments) throws Exception {
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintWriter out = new PrintWriter(System.out, true, StandardCharsets.UTF_8);
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        out.println(
            JSON.writeValueAsString(Map.of("rows", new Driver(JSON.readTree(line)).answer())));
      } catch (Exception | LinkageError e) {
        StringWriter trace = new StringWriter();
        e.printStackTrace(new PrintWriter(trace));
        out.println(JSON.writeValueAsString(Map.of("error", trace.toString())));
      }
    }
    System.exit(0);
  }

  private List<Object> answer() throws Exception {
    String action = request.get("action").asText();
    switch (action) {
      case "read" -> {
        return read();
      }
      case "search" -> {
        return search();
      }
      case "plan" -> {
        return Splits.plan(table, condition());
      }
      case "recode" -> {
        return Splits.recode(request.get("splits"));
      }
      case "rows" -> {
        return Splits.rows(table, request.get("splits"));
      }
      case "stream" -> {
        return stream();
      }
      case "option keys" -> {
        return Schemas.optionKeys();
      }
      case "tags" -> {
        return tags();
      }
      case "create", "open" -> Schemas.open(table);
      case "write", "compact" -> write(action.equals("compact"));
      case "job writes" ->
          JOBS.computeIfAbsent(table.location(), path -> new Job(table)).write(request);
      case "update columns" -> Evolution.update(table, request);
      case "compact row ranges" -> Evolution.compact(table);
      case "index row range" -> Evolution.index(table, request);
      case "job resumes" -> JOBS.get(table.location()).resume();
      case "job stops" -> JOBS.remove(table.location()).stop();
      case "tag" ->
          table.createTag(
              request.get("name").asText(), Duration.ofMillis(request.get("millis").asLong()));
      case "expire" ->
          table
              .newExpireSnapshots()
              .config(
                  ExpireConfig.builder()
                      .snapshotRetainMin(1)
                      .snapshotRetainMax(1)
                      .snapshotMaxDeletes(1000)
                      .build())
              .expire();
      default -> throw new IllegalArgumentException(action);
    }
    return List.of();
  }

  /** A retraction has a "_kind", and with "all_kinds" so does every other row. */
  private List<Object> rows(ReadBuilder builder, TableScan.Plan plan) throws Exception {
    List<Object> rows = new ArrayList<>();
    try (RecordReader<InternalRow> reader = builder.newRead().executeFilter().createReader(plan)) {
      reader.forEachRemaining(
          row -> {
            Map<String, Object> json = Values.toJson(row, table.rowType());
            if (row.getRowKind().isRetract() || request.path("all_kinds").asBoolean()) {
              json.put("_kind", row.getRowKind().shortString());
            }
            rows.add(json);
          });
    }
    return rows;
  }

  /** With "column" and "equals", Paimon prunes by bucket and by statistics. Otherwise null. */
  private Predicate condition() {
    if (!request.has("column")) {
      return null;
    }
    int column = table.rowType().getFieldIndex(request.get("column").asText());
    Object value = Values.toValue(request.get("equals"), table.rowType().getTypeAt(column));
    return new PredicateBuilder(table.rowType()).equal(column, value);
  }

  private List<Object> read() throws Exception {
    ReadBuilder builder = table.newReadBuilder();
    if (condition() != null) {
      builder.withFilter(condition());
    }
    return rows(builder, builder.newScan().plan());
  }

  private List<Object> search() throws Exception {
    var hits =
        table
            .newVectorSearchBuilder()
            .withVectorColumn("embedding")
            .withVector(Values.toFloats(request.get("query")))
            .withLimit(10)
            .executeLocal();
    ReadBuilder builder = table.newReadBuilder();
    return rows(builder, builder.newScan().withGlobalIndexResult(hits).plan());
  }

  /** All that a streaming reader is sent from snapshot "first" on. */
  private List<Object> stream() throws Exception {
    ReadBuilder builder = table.newReadBuilder();
    StreamTableScan scan = builder.newStreamScan();
    scan.restore(request.get("first").asLong());
    List<Object> rows = new ArrayList<>();
    while (scan.checkpoint() <= table.snapshotManager().latestSnapshotId()) {
      rows.addAll(rows(builder, scan.plan()));
    }
    return rows;
  }

  /** Each tag's name, snapshot, and lifetime in milliseconds or else -1. */
  private List<Object> tags() {
    List<Object> tags = new ArrayList<>();
    for (var tag : table.tagManager().tagObjects()) {
      Duration lifetime = tag.getLeft().getTagTimeRetained();
      tags.add(
          List.of(tag.getRight(), tag.getLeft().id(), lifetime == null ? -1 : lifetime.toMillis()));
    }
    return tags;
  }

  /** A batch job. With "overwrite", its rows replace the partitions that they are in. */
  private void write(boolean compact) throws Exception {
    BatchWriteBuilder builder = table.newBatchWriteBuilder();
    if (request.path("overwrite").asBoolean()) {
      builder.withOverwrite();
    }
    try (IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
        BatchTableWrite write = builder.newWrite();
        BatchTableCommit commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (JsonNode row : request.path("rows")) {
        write.write(Values.toRow(row, table.rowType()));
      }
      if (compact) {
        for (BucketEntry bucket : table.newSnapshotReader().bucketEntries()) {
          write.compact(bucket.partition(), bucket.bucket(), true);
        }
      }
      commit.commit(write.prepareCommit());
    }
  }
}
