package org.apache.spark.sql.lakevec

import java.io.File
import java.security.PrivilegedExceptionAction
import java.util.{List => JavaList}

import scala.collection.JavaConverters._
import scala.util.Random

import _root_.lakevec.Handle
import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.{
  MapOutputTrackerMaster,
  Partition,
  ShuffleDependency,
  SparkContext,
  TaskContext
}
import org.apache.spark.rdd.{DeterministicLevel, RDD}
import org.apache.spark.sql.{DataFrame, Row, SparkSession, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper

/** What the tests in python/tests/spark cannot see or do from Python. */
object Probes extends AdaptiveSparkPlanHelper {
  def metrics(query: DataFrame): String =
    collect(query.queryExecution.executedPlan) {
      case search @ (_: SearchJoinExec | _: RouteSearchExec) =>
        search
    }.head.metrics
      .map { case (key, metric) => s""""$key": ${metric.value}""" }
      .mkString("{", ", ", "}")

  def liveHandles: Long = Handle.live()

  /** Whether a task is in the engine's search. Handles cannot tell: planning holds some too. */
  def isSearching: Boolean =
    Thread.getAllStackTraces.values.asScala.flatten.exists(_.getMethodName == "searchSplits")

  def cachedBytes: Long = Executors.cachedBytes

  def takeIndexReaders(): Int =
    try VaultFileSystem.readers.size
    finally VaultFileSystem.readers.clear()

  /** The most reads that were under way at once, since the last call. */
  def takeMostReads(): Int = VaultFileSystem.mostReads.getAndSet(0)

  /** Plans a query as a Hadoop user other than the process's. */
  def planAs(user: String, session: SparkSession, sql: String): String = {
    val plan: PrivilegedExceptionAction[String] = () =>
      session.sql(sql).queryExecution.executedPlan.toString
    UserGroupInformation.createRemoteUser(user).doAs(plan)
  }

  /** Applies the extension of the jar that `loader` reads, as Spark does. */
  def applyExtension(loader: ClassLoader): Unit = loader
    .loadClass("lakevec.spark.Extension")
    .getConstructor()
    .newInstance()
    .asInstanceOf[SparkSessionExtensions => Unit]
    .apply(new SparkSessionExtensions)

  def executorPids(spark: SparkContext): String =
    spark
      .makeRDD(Executors.places(spark).map(place => (0, Seq(place))))
      .map(_ => ProcessHandle.current.pid)
      .collect()
      .mkString("[", ",", "]")

  def group(costs: JavaList[Number], most: Int): String =
    TaskAssignment
      .group(costs.asScala.map(_.longValue).toList, most)
      .map(_.mkString("[", ",", "]"))
      .mkString("[", ",", "]")

  /** For 768 dimensions, 16 slots on 4 executors, and a cache of 4 GiB. */
  def choose(splits: Int, heldMegabytes: Int, queries: Int): String =
    choose(splits, heldMegabytes, queries, 16)

  def choose(splits: Int, heldMegabytes: Int, queries: Int, maxGroups: Int): String = {
    val known = Some(BigInt(queries)).filter(_ >= 0)
    val facts =
      TaskAssignment.Facts(
        Seq.fill(splits)(1L),
        BigInt(heldMegabytes) << 20,
        BigInt(heldMegabytes) << 20,
        known,
        100,
        768,
        10,
        16,
        4)
    val assignment =
      TaskAssignment.choose(facts, Settings(256, 16, None, maxGroups, 4L << 30, None))
    s"G=${assignment.groups.size} R=${assignment.lanes}: ${assignment.reason}"
  }

  private class Reordered(parent: RDD[Row], admits: Boolean) extends RDD[Row](parent) {
    override protected def getPartitions: Array[Partition] = parent.partitions
    override def compute(split: Partition, context: TaskContext): Iterator[Row] =
      Random.shuffle(parent.iterator(split, context).toList).iterator
    override protected def getOutputDeterministicLevel: DeterministicLevel.Value =
      if (admits) DeterministicLevel.UNORDERED else DeterministicLevel.DETERMINATE
  }

  /** The same rows, in another order each time that they are read. */
  def reordered(session: SparkSession, rows: DataFrame, admits: Boolean): DataFrame =
    session.createDataFrame(new Reordered(rows.rdd, admits), rows.schema)

  private def digest(rows: Iterator[InternalRow]): Long = rows.map(_.hashCode.toLong).sum

  private def shuffles(rdd: RDD[_]): List[Int] = rdd.dependencies.toList.flatMap {
    case shuffle: ShuffleDependency[_, _, _] => shuffle.shuffleId :: shuffles(shuffle.rdd)
    case other => shuffles(other.rdd)
  }

  /** Whether a group plan gives the same again after losing its input's shuffle and one group's. */
  def survivesLostShuffles(query: DataFrame): Boolean = {
    val rows = query.queryExecution.toRdd
    val before = rows.context.runJob(rows, digest _).sum
    val tracker = rows.context.env.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]
    val reports :: requests :: _ = shuffles(rows): @unchecked
    tracker.unregisterAllMapAndMergeOutput(requests)
    tracker.unregisterMapOutput(reports, 0, rows.context.env.blockManager.blockManagerId)
    rows.context.runJob(rows, digest _).sum == before
  }

  def isIndeterminate(query: DataFrame): Boolean =
    query.queryExecution.toRdd.outputDeterministicLevel == DeterministicLevel.INDETERMINATE

  /** Computes one partition twice at once, as speculation would. */
  def twins(query: DataFrame): String = {
    val rows = query.queryExecution.toRdd
    rows.context.runJob(rows, digest _, Seq(0, 0)).mkString("[", ",", "]")
  }

  /** Defines `dies_once(x)`: it is x, but the first executor to call it halts itself. */
  def defineDying(session: SparkSession, marker: String): Unit = {
    val driver = ProcessHandle.current.pid
    session.udf.register(
      "dies_once",
      { (value: Long) =>
        val onExecutor = ProcessHandle.current.pid != driver
        if (onExecutor && new File(marker).createNewFile()) Runtime.getRuntime.halt(1)
        value
      }
    )
  }
}
