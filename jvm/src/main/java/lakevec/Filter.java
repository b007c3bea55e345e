package lakevec;

import java.io.Serializable;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.temporal.Temporal;
import java.util.Arrays;

/** An SQL condition. Each ? takes the next value, which is never read as SQL. */
public final class Filter implements Serializable {
  private static final long serialVersionUID = 1;

  // The kinds of lakevec_value.
  private static final byte NULL = 0;
  private static final byte BOOLEAN = 1;
  private static final byte NUMBER = 2;
  private static final byte TEXT = 3;
  private static final byte BYTES = 4;

  /** The filter that C reads as no condition. */
  static final Filter NONE = new Filter(null);

  final byte[] sql;
  final byte[][] values; // The first byte of each is its kind.

  /** A value is null, or a Boolean, Number, String, byte[] or java.time value. */
  public Filter(String sql, Object... values) {
    this.sql = Native.utf8(sql);
    this.values = Arrays.stream(values).map(Filter::encode).toArray(byte[][]::new);
  }

  private static byte[] encode(Object value) {
    if (value == null) {
      return new byte[] {NULL};
    } else if (value instanceof byte[] bytes) {
      return tagged(BYTES, bytes);
    } else if (value instanceof Boolean) {
      return tagged(BOOLEAN, value);
    } else if (value instanceof Float || value instanceof Double) {
      // In arithmetic, a numeral with an exponent is a DOUBLE.
      String text = Double.toString(((Number) value).doubleValue());
      return tagged(NUMBER, text.matches("[-.0-9]+") ? text + "e0" : text);
    } else if (value instanceof BigDecimal decimal) {
      return tagged(NUMBER, decimal.toPlainString());
    } else if (value instanceof Number) {
      return tagged(NUMBER, value);
    } else if (value instanceof String || value instanceof Temporal) {
      return tagged(TEXT, value);
    }
    throw new IllegalArgumentException("a filter cannot take a " + value.getClass().getName());
  }

  private static byte[] tagged(byte kind, Object value) {
    byte[] bytes =
        value instanceof byte[] own ? own : value.toString().getBytes(StandardCharsets.UTF_8);
    byte[] tagged = new byte[1 + bytes.length];
    tagged[0] = kind;
    System.arraycopy(bytes, 0, tagged, 1, bytes.length);
    return tagged;
  }
}
