package lakevec.interop;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.BinaryVector;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.types.RowType;
import org.apache.paimon.types.VectorType;
import org.apache.paimon.utils.TypeUtils;

/** Paimon's values to and from JSON. Dates, times and timestamps go out as their numbers. */
final class Values {
  private Values() {}

  static Map<String, Object> toJson(InternalRow row, RowType type) {
    Map<String, Object> fields = new LinkedHashMap<>();
    for (DataField field : type.getFields()) {
      Object value = InternalRow.createFieldGetter(field.type(), fields.size()).getFieldOrNull(row);
      fields.put(field.name(), toJson(value, field.type()));
    }
    return fields;
  }

  private static Object toJson(Object value, DataType type) {
    if (value instanceof InternalRow row) {
      return toJson(row, (RowType) type);
    } else if (value instanceof InternalArray array) {
      return toList(
          array,
          type instanceof VectorType ? DataTypes.FLOAT() : ((ArrayType) type).getElementType());
    } else if (value instanceof InternalMap map) {
      List<Object> keys = toList(map.keyArray(), ((MapType) type).getKeyType());
      List<Object> values = toList(map.valueArray(), ((MapType) type).getValueType());
      keys.replaceAll(key -> Arrays.asList(key, values.remove(0)));
      return keys;
    } else if (value instanceof Timestamp time) {
      return BigInteger.valueOf(time.getMillisecond())
          .multiply(BigInteger.valueOf(1_000_000))
          .add(BigInteger.valueOf(time.getNanoOfMillisecond()));
    } else if (value instanceof Decimal decimal) {
      return decimal.toBigDecimal().toPlainString();
    } else if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof Float number) {
      return number.doubleValue();
    }
    return value instanceof BinaryString ? value.toString() : value;
  }

  private static List<Object> toList(InternalArray array, DataType element) {
    List<Object> items = new ArrayList<>();
    for (int i = 0; i < array.size(); i++) {
      items.add(
          toJson(InternalArray.createElementGetter(element).getElementOrNull(array, i), element));
    }
    return items;
  }

  /** Reads a row whose "_kind" may be +I, -U, +U or -D. */
  static InternalRow toRow(JsonNode json, RowType type) {
    GenericRow row =
        new GenericRow(
            RowKind.fromShortString(json.path("_kind").asText("+I")), type.getFieldCount());
    for (int i = 0; i < type.getFieldCount(); i++) {
      row.setField(i, toValue(json.path(type.getFieldNames().get(i)), type.getTypeAt(i)));
    }
    return row;
  }

  static Object toValue(JsonNode json, DataType type) {
    if (json.isNull() || json.isMissingNode()) {
      return null;
    }
    if (json.isArray() && type instanceof ArrayType array) {
      List<Object> elements = new ArrayList<>();
      json.forEach(element -> elements.add(toValue(element, array.getElementType())));
      return new GenericArray(elements.toArray());
    }
    return json.isArray()
        ? BinaryVector.fromPrimitiveArray(toFloats(json))
        : TypeUtils.castFromString(json.asText(), type);
  }

  static float[] toFloats(JsonNode json) {
    float[] floats = new float[json.size()];
    for (int i = 0; i < floats.length; i++) {
      floats[i] = json.get(i).floatValue();
    }
    return floats;
  }
}
