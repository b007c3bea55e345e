package lakevec.interop;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.globalindex.IndexedSplit;
import org.apache.paimon.io.DataInputDeserializer;
import org.apache.paimon.io.DataOutputSerializer;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.BucketVectorSearchSplit;
import org.apache.paimon.table.source.PrimaryKeyVectorScan;
import org.apache.paimon.table.source.SplitSerializer;
import org.apache.paimon.table.source.VectorSearchSplit;

/** Paimon's own planner and codecs for search splits, which cross as hexadecimal. */
final class Splits {
  private static final HexFormat HEX = HexFormat.of();

  private Splits() {}

  static List<Object> plan(FileStoreTable table, Predicate filter) throws IOException {
    int field = table.rowType().getField("embedding").id();
    List<Object> splits = new ArrayList<>();
    for (VectorSearchSplit split :
        new PrimaryKeyVectorScan(table, field, "ivf-flat", null, filter).scan().splits()) {
      splits.add(encode((BucketVectorSearchSplit) split));
    }
    return splits;
  }

  static List<Object> recode(JsonNode splits) throws IOException {
    List<Object> recoded = new ArrayList<>();
    for (JsonNode split : splits) {
      DataInputDeserializer in = new DataInputDeserializer(HEX.parseHex(split.asText()));
      recoded.add(encode(BucketVectorSearchSplit.deserialize(in)));
    }
    return recoded;
  }

  /** The rows of indexed splits, each with its "_score". */
  static List<Object> rows(FileStoreTable table, JsonNode splits) throws IOException {
    List<Object> rows = new ArrayList<>();
    for (JsonNode bytes : splits) {
      IndexedSplit split = (IndexedSplit) SplitSerializer.deserialize(HEX.parseHex(bytes.asText()));
      List<Float> scores = new ArrayList<>();
      for (float score : split.scores()) {
        scores.add(score);
      }
      Iterator<Float> next = scores.iterator();
      try (RecordReader<InternalRow> reader = table.newRead().createReader(split)) {
        reader.forEachRemaining(
            row -> {
              Map<String, Object> json = Values.toJson(row, table.rowType());
              json.put("_score", next.next());
              rows.add(json);
            });
      }
    }
    return rows;
  }

  private static String encode(BucketVectorSearchSplit split) throws IOException {
    DataOutputSerializer out = new DataOutputSerializer(1024);
    split.serialize(out);
    return HEX.formatHex(out.getCopyOfBuffer());
  }
}
