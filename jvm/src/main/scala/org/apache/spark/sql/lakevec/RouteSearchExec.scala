package org.apache.spark.sql.lakevec

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.execution.LeafExecNode
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}

/** Runs a RouteSearch, as one task. */
final case class RouteSearchExec(@transient call: RouteCall, job: RouteJob, output: Seq[Attribute])
    extends LeafExecNode {

  override lazy val metrics: Map[String, SQLMetric] =
    ExecutorTask.workMetrics(sparkContext) +
      ("numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"))

  override protected def doExecute(): RDD[InternalRow] =
    if (job.pin.snapshotId.contains(0L)) sparkContext.emptyRDD[InternalRow]
    else {
      // Local copies, so that the closure does not capture this node.
      val (own, columns, counts) = (job, output, metrics)
      sparkContext.parallelize(Seq(0), 1).flatMap { _ =>
        val rows = own.run(columns, counts)
        counts("numOutputRows") += rows.size
        rows
      }
    }
}
