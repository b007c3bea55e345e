package lakevec.interop;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.ConfigOption;
import org.apache.paimon.schema.FileSystemSchemaManager;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaValidation;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.DataTypeJsonParser;

/** Making tables, and Java's verdict on schemas and options. */
final class Schemas {
  private Schemas() {}

  /** From "columns", which maps names to types, "primary_key" and "partition_by". */
  static void create(Path path, JsonNode request, Map<String, String> options) throws Exception {
    Schema.Builder schema = Schema.newBuilder().options(options);
    request
        .get("columns")
        .fields()
        .forEachRemaining(
            column ->
                schema.column(
                    column.getKey(), DataTypeJsonParser.parseDataType(column.getValue())));
    schema.primaryKey(texts(request.get("primary_key")));
    schema.partitionKeys(texts(request.path("partition_by")));
    new FileSystemSchemaManager(LocalFileIO.create(), path).createTable(schema.build());
  }

  /** Does all that a job does with the schema before it has any rows. */
  static void open(FileStoreTable table) throws Exception {
    SchemaValidation.validateTableSchema(table.schema());
    table.newReadBuilder().newScan().plan();
    table.newWrite("user").close();
    table.newCommit("user").close();
  }

  /** Every key of CoreOptions, with the older spellings. */
  static List<Object> optionKeys() {
    List<Object> keys = new ArrayList<>();
    for (ConfigOption<?> option : CoreOptions.getOptions()) {
      keys.add(option.key());
      option.fallbackKeys().forEach(fallback -> keys.add(fallback.getKey()));
    }
    return keys;
  }

  private static List<String> texts(JsonNode array) {
    List<String> texts = new ArrayList<>();
    array.forEach(item -> texts.add(item.asText()));
    return texts;
  }
}
