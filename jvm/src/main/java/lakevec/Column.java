package lakevec;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * An array of Arrow's C data interface, read in place. Spark's lines bundle different versions of
 * Arrow Java, so this depends on none. The caller picks the getter that fits {@link #format}.
 */
public final class Column {
  // The byte offsets of members in the C structs ArrowSchema and ArrowArray.
  private static final int FORMAT = 0;
  private static final int NAME = 8;
  private static final int SCHEMA_CHILDREN = 40;
  private static final int LENGTH = 0;
  private static final int OFFSET = 16;
  private static final int BUFFER_COUNT = 24;
  private static final int CHILD_COUNT = 32;
  private static final int BUFFERS = 40;
  private static final int ARRAY_CHILDREN = 48;
  private static final int STRUCT_BYTES = 56;

  private final String format;
  private final String name;
  private final int offset;
  private final int length;
  private final ByteBuffer validity; // Null if every value is valid.
  private final ByteBuffer values; // For text, bytes, lists and maps, these are offsets.
  private final ByteBuffer bytes;
  final Column[] children;

  /** {@code shift} is the offset of the parent struct, which Arrow applies to its children too. */
  Column(long schemaAddress, long arrayAddress, int shift) {
    ByteBuffer schema = memory(schemaAddress, STRUCT_BYTES);
    ByteBuffer array = memory(arrayAddress, STRUCT_BYTES);
    format = Native.string(Native.text(schema.getLong(FORMAT)));
    name = Native.string(Native.text(schema.getLong(NAME)));
    offset = Math.toIntExact(array.getLong(OFFSET) + shift);
    length = Math.toIntExact(array.getLong(LENGTH) - shift);

    long end = (long) offset + length;
    long count = array.getLong(BUFFER_COUNT);
    ByteBuffer buffers = memory(array.getLong(BUFFERS), 8 * count);
    validity = memory(buffers.getLong(0), (end + 7) / 8);
    values = count < 2 ? null : memory(buffers.getLong(8), valueBytes(end));
    bytes = count < 3 || length == 0 ? null : memory(buffers.getLong(16), start(length));

    children = new Column[(int) array.getLong(CHILD_COUNT)];
    ByteBuffer schemas = memory(schema.getLong(SCHEMA_CHILDREN), 8L * children.length);
    ByteBuffer arrays = memory(array.getLong(ARRAY_CHILDREN), 8L * children.length);
    for (int i = 0; i < children.length; i++) {
      children[i] =
          new Column(
              schemas.getLong(8 * i), arrays.getLong(8 * i), format.equals("+s") ? offset : 0);
    }
  }

  private static ByteBuffer memory(long address, long size) {
    return address == 0 ? null : Native.memory(address, size).order(ByteOrder.LITTLE_ENDIAN);
  }

  private long valueBytes(long count) {
    return switch (format) {
      case "b" -> (count + 7) / 8;
      case "c" -> count;
      case "s" -> 2 * count;
      case "i", "f", "tdD", "ttm" -> 4 * count;
      case "u", "z", "+l", "+m" -> 4 * (count + 1);
      default -> (format.startsWith("d:") ? 16 : 8) * count;
    };
  }

  /** Arrow's format string, such as "l" for 64-bit integers. */
  public String format() {
    return format;
  }

  public String name() {
    return name;
  }

  public int length() {
    return length;
  }

  /** A struct's fields; a list's items; or a map's entries, which are a struct of two. */
  public Column child(int index) {
    return children[index];
  }

  private boolean bit(ByteBuffer bits, int row) {
    return (bits.get((offset + row) >> 3) >> ((offset + row) & 7) & 1) != 0;
  }

  public boolean isNull(int row) {
    return validity != null && !bit(validity, row);
  }

  public boolean getBoolean(int row) {
    return bit(values, row);
  }

  public byte getByte(int row) {
    return values.get(offset + row);
  }

  public short getShort(int row) {
    return values.getShort(2 * (offset + row));
  }

  /** Also reads a date, as days since 1970, and a time, as milliseconds since midnight. */
  public int getInt(int row) {
    return values.getInt(4 * (offset + row));
  }

  /** Also reads a timestamp, in the unit of its format. */
  public long getLong(int row) {
    return values.getLong(8 * (offset + row));
  }

  public float getFloat(int row) {
    return values.getFloat(4 * (offset + row));
  }

  public double getDouble(int row) {
    return values.getDouble(8 * (offset + row));
  }

  public BigInteger getUnscaledDecimal(int row) {
    int at = 16 * (offset + row);
    return new BigInteger(
        ByteBuffer.allocate(16)
            .putLong(values.getLong(at + 8))
            .putLong(values.getLong(at))
            .array());
  }

  /** Reads a binary value, or text as UTF-8. */
  public byte[] getBytes(int row) {
    byte[] value = new byte[start(row + 1) - start(row)];
    if (value.length > 0) {
      bytes.get(start(row), value);
    }
    return value;
  }

  /** Where a list or a map starts in child 0. It ends where the next row starts. */
  public int start(int row) {
    return values != null ? getInt(row) : (offset + row) * Integer.parseInt(format.substring(3));
  }
}
