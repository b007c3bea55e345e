package lakevec;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Uses the binding with neither Spark nor Hadoop. Arguments: a table, and a new folder. */
public final class BindingCheck {
  private BindingCheck() {}

  private static List<Long> ids(Rows rows) {
    try (rows) {
      List<Long> ids = new ArrayList<>();
      for (Column batch = rows.next(); batch != null; batch = rows.next()) {
        for (int row = 0; row < batch.length(); row++) {
          ids.add(batch.child(1).getLong(row));
        }
      }
      return ids;
    }
  }

  /** Gives a second column a side index, first in one call and then in a worker. */
  private static void indexAside(String location, Engine engine, Vectors query, Search search) {
    String side = location + "-side";
    Table.IndexOptions index =
        new Table.IndexOptions("second", "inner_product", null, Map.of(), true);
    try (Table table = Table.open(location, engine, null, Table.PointInTime.LATEST, null, side)) {
      table.addColumn(null, "second", "VECTOR<FLOAT, 24>");
      table.addIndex(null, index, false);
      Table.Plan plan = table.planIndex(index, true, 0);
      try (Worker worker = new Worker(location, engine, null, plan.schemaJson(), null, side)) {
        table.commitIndex(
            null,
            index,
            true,
            plan.splits().stream().map(s -> worker.buildSegment(null, s)).toList());
      }
      System.out.println(table.vectorInfo(null, "second"));
      System.out.println(
          ids(table.search(null, query, search.withVector("second", "inner_product"))));
    }
  }

  /** Prints the hits of a hybrid search, and then its pages without some keys, in one line. */
  private static void searchHybrid(Table table, Vectors query, Search search) {
    table.addTextIndex(null, List.of("name"), "none", false);
    Routes routes = Routes.of(Route.of(query), Route.of(Keywords.of("0/42")).withWeight(2));
    System.out.println(ids(table.searchRoutes(null, routes, search)));

    List<List<Long>> all = new ArrayList<>();
    try (Rows keys = table.scan(null, List.of("id"), new Filter("id > 21"));
        Pages pages = table.pages(null, routes, search, keys.stream())) {
      for (Rows page = pages.next(null); page != null; page = pages.next(null)) {
        all.add(ids(page));
      }
    }
    System.out.println(all);
  }

  /** Prints one line for each step. */
  public static void main(String[] arguments) {
    Vectors query = new Vectors(new float[24], 24);
    Search search = new Search(5, List.of("id"), new Filter("name <> ?", "größe 🚀"));
    try (Engine engine = new Engine(2, 64 << 20);
        Table source = Table.open(arguments[0], engine, null, Table.PointInTime.LATEST);
        Rows low = source.scan(null, null, new Filter("id < ?", 100));
        Rows high = source.scan(null, null, new Filter("id >= ?", 100));
        Rows gone = source.scan(null, List.of("id"), new Filter("id < 10"));
        Table copy =
            Table.create(
                arguments[1],
                engine,
                null,
                low.stream(),
                List.of("id"),
                List.of(),
                "l2",
                Map.of("bucket", "2"))) {
      System.out.println(copy.upsert(null, high.stream()).rows());
      System.out.println(copy.delete(null, gone.stream()).rows());
      System.out.println(ids(copy.search(null, query, search)));

      searchHybrid(copy, query, search);
      indexAside(arguments[1], engine, query, search);

      Table.Plan plan = copy.plan();
      try (Worker worker = new Worker(arguments[1], engine, null, plan.schemaJson());
          Splits all = worker.open(plan.splits())) {
        byte[] found = all.findCandidates(null, query, search);
        System.out.println(
            ids(all.fetch(null, query, search, Splits.merge(List.of(found, found)))));
        worker.open(List.of(new byte[3]));
      } catch (LakevecException e) {
        System.out.println(e.code());
      }
    }
    System.out.println(Handle.live());
  }
}
