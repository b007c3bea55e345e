package lakevec.interop;

import java.util.ArrayList;
import java.util.List;
import org.apache.paimon.Snapshot;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactCoordinator;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactTask;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactionCommitPreparation;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.globalindex.GlobalIndexBuilderUtils;
import org.apache.paimon.globalindex.GlobalIndexSingleColumnWriter;
import org.apache.paimon.index.DataEvolutionIndexSourceMeta;
import org.apache.paimon.index.IndexFileMeta;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.Range;

/** What Spark's and Flink's procedures do to a table with data evolution and no partitions. */
final class Evolution {
  private Evolution() {}

  /**
   * Gives the columns of "rows" new values. They are all the rows of a file, from the id "first".
   */
  static void update(FileStoreTable table, JsonNode request) throws Exception {
    List<String> names = new ArrayList<>();
    request.get("rows").get(0).fieldNames().forEachRemaining(names::add);
    RowType type = table.rowType().project(names);
    try (BatchTableWrite write = table.newBatchWriteBuilder().newWrite().withWriteType(type)) {
      for (JsonNode row : request.get("rows")) {
        write.write(Values.toRow(row, type));
      }
      List<DataFileMeta> files = new ArrayList<>();
      long first = request.get("first").asLong();
      for (CommitMessage message : write.prepareCommit()) {
        for (DataFileMeta file : ((CommitMessageImpl) message).newFilesIncrement().newFiles()) {
          files.add(file.assignFirstRowId(first));
          first += file.rowCount();
        }
      }
      commit(table, new DataIncrement(files, List.of(), List.of()));
    }
  }

  static void compact(FileStoreTable table) throws Exception {
    Snapshot snapshot = table.snapshotManager().latestSnapshot();
    List<CommitMessage> messages = new ArrayList<>();
    for (DataEvolutionCompactTask task :
        new DataEvolutionCompactCoordinator(table, true, false, snapshot).plan()) {
      messages.add(task.doCompact(table, "compactor"));
    }
    messages.addAll(
        new DataEvolutionCompactionCommitPreparation(table, snapshot).prepare(messages));
    commit(table, messages);
  }

  /** Adds one payload to the global index of "embedding", for the ids from "first" to "last". */
  static void index(FileStoreTable table, JsonNode request) throws Exception {
    Range ids = new Range(request.get("first").asLong(), request.get("last").asLong());
    List<DataField> fields = List.of(table.rowType().getField("embedding"));
    long scanned = table.snapshotManager().latestSnapshotId();
    var writer =
        (GlobalIndexSingleColumnWriter)
            GlobalIndexBuilderUtils.createIndexWriter(table, "ivf-flat", fields, new Options());
    ReadBuilder read =
        table.newReadBuilder().withReadType(SpecialFields.rowTypeWithRowId(new RowType(fields)));
    try (RecordReader<InternalRow> rows = read.newRead().createReader(read.newScan().plan())) {
      InternalRow.FieldGetter vectors = InternalRow.createFieldGetter(fields.get(0).type(), 0);
      rows.forEachRemaining(
          row -> {
            long id = row.getLong(1);
            if (id >= ids.from
                && id <= ids.to
                && vectors.getFieldOrNull(row) instanceof InternalArray vector) {
              writer.write(vector.toFloatArray(), id - ids.from);
            }
          });
    }
    List<IndexFileMeta> payloads =
        GlobalIndexBuilderUtils.toIndexFileMetas(
            table.fileIO(),
            table.store().pathFactory().globalIndexFileFactory(),
            table.coreOptions(),
            ids,
            fields,
            "ivf-flat",
            writer.finish(),
            new DataEvolutionIndexSourceMeta(scanned).serialize());
    commit(table, DataIncrement.indexIncrement(payloads));
  }

  private static void commit(FileStoreTable table, DataIncrement increment) throws Exception {
    commit(
        table,
        List.of(
            new CommitMessageImpl(
                BinaryRow.EMPTY_ROW, 0, -1, increment, CompactIncrement.emptyIncrement())));
  }

  private static void commit(FileStoreTable table, List<CommitMessage> messages) throws Exception {
    try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
      commit.commit(messages);
    }
  }
}
