package org.apache.spark.sql.lakevec

import java.util.concurrent.{Future, TimeUnit}

import _root_.lakevec.{LakevecException, Rows, Splits, Task, Vectors}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.{SparkContext, TaskContext}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.util.ThreadUtils

/**
 * The native objects with which one Spark task searches the splits `own`. They are freed when the
 * task ends.
 */
final class ExecutorTask(job: Job, own: Seq[Array[Byte]], metrics: Map[String, SQLMetric]) {
  private val context = TaskContext.get()
  private val task = new Task(job.settings.taskThreads.getOrElse(context.cpus()))
  private var splits: Splits = _
  private var rows: Rows = _
  private var ended = false

  private val watch = ExecutorTask.cancelIfKilled(context, task)

  context.addTaskCompletionListener[Unit] { _ =>
    watch.cancel(false)
    task.cancel()
    exclusively {
      ended = true
      ExecutorTask.countWork(task, metrics)
      Seq(rows, splits, task).filter(_ != null).foreach(_.close())
    }
  }

  /**
   * Runs `body` while the task cannot end. Hits lie in native memory, and PySpark reads them on
   * another thread, which could otherwise be reading as they are freed.
   */
  def exclusively[T](body: => T): T = synchronized {
    if (ended) throw new IllegalStateException("the task has ended")
    body
  }

  private def withSplits[T](body: Splits => T): T = exclusively {
    try {
      if (splits == null) splits = Executors.open(job, own)
      body(splits)
    } catch {
      case e: LakevecException =>
        context.killTaskIfInterrupted()
        throw ExecutorTask.withAdvice(e, Some(job.snapshotId))
    }
  }

  /** Frees the previous call's hits, and keeps those that `make` returns. */
  private def replaceRows(make: Splits => Rows): Rows = withSplits { open =>
    if (rows != null) rows.close()
    rows = make(open)
    rows
  }

  private def vectors(values: Array[Float]) = new Vectors(values, job.dimension)

  def search(queries: Array[Float]): Rows = replaceRows(
    _.search(task, vectors(queries), job.search))

  def findCandidates(queries: Array[Float]): Array[Byte] =
    withSplits(_.findCandidates(task, vectors(queries), job.search))

  def fetch(queries: Array[Float], candidates: Array[Byte]): Rows =
    replaceRows(_.fetch(task, vectors(queries), job.search, candidates))
}

object ExecutorTask {
  private val WatchMillis = 100L
  private lazy val watcher = ThreadUtils.newDaemonSingleThreadScheduledExecutor("lakevec-kills")

  /**
   * Spark kills a task with an interrupt, which native code does not notice. This polls for that
   * until the caller cancels the returned future.
   */
  private def cancelIfKilled(context: TaskContext, task: Task): Future[_] =
    watcher.scheduleWithFixedDelay(
      () => if (context.isInterrupted()) task.cancel(),
      WatchMillis,
      WatchMillis,
      TimeUnit.MILLISECONDS)

  /** For a Spark task whose native work is all done when `body` returns. */
  def withTask[T](settings: Settings)(body: Task => T): T = {
    val context = TaskContext.get()
    val task = new Task(settings.taskThreads.getOrElse(context.cpus()))
    val watch = cancelIfKilled(context, task)
    try body(task)
    finally {
      watch.cancel(false)
      task.close()
    }
  }

  /** The metrics to which `countWork` adds. */
  def workMetrics(spark: SparkContext): Map[String, SQLMetric] = Map(
    "rowsScanned" -> SQLMetrics.createMetric(spark, "rows scanned"),
    "bytesRead" -> SQLMetrics.createSizeMetric(spark, "bytes read"),
    "cacheHits" -> SQLMetrics.createMetric(spark, "cache hits"),
    "cacheMisses" -> SQLMetrics.createMetric(spark, "cache misses")
  )

  def countWork(task: Task, metrics: Map[String, SQLMetric]): Unit = {
    val work = task.work
    metrics("rowsScanned") += work.rowsScanned
    metrics("bytesRead") += work.bytesRead
    metrics("cacheHits") += work.cacheHits
    metrics("cacheMisses") += work.cacheMisses
  }

  /** The same failure, with what a user of Spark can do about it. */
  def withAdvice(failure: LakevecException, snapshotId: Option[Long]): LakevecException = {
    val advice = (failure.code, snapshotId) match {
      case (Code.NOT_FOUND, Some(id)) =>
        s". Snapshot $id may have expired during the query; tag it, and search with spark.paimon.scan.tag-name"
      case (Code.OUT_OF_MEMORY, _) => s", which is ${Settings.ExecutorMemory}"
      case _ => ""
    }
    new LakevecException(failure.code, failure.getMessage + advice)
  }
}
