package lakevec.interop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Flink SQL on the table db.t, with no option of Paimon's, on a cluster inside this process.
 *
 * <p>"read WAREHOUSE" prints each row as "key=n".
 *
 * <p>"write WAREHOUSE STATEMENT..." runs the statements, and then a streaming INSERT. Each line of
 * standard input is a batch of changes, "key=n" or "-key", that land in one checkpoint. It ends
 * with its input, or with the status 1 if the job fails.
 */
public final class FlinkJob {
  private static final BlockingQueue<String> LINES = new LinkedBlockingQueue<>();
  private static final String END = "end";

  private FlinkJob() {}

  /** Runs the job. */
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    boolean reads = arguments[0].equals("read");
    if (reads) {
      settings.setString("execution.runtime-mode", "BATCH");
    } else {
      settings.setString("execution.checkpointing.interval", "200 ms");
    }
    settings.setString("restart-strategy.type", "none");
    settings.setString("table.exec.sink.upsert-materialize", "NONE");
    for (String key :
        new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    var environment = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
    var sql = StreamTableEnvironment.create(environment);
    sql.executeSql(
        "CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '" + arguments[1] + "')");
    if (reads) {
      sql.executeSql("SELECT id, n FROM lake.db.t")
          .collect()
          .forEachRemaining(row -> System.out.println(row.getField(0) + "=" + row.getField(1)));
      System.exit(0);
    }
    for (int i = 2; i < arguments.length; i++) {
      sql.executeSql(arguments[i]).await();
    }
    DataStream<Row> changes =
        environment.addSource(
            new Changes(), Types.ROW(Types.LONG, Types.LONG, Types.OBJECT_ARRAY(Types.FLOAT)));
    sql.createTemporaryView("changes", sql.fromChangelogStream(changes));
    TableResult job = sql.executeSql("INSERT INTO lake.db.t SELECT * FROM changes");
    job.getJobClient()
        .orElseThrow()
        .getJobExecutionResult()
        .whenComplete(
            (result, failure) -> {
              if (failure != null) {
                failure.printStackTrace();
              }
              Runtime.getRuntime().halt(failure == null ? 0 : 1);
            });
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(LINES::add);
    LINES.add(END);
    Thread.currentThread().join();
  }

  private static final class Changes implements SourceFunction<Row> {
    private static final long serialVersionUID = 1;

    @Override
    public void run(SourceContext<Row> out) throws InterruptedException {
      for (String line = LINES.take(); !line.equals(END); line = LINES.take()) {
        synchronized (out.getCheckpointLock()) {
          for (String change : line.split(" ")) {
            out.collect(toRow(change));
          }
        }
      }
    }

    private static Row toRow(String change) {
      if (change.startsWith("-")) {
        return Row.ofKind(RowKind.DELETE, Long.parseLong(change.substring(1)), null, null);
      }
      String[] parts = change.split("=");
      long key = Long.parseLong(parts[0]);
      return Row.of(key, Long.parseLong(parts[1]), new Float[] {(float) key, 1f});
    }

    @Override
    public void cancel() {}
  }
}
