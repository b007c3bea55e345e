package lakevec;

import java.util.List;
import java.util.stream.IntStream;

/**
 * Decoded splits, for any number of searches. lakevec.h lists the steps that divide a search among
 * processes.
 */
public final class Splits extends Handle {
  /**
   * What a search of one split reads: payloadBytes of index files, and scannedBytes of vectors that
   * no index covers. memoryBytes estimates what both take in the cache. Every member is zero if the
   * search's filter rules the split out.
   */
  public record Size(
      long rows, long deletedRows, long payloadBytes, long scannedBytes, long memoryBytes) {}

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

  /** One size for each split, ordered as in {@link Table#plan}. */
  public List<Size> measure(Search search) {
    long[] all = search.run(this, null, (splits, task, s) -> Native.measure(splits, count, s));
    return IntStream.range(0, count)
        .mapToObj(
            i ->
                new Size(
                    all[5 * i], all[5 * i + 1], all[5 * i + 2], all[5 * i + 3], all[5 * i + 4]))
        .toList();
  }

  public byte[] findCandidates(Task task, Vectors queries, Search search) {
    return search.run(
        this,
        task,
        (splits, t, s) -> Native.findCandidates(splits, t, queries.values(), queries.dim(), s));
  }

  /**
   * Keeps the best of several workers' candidates. They may be merged in any order and grouping,
   * and a row that comes twice counts once.
   */
  public static byte[] merge(List<byte[]> candidates) {
    return Native.merge(candidates.toArray(byte[][]::new));
  }

  /**
   * Cuts candidates into pieces, of which the i-th has those of the next {@code sizes[i]} queries.
   */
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
