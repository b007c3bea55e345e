package org.apache.spark.sql.lakevec

import java.io.Closeable
import java.nio.ByteBuffer
import java.util.{LinkedHashMap, List => JavaList}

import scala.collection.JavaConverters._

import _root_.lakevec.{Engine, Splits, Storage, Worker}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.SparkContext
import org.apache.spark.scheduler.ExecutorCacheTaskLocation

/**
 * What an executor keeps between tasks: one engine, whose limit covers its cache and all work, and
 * a worker for each recent table. Open splits hold their own references to both, so either may be
 * closed while a task is still searching.
 */
object Executors {
  private val MaxWorkers = 16

  /** Reads with the credentials of the latest task, since those of the first may have expired. */
  private final class Renewed(@volatile var current: Storage with Closeable) extends Storage {
    override def isRemote: Boolean = current.isRemote
    override def stat(path: String): Storage.Status = current.stat(path)
    override def list(folder: String): JavaList[String] = current.list(folder)
    override def read(path: String, offset: Long, out: ByteBuffer): Unit =
      current.read(path, offset, out)
  }

  private final class Entry(val worker: Worker, val storage: Option[Renewed]) {
    def close(): Unit = {
      worker.close()
      storage.foreach(_.current.close())
    }
  }

  private var limit = 0L
  private var engine: Engine = _
  private val workers = new LinkedHashMap[AnyRef, Entry](MaxWorkers, 0.75f, true)

  /** The executor's engine. If the memory limit has changed, the old one is closed and replaced. */
  def engineFor(settings: Settings): Engine = synchronized {
    if (limit != settings.executorMemory) {
      workers.values.asScala.foreach(_.close())
      workers.clear()
      Option(engine).foreach(_.close())
      engine = new Engine(1, settings.executorMemory)
      limit = settings.executorMemory
    }
    engine
  }

  def open(job: Job, splits: Seq[Array[Byte]]): Splits = synchronized {
    val shared = engineFor(job.settings)
    val storage = job.place.connect()
    val user = UserGroupInformation.getCurrentUser.getUserName
    val key =
      (job.place.location, job.place.indexDir, job.schemaJson, user, storage.map(_.isRemote))
    Option(workers.get(key)) match {
      case Some(entry) =>
        for (renewed <- entry.storage; fresh <- storage) {
          renewed.current.close()
          renewed.current = fresh
        }
      case None =>
        val renewed = storage.map(new Renewed(_))
        workers.put(key, new Entry(job.place.newWorker(shared, renewed, job.schemaJson), renewed))
        if (workers.size > MaxWorkers) workers.remove(workers.keySet.iterator.next()).close()
    }
    workers.get(key).worker.open(splits.asJava)
  }

  def cachedBytes: Long = synchronized(Option(engine).fold(0L)(_.cachedBytes))

  /** The executors as task locations, in a stable order. Call it on the driver. */
  def places(spark: SparkContext): IndexedSeq[String] =
    spark.env.blockManager.master.getMemoryStatus.keys
      .filterNot(_.isDriver)
      .map(id => ExecutorCacheTaskLocation(id.host, id.executorId).toString)
      .toIndexedSeq
      .sorted
}
