package org.apache.spark.sql.lakevec

import _root_.lakevec.{Column, Rows}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/** Puts outer rows beside their hits, nearest first. Each partition needs its own. */
final class Joiner(
    kept: Seq[Attribute],
    hit: Seq[Attribute],
    condition: Option[Expression],
    form: Form,
    task: ExecutorTask,
    metrics: Map[String, SQLMetric]) {

  private val project = UnsafeProjection.create(kept ++ hit, kept ++ hit)
  private val passes = condition.map(Predicate.create(_, kept ++ hit))
  passes.foreach(_.initialize(org.apache.spark.TaskContext.getPartitionId()))
  private val padding = new GenericInternalRow(hit.size)
  private val readsRows =
    hit.exists(column => column.name != ScoreColumn && column.name != PositionColumn)
  private val (outputRows, fetchedRows) = (metrics("numOutputRows"), metrics("rowsFetched"))

  /** Walks the hits of one native call, which are ordered by query number. */
  private final class Cursor(rows: Option[Rows]) {
    private var queries: Column = _
    private var columns: ColumnarBatch = _
    private var position = 0
    load()

    private def load(): Unit = {
      val batch = rows.flatMap(open => Option(open.next()))
      queries = batch.map(_.child(0)).orNull
      position = 0
      for (found <- batch) {
        val vectors = HitVector.fields(hit.map(_.dataType), found, first = 1)
        columns = new ColumnarBatch(vectors.toArray[ColumnVector], found.length)
        if (readsRows) fetchedRows += found.length
        if (found.length == 0) load()
      }
    }

    /** The query's next hit, which is valid until the next call, or null. */
    def take(query: Int): InternalRow = {
      if (queries != null && position == queries.length) load()
      if (queries == null || queries.getLong(position) != query) return null
      position += 1
      columns.getRow(position - 1)
    }
  }

  /** `hits` are those of all the batches' vectors, end to end. */
  def join(batches: Seq[Batch], hits: Option[Rows]): Iterator[InternalRow] =
    new Iterator[InternalRow] {
      private val outers =
        batches.iterator.flatMap(batch => batch.rows.iterator.zip(batch.searched.iterator))
      private val cursor = task.exclusively(new Cursor(hits))
      private val outer = new UnsafeRow(kept.size)
      private val joined = new JoinedRow
      private var query = -1
      private var searched = false // Whether `outer` has a vector, whose number is `query`.
      private var owesPadding = false // In a left join, whether `outer` has had no hit yet.
      private var ready: InternalRow = _

      private def advance(): InternalRow = {
        while (true) {
          val found = if (searched) cursor.take(query) else null
          if (found != null) {
            if (passes.forall(_.eval(joined(outer, found)))) {
              owesPadding = false
              return project(joined(outer, found))
            }
          } else if (owesPadding) {
            owesPadding = false
            return project(joined(outer, padding))
          } else if (outers.hasNext) {
            val (bytes, hasVector) = outers.next()
            outer.pointTo(bytes, bytes.length)
            searched = hasVector
            if (hasVector) query += 1
            owesPadding = form == Form.Left
          } else return null
        }
        null
      }

      override def hasNext: Boolean = {
        if (ready == null) ready = task.exclusively(advance())
        ready != null
      }

      override def next(): InternalRow = {
        if (!hasNext) throw new NoSuchElementException
        outputRows += 1
        val row = ready
        ready = null
        row
      }
    }
}
