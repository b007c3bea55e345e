package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._
import scala.collection.mutable.ArrayBuffer

import _root_.lakevec.{LakevecException, Routes, Rows, Search}
import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Literal, Multiply, UnsafeProjection}
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/**
 * A keyword or hybrid search of one fixed snapshot. One task runs all of it, since BM25 needs the
 * statistics of the whole table, and a ranker needs the whole of each route's ranking.
 */
final class RouteJob private (
    place: Place,
    val pin: Pin,
    routes: Routes,
    search: Search,
    boost: Float,
    settings: Settings,
    description: String)
    extends Serializable {

  /** Runs in a task, and returns the hits, the best first. `output` has the search's columns. */
  def run(output: Seq[Attribute], metrics: Map[String, SQLMetric]): Seq[InternalRow] =
    ExecutorTask.withTask(settings) { task =>
      try
        place.withTable(pin.at, Executors.engineFor(settings)) { table =>
          val hits = table.searchRoutes(task, routes, search)
          try {
            pin.check(table)
            copyOf(hits, output)
          } finally hits.close()
        }
      catch {
        case e: LakevecException =>
          TaskContext.get().killTaskIfInterrupted()
          throw ExecutorTask.withAdvice(e, pin.snapshotId)
      } finally ExecutorTask.countWork(task, metrics)
    }

  private def copyOf(hits: Rows, output: Seq[Attribute]): Seq[InternalRow] = {
    val values = output.map(column =>
      if (column.name == ScoreColumn) Multiply(column, Literal(boost)) else column)
    val project = UnsafeProjection.create(values, output)
    val rows = ArrayBuffer.empty[InternalRow]
    for (batch <- Iterator.continually(hits.next()).takeWhile(_ != null)) {
      val columns = HitVector.fields(output.map(_.dataType), batch, first = 1)
      rows ++= new ColumnarBatch(columns.toArray[ColumnVector], batch.length).rowIterator.asScala
        .map(project(_).copy())
    }
    rows.toVector
  }

  override def toString: String = s"$pin$description"
}

object RouteJob {
  def apply(
      call: RouteCall,
      pin: Pin,
      columns: Seq[String],
      filter: Option[Prefilter.Sql]): RouteJob = {
    if (!call.schema.columns.forall(new PaimonSchema(pin.schemaJson).columns.contains)) {
      throw Job.columnsChanged(call.source)
    }
    new RouteJob(
      call.source.place,
      pin,
      call.routes,
      call.search(columns, filter),
      call.boost,
      call.settings,
      Job.describe(filter))
  }
}
