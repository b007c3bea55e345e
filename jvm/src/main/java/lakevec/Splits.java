package lakevec;

import java.util.List;
import java.util.stream.IntStream;

/** Decoded splits, for any number of searches. lakevec.h describes the steps of a divided one. */
public final class Splits extends Handle {
  /**
   * What a search of one split would have to hold. All is zero if its filter rules the split out.
   */
  public record Size(long rows, long deletedRows, long payloadBytes, long scannedBytes) {}

  private final int count;

  Splits(long address, int count) {
    super(address, Native::freeSplits);
    this.count = count;
  }

  public Rows search(Task task, Vectors queries, Search search) {
    return new Rows(
        search.run(
            this,
            task,
            (splits, t, s) -> Native.searchSplits(splits, t, queries.values(), queries.dim(), s)));
  }

  /** How many candidates every worker must keep for a query, if these are all of the splits. */
  public long shortlist(Search search) {
    return search.run(this, null, (splits, task, s) -> Native.shortlist(splits, s));
  }

  /** By partition and bucket, as they are planned. */
  public List<Size> measure(Search search) {
    long[] all = search.run(this, null, (splits, task, s) -> Native.measure(splits, count, s));
    return IntStream.range(0, count)
        .mapToObj(i -> new Size(all[4 * i], all[4 * i + 1], all[4 * i + 2], all[4 * i + 3]))
        .toList();
  }

  public byte[] findCandidates(Task task, Vectors queries, Search search) {
    return search.run(
        this,
        task,
        (splits, t, s) -> Native.findCandidates(splits, t, queries.values(), queries.dim(), s));
  }

  /** The best of all, in any order and grouping. A row that comes twice counts once. */
  public static byte[] merge(List<byte[]> candidates) {
    return Native.merge(candidates.toArray(byte[][]::new));
  }

  /** The candidates of the next {@code sizes[i]} queries, for each i. */
  public static List<byte[]> divide(byte[] candidates, int[] sizes) {
    return List.of(Native.divide(candidates, sizes.clone()));
  }

  /** Reranks candidates and reads the hits. Only the splits that have candidates are read. */
  public Rows fetch(Task task, Vectors queries, Search search, byte[] candidates) {
    return new Rows(
        search.run(
            this,
            task,
            (splits, t, s) ->
                Native.fetch(splits, t, queries.values(), queries.dim(), s, candidates)));
  }
}
