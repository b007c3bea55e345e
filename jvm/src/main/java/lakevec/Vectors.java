package lakevec;

import java.io.Serializable;

/** Vectors of {@code dim} floats, end to end. */
public record Vectors(float[] values, int dim) implements Serializable {
  /** Checks that the values are whole vectors. */
  public Vectors {
    if (dim < 1 || values.length % dim != 0) {
      throw new IllegalArgumentException(values.length + " floats are not vectors of " + dim);
    }
  }

  int count() {
    return values.length / dim;
  }
}
