package lakevec;

import java.io.Serializable;
import java.util.List;

/**
 * The queries of a keyword search.
 *
 * @param texts one for each query. There are no operators, so any text will do
 * @param columns empty for all that have a text index. A row scores as its best column does
 * @param allWords whether a row must have every word of the text
 * @param phrases whether a row must have the words between double quotes, in their order
 */
public record Keywords(List<String> texts, List<String> columns, boolean allWords, boolean phrases)
    implements Serializable {

  /** Copies the lists. */
  public Keywords {
    texts = List.copyOf(texts);
    columns = List.copyOf(columns);
  }

  /** Queries for the rows that have any of a text's words in the default columns. */
  public static Keywords of(String... texts) {
    return new Keywords(List.of(texts), List.of(), false, false);
  }
}
