package lakevec;

/** One query's hits, a page at a time. All pages are of one snapshot, and no row comes twice. */
public final class Pages extends Handle {
  Pages(long address) {
    super(address, Native::freePages);
  }

  /** The next page, or null after the last. If a call fails, the next gives the same page. */
  public Rows next(Task task) {
    long rows = with(this, pages -> with(task, t -> Native.nextPage(pages, t)));
    return rows == 0 ? null : new Rows(rows);
  }
}
