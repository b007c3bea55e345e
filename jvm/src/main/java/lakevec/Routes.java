package lakevec;

import java.io.Serializable;
import java.util.List;
import java.util.function.LongFunction;

/**
 * Routes with the same number of queries. They make a hybrid search, whose hits are fused into one
 * ranking, if there are several or a ranker is named.
 *
 * @param ranker "rrf", "weighted_score" or "mrr". Null means "rrf" if there are several routes
 * @param showRoutes adds each route's "_rank_" and "_score_" columns to the hits
 */
public record Routes(List<Route> routes, String ranker, boolean showRoutes)
    implements Serializable {

  /** Copies the list. */
  public Routes {
    routes = List.copyOf(routes);
    if (routes.isEmpty()) {
      throw new IllegalArgumentException("a search needs at least one route");
    }
  }

  public static Routes of(Route... routes) {
    return new Routes(List.of(routes), null, false);
  }

  /** A native method that takes the addresses of a table, a task, routes and a search. */
  interface Call<T> {
    T run(long table, long task, long routes, long search);
  }

  /**
   * Runs {@code call} with native copies, which are freed afterwards. {@code keys}, which may be 0,
   * and {@code counts} are as in {@link Table#searchExcluding}.
   */
  <T> T run(Table table, Task task, Search search, long keys, long[] counts, Call<T> call) {
    Table.checkCounts(counts, routes.get(0).queryCount());
    return search.run(
        table, task, (own, t, s) -> with(keys, counts, address -> call.run(own, t, address, s)));
  }

  private <T> T with(long keys, long[] counts, LongFunction<T> call) {
    long address = Native.newRoutes(Native.utf8(ranker), showRoutes, keys, counts);
    try {
      routes.forEach(route -> route.addTo(address));
      return call.apply(address);
    } finally {
      Native.freeRoutes(address);
    }
  }
}
