package lakevec;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongFunction;

/**
 * The arguments of a search, apart from its queries. Hits have "_query", the columns, and
 * "_distance" or, in a keyword or hybrid search, "_score".
 *
 * @param columns null for all but the vector columns
 * @param where null for none
 * @param recall 0 for the default of 0.95, and 1 for an exact search
 * @param options Paimon's, such as "ivf.nprobe" and "refine_factor"
 * @param shortlist 0, unless a worker searches only some splits. It is then what {@link
 *     Splits#shortlist} gave for all of them
 * @param vector the column to search, or null for the default
 * @param metric null for that of the column's index or options
 * @param groupBy null, or a column. The search then gives the best hits of each of its k best
 *     values
 * @param groupSize the most hits of one such value
 * @param mmr null, or from 0 for the most varied hits to 1 for the most relevant
 * @param candidates the hits that mmr chooses from, and that each route brings to a hybrid search,
 *     or 0 for the default
 */
public record Search(
    long k,
    List<String> columns,
    Filter where,
    double recall,
    Map<String, String> options,
    long shortlist,
    String vector,
    String metric,
    String groupBy,
    long groupSize,
    Double mmr,
    long candidates)
    implements Serializable {

  /** Copies the collections. */
  public Search {
    if (k < 1) {
      throw new IllegalArgumentException("k is " + k + "; it must be at least 1");
    }
    if (groupSize < 1) {
      throw new IllegalArgumentException("groupSize is " + groupSize + "; it must be at least 1");
    }
    columns = columns == null ? null : List.copyOf(columns);
    options = Map.copyOf(options);
  }

  public Search(long k, List<String> columns, Filter where) {
    this(k, columns, where, 0, Map.of(), 0);
  }

  public Search(
      long k,
      List<String> columns,
      Filter where,
      double recall,
      Map<String, String> options,
      long shortlist) {
    this(k, columns, where, recall, options, shortlist, null, null);
  }

  public Search(
      long k,
      List<String> columns,
      Filter where,
      double recall,
      Map<String, String> options,
      long shortlist,
      String vector,
      String metric) {
    this(k, columns, where, recall, options, shortlist, vector, metric, null, 1, null, 0);
  }

  public Search withShortlist(long length) {
    return changed(draft -> draft.shortlist = length);
  }

  /** A copy that searches another column, or under another metric. Null means the default. */
  public Search withVector(String column, String columnMetric) {
    return changed(
        draft -> {
          draft.vector = column;
          draft.metric = columnMetric;
        });
  }

  /** A copy that gives up to {@code size} hits for each of the k best values of a column. */
  public Search withGroups(String column, long size) {
    return changed(
        draft -> {
          draft.groupBy = column;
          draft.groupSize = size;
        });
  }

  /** A copy whose hits are varied, from 0 for the most varied to 1 for the most relevant. */
  public Search withMmr(double relevance) {
    return changed(draft -> draft.mmr = relevance);
  }

  public Search withCandidates(long count) {
    return changed(draft -> draft.candidates = count);
  }

  private Search changed(Consumer<Draft> change) {
    Draft draft = new Draft();
    change.accept(draft);
    return draft.finish();
  }

  /** The components that a copy may change. They start as this search's. */
  private final class Draft {
    long shortlist = shortlist();
    String vector = vector();
    String metric = metric();
    String groupBy = groupBy();
    long groupSize = groupSize();
    Double mmr = mmr();
    long candidates = candidates();

    Search finish() {
      return new Search(
          k,
          columns,
          where,
          recall,
          options,
          shortlist,
          vector,
          metric,
          groupBy,
          groupSize,
          mmr,
          candidates);
    }
  }

  /** Runs {@code call} with the address of a native copy, which is freed afterwards. */
  <T> T with(LongFunction<T> call) {
    Filter filter = where == null ? Filter.NONE : where;
    long search =
        Native.newSearch(
            k,
            Native.utf8(columns),
            filter.sql,
            filter.values,
            recall,
            Native.utf8(options),
            shortlist,
            Native.utf8(vector),
            Native.utf8(metric),
            Native.utf8(groupBy),
            groupSize,
            mmr != null,
            mmr == null ? 0 : mmr,
            candidates);
    try {
      return call.apply(search);
    } finally {
      Native.freeSearch(search);
    }
  }

  /** A native method that takes the addresses of a table or splits, a task and a search. */
  interface Call<T> {
    T run(long subject, long task, long search);
  }

  <T> T run(Handle subject, Task task, Call<T> call) {
    return Handle.with(
        subject, s -> Handle.with(task, t -> with(search -> call.run(s, t, search))));
  }
}
