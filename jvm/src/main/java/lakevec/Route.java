package lakevec;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * A search by vectors or by keywords, alone or as one part of a hybrid search. Exactly one of
 * {@code vectors} and {@code keywords} is null.
 *
 * @param vector the column in which to search for the vectors, or null for that of the search
 * @param options Paimon's, for the vectors. They outrank those of the search
 * @param weight the route's weight in a hybrid search
 * @param limit the hits that it brings to a hybrid search, or 0 for the search's candidates or k
 */
public record Route(
    Vectors vectors,
    Keywords keywords,
    String vector,
    Map<String, String> options,
    double weight,
    long limit)
    implements Serializable {

  /** Copies the options. */
  public Route {
    if ((vectors == null) == (keywords == null)) {
      throw new IllegalArgumentException("a route needs either vectors or keywords");
    }
    if (!(weight > 0)) {
      throw new IllegalArgumentException("a weight is " + weight + "; it must be above 0");
    }
    options = Map.copyOf(options);
  }

  public static Route of(Vectors queries) {
    return new Route(queries, null, null, Map.of(), 1, 0);
  }

  public static Route of(Keywords queries) {
    return new Route(null, queries, null, Map.of(), 1, 0);
  }

  public Route withVector(String column, Map<String, String> columnOptions) {
    return new Route(vectors, keywords, column, columnOptions, weight, limit);
  }

  public Route withWeight(double newWeight) {
    return new Route(vectors, keywords, vector, options, newWeight, limit);
  }

  public Route withLimit(long hits) {
    return new Route(vectors, keywords, vector, options, weight, hits);
  }

  int queryCount() {
    return vectors != null ? vectors.count() : keywords.texts().size();
  }

  /** Appends a copy to the native routes at this address. */
  void addTo(long routes) {
    Native.addRoute(routes, Native.utf8(vector), Native.utf8(options), weight, limit);
    if (vectors != null) {
      Native.setVectors(routes, vectors.values(), vectors.dim());
      return;
    }
    // A NUL would end C's text. Like a space, it only separates words.
    List<String> texts = keywords.texts().stream().map(text -> text.replace('\0', ' ')).toList();
    Native.setKeywords(
        routes,
        Native.utf8(texts),
        Native.utf8(keywords.columns()),
        keywords.allWords(),
        keywords.phrases());
  }
}
