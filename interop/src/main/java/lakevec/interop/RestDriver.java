package lakevec.interop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.options.Options;
import org.apache.paimon.partition.Partition;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.rest.RESTApi;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.auth.BearTokenAuthProvider;
import org.apache.paimon.rest.responses.ConfigResponse;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.DataTypes;

/**
 * Runs Paimon's own REST server on loopback, and prints its URI. Then it answers each line of JSON
 * on standard input as a Java client of that server, or of the file-system catalog that the request
 * names as "warehouse".
 */
public final class RestDriver {
  private static final ObjectMapper JSON = new ObjectMapper();

  private RestDriver() {}

  /** The arguments are the server's folder, its warehouse's name and its bearer token. */
  public static void main(String[] arguments) throws Exception {
    PrintWriter out = new PrintWriter(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err); // The server prints some of its errors.
    ConfigResponse config = new ConfigResponse(Map.of("prefix", "lake"), Map.of());
    RESTCatalogServer server =
        new RESTCatalogServer(
            arguments[0], new BearTokenAuthProvider(arguments[2]), config, arguments[1]);
    server.start();
    Catalog rest =
        open(
            Map.of(
                "metastore",
                "rest",
                "uri",
                server.getUrl(),
                "warehouse",
                arguments[1],
                "token.provider",
                "bear",
                "token",
                arguments[2]));
    out.println(server.getUrl());

    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        JsonNode request = JSON.readTree(line);
        Catalog catalog =
            request.has("warehouse")
                ? open(Map.of("warehouse", request.get("warehouse").asText()))
                : rest;
        out.println(JSON.writeValueAsString(Map.of("value", answer(catalog, request))));
      } catch (Exception | LinkageError e) {
        StringWriter trace = new StringWriter();
        e.printStackTrace(new PrintWriter(trace));
        out.println(JSON.writeValueAsString(Map.of("error", trace.toString())));
      }
    }
    System.exit(0);
  }

  private static Catalog open(Map<String, String> options) {
    Options all = Options.fromMap(options);
    all.set("cache-enabled", "false");
    return CatalogFactory.createCatalog(CatalogContext.create(all));
  }

  private static Object answer(Catalog catalog, JsonNode request) throws Exception {
    Identifier name = Identifier.fromString(request.get("table").asText());
    String action = request.get("action").asText();
    switch (action) {
      case "read" -> {
        return read((FileStoreTable) catalog.getTable(name));
      }
      case "describe" -> {
        return JSON.readTree(((FileStoreTable) catalog.getTable(name)).schema().toString());
      }
      case "tables" -> {
        return catalog.listTables(name.getDatabaseName());
      }
      case "tags" -> {
        return catalog.listTagsPaged(name, null, null, null).getElements();
      }
      case "partitions" -> {
        return catalog.listPartitions(name).stream().map(RestDriver::statistics).toList();
      }
      case "create" -> {
        catalog.createDatabase(name.getDatabaseName(), true);
        catalog.createTable(
            name, RESTApi.fromJson(request.get("schema").toString(), Schema.class), false);
      }
      case "write" -> write((FileStoreTable) catalog.getTable(name), request.get("rows"));
      case "add column" ->
          catalog.alterTable(
              name, SchemaChange.addColumn(request.get("name").asText(), DataTypes.INT()), false);
      case "drop" -> catalog.dropTable(name, false);
      default -> throw new IllegalArgumentException(action);
    }
    return List.of();
  }

  private static List<Object> statistics(Partition partition) {
    return List.of(
        partition.spec(),
        partition.recordCount(),
        partition.fileCount(),
        partition.fileSizeInBytes());
  }

  private static List<Object> read(FileStoreTable table) throws Exception {
    ReadBuilder builder = table.newReadBuilder();
    List<Object> rows = new ArrayList<>();
    try (RecordReader<InternalRow> reader =
        builder.newRead().createReader(builder.newScan().plan())) {
      reader.forEachRemaining(row -> rows.add(Values.toJson(row, table.rowType())));
    }
    return rows;
  }

  private static void write(FileStoreTable table, JsonNode rows) throws Exception {
    BatchWriteBuilder builder = table.newBatchWriteBuilder();
    try (IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
        BatchTableWrite write = builder.newWrite();
        BatchTableCommit commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (JsonNode row : rows) {
        write.write(Values.toRow(row, table.rowType()));
      }
      commit.commit(write.prepareCommit());
    }
  }
}
