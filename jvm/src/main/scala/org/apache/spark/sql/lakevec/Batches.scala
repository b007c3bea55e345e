package org.apache.spark.sql.lakevec

import scala.collection.mutable.ArrayBuffer

import org.apache.spark.{Partition, Partitioner, SparkEnv, TaskContext}
import org.apache.spark.rdd.{DeterministicLevel, RDD}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{RecordBinaryComparator, UnsafeExternalRowSorter}
import org.apache.spark.sql.types.{StructField, StructType}
import org.apache.spark.unsafe.Platform
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators

/** The `ordinal`-th batch of an input partition. */
final case class BatchId(partition: Int, ordinal: Int) {

  /**
   * The batch's place in a round robin over tasks. Unlike a hash, it spreads even a few batches
   * evenly.
   */
  def turn: Long = partition.toLong + ordinal
}

/** Deals batches to tasks in a round robin, by `BatchId.turn`. */
final case class InTurns(numPartitions: Int) extends Partitioner {
  override def getPartition(key: Any): Int = (key.asInstanceOf[BatchId].turn % numPartitions).toInt
}

/**
 * Consecutive outer rows, which are the rows of the join's left side, with their query vectors.
 *
 * @param rows
 *   the bytes of UnsafeRows
 * @param searched
 *   for each row, whether it has a vector
 * @param vectors
 *   those vectors, end to end
 */
final case class Batch(
    id: BatchId,
    rows: Array[Array[Byte]],
    searched: Array[Boolean],
    vectors: Array[Float]) {
  def bytes: Long = rows.foldLeft(4L * vectors.length)(_ + _.length)

  /**
   * A hash of the contents, to detect that a rerun of the input has put other rows under this id.
   */
  def fingerprint: Long = {
    val seed = XXH64.hashUnsafeBytes(vectors, Platform.FLOAT_ARRAY_OFFSET, 4 * vectors.length, 0)
    rows.indices.foldLeft(seed) { (hash, i) =>
      XXH64.hashUnsafeBytes(
        rows(i),
        Platform.BYTE_ARRAY_OFFSET,
        rows(i).length,
        if (searched(i)) hash else ~hash)
    }
  }
}

object Batches {

  /** A batch, or a pack of batches, ends once it holds this many bytes, however few its rows. */
  private val MaxBytes = 32L << 20

  /** Joins small batches into packs of at most `most` rows, for one native call each. */
  def pack[T](items: Iterator[T], most: Int)(rows: T => Int, bytes: T => Long): Iterator[Seq[T]] =
    new Iterator[Seq[T]] {
      private val rest = items.buffered
      override def hasNext: Boolean = rest.hasNext
      override def next(): Seq[T] = {
        val pack = ArrayBuffer(rest.next())
        var (count, held) = (rows(pack.head), bytes(pack.head))
        while (count < most && held < MaxBytes && rest.hasNext && count + rows(rest.head) <= most) {
          pack += rest.next()
          count += rows(pack.last)
          held += bytes(pack.last)
        }
        pack.toVector
      }
    }

  /**
   * Cuts the input into batches of at most `size` rows.
   *
   * A batch is identified by its position in the input. If batches are `shuffled`, a task that is
   * run again must therefore produce the same ones. Input whose order may vary is sorted first.
   * Input whose rows may vary is declared indeterminate, which makes Spark rerun the whole stage.
   */
  final class Cutter(
      input: RDD[InternalRow],
      columns: Seq[Attribute],
      kept: Seq[Attribute],
      vector: Attribute,
      form: Form,
      dimension: Int,
      size: Int,
      shuffled: Boolean,
      repeatable: Boolean)
      extends RDD[Batch](input) {

    private val sorts = shuffled && input.outputDeterministicLevel == DeterministicLevel.UNORDERED

    override protected def getPartitions: Array[Partition] = firstParent[InternalRow].partitions

    override protected def getOutputDeterministicLevel: DeterministicLevel.Value =
      if (!repeatable) DeterministicLevel.INDETERMINATE
      else if (sorts) DeterministicLevel.DETERMINATE
      else super.getOutputDeterministicLevel

    override def compute(split: Partition, context: TaskContext): Iterator[Batch] = {
      val unsorted = firstParent[InternalRow].iterator(split, context)
      val rows = if (sorts) sorted(unsorted, context) else unsorted
      val outer = UnsafeProjection.create(kept, columns)
      val at = columns.indexWhere(_.exprId == vector.exprId)
      val batches = Iterator.from(0).takeWhile(_ => rows.hasNext).map { ordinal =>
        val (bytes, searched) = (ArrayBuffer.empty[Array[Byte]], ArrayBuffer.empty[Boolean])
        val vectors = ArrayBuffer.empty[Array[Float]]
        var held = 0L
        while (bytes.size < size && held < MaxBytes && rows.hasNext) {
          val row = rows.next()
          if (!row.isNullAt(at)) vectors += checked(row, at)
          else if (form == Form.Plain)
            throw new IllegalArgumentException("the query vector is null")
          if (!row.isNullAt(at) || form == Form.Left) {
            searched += !row.isNullAt(at)
            bytes += outer(row).copy().getBytes
            held += bytes.last.length + 4L * dimension
          }
        }
        Batch(BatchId(split.index, ordinal), bytes.toArray, searched.toArray, concat(vectors.toSeq))
      }
      batches.filter(_.rows.nonEmpty)
    }

    private def checked(row: InternalRow, at: Int): Array[Float] = {
      val array = row.getArray(at)
      // A column without any vector has no dimension yet, and nothing to search.
      if (dimension > 0 && array.numElements() != dimension) {
        throw new IllegalArgumentException(
          s"a query vector has ${array.numElements()} elements, but the column has $dimension")
      }
      val values = new Array[Float](dimension)
      var i = 0
      while (i < dimension) {
        if (array.isNullAt(i) || !java.lang.Float.isFinite(array.getFloat(i))) {
          val found = if (array.isNullAt(i)) "null" else array.getFloat(i).toString
          throw new IllegalArgumentException(s"element $i of a query vector is $found")
        }
        values(i) = array.getFloat(i)
        i += 1
      }
      values
    }

    private def sorted(rows: Iterator[InternalRow], context: TaskContext): Iterator[InternalRow] = {
      val prefix = new UnsafeExternalRowSorter.PrefixComputer.Prefix
      val sorter = UnsafeExternalRowSorter.createWithRecordComparator(
        StructType(columns.map(column => StructField(column.name, column.dataType))),
        () => new RecordBinaryComparator,
        PrefixComparators.LONG,
        { (row: InternalRow) =>
          prefix.value = row.hashCode()
          prefix
        },
        SparkEnv.get.memoryManager.pageSizeBytes,
        false
      )
      context.addTaskCompletionListener[Unit](_ => sorter.cleanupResources())
      val toUnsafe = UnsafeProjection.create(columns, columns)
      sorter.sort(rows.map(toUnsafe(_)))
    }
  }

  def concat(vectors: Seq[Array[Float]]): Array[Float] =
    if (vectors.size == 1) vectors.head else Array.concat(vectors: _*)
}
