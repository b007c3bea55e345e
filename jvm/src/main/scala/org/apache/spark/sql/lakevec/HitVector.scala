package org.apache.spark.sql.lakevec

import _root_.lakevec.Column
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarMap, ColumnVector}
import org.apache.spark.unsafe.types.UTF8String

/** A column of hits as a Spark ColumnVector. It reads the engine's memory without copying it. */
final class HitVector(kind: DataType, column: Column) extends ColumnVector(kind) {
  private val children: Seq[HitVector] = kind match {
    case ArrayType(element, _) => Seq(new HitVector(element, column.child(0)))
    case MapType(key, value, _) => HitVector.fields(Seq(key, value), column.child(0))
    case StructType(fields) => HitVector.fields(fields.map(_.dataType).toSeq, column)
    case _ => Nil
  }

  // Spark's timestamps are in microseconds.
  private val inMillis = column.format.startsWith("tsm")
  private val inNanos = column.format.startsWith("tsn")

  override def close(): Unit = ()
  override def hasNull: Boolean = numNulls > 0
  override def numNulls: Int = (0 until column.length).count(column.isNull)
  override def isNullAt(row: Int): Boolean = column.isNull(row)
  override def getBoolean(row: Int): Boolean = column.getBoolean(row)
  override def getByte(row: Int): Byte = column.getByte(row)
  override def getShort(row: Int): Short = column.getShort(row)
  override def getInt(row: Int): Int = column.getInt(row)
  override def getFloat(row: Int): Float = column.getFloat(row)
  override def getDouble(row: Int): Double = column.getDouble(row)
  override def getChild(ordinal: Int): ColumnVector = children(ordinal)

  override def getLong(row: Int): Long =
    if (inMillis) Math.multiplyExact(column.getLong(row), 1000L)
    else if (inNanos) Math.floorDiv(column.getLong(row), 1000L)
    else column.getLong(row)

  override def getBinary(row: Int): Array[Byte] = if (isNullAt(row)) null else column.getBytes(row)

  override def getUTF8String(row: Int): UTF8String = UTF8String.fromBytes(getBinary(row))

  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    if (isNullAt(row)) null
    else Decimal(new java.math.BigDecimal(column.getUnscaledDecimal(row), scale), precision, scale)

  private def size(row: Int) = column.start(row + 1) - column.start(row)

  override def getArray(row: Int): ColumnarArray =
    if (isNullAt(row)) null else new ColumnarArray(children.head, column.start(row), size(row))

  override def getMap(row: Int): ColumnarMap =
    if (isNullAt(row)) null
    else new ColumnarMap(children.head, children.last, column.start(row), size(row))
}

object HitVector {
  def fields(kinds: Seq[DataType], struct: Column, first: Int = 0): IndexedSeq[HitVector] =
    kinds.toIndexedSeq.zipWithIndex.map { case (kind, i) =>
      new HitVector(kind, struct.child(first + i))
    }
}
