package org.apache.spark.sql.lakevec

import org.apache.spark.SparkConf
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.internal.SQLConf

/** What one search reads from its table's options and from the session. docs/spark.md lists it. */
final case class Settings(
    batchSize: Int,
    parallelism: Int,
    distributed: Option[Boolean],
    maxGroups: Int,
    executorMemory: Long,
    taskThreads: Option[Int]) {

  /**
   * The part of `executorMemory` that can hold cached data. The engine keeps a quarter for running
   * calls.
   */
  def cacheBytes: Long = executorMemory / 4 * 3
}

object Settings {
  val Enabled = "spark.lakevec.enabled"
  val ExecutorMemory = "spark.lakevec.executor.memory"
  val TaskThreads = "spark.lakevec.task.threads"
  val OverlapReads = "spark.lakevec.overlap-reads"

  private val PaimonPrefix = "spark.paimon."
  private val Join = "vector-search.lateral-join."

  // The engine scores many queries against a list at once. With Paimon's default of 256, too few
  // queries would probe each list for that to pay.
  private val DefaultBatchSize = 4096

  def apply(options: Map[String, String], session: SQLConf, spark: SparkConf): Settings = {
    def positive(key: String, value: Option[String]): Option[Int] = value.map { text =>
      scala.util.Try(text.trim.toInt).filter(_ > 0).getOrElse {
        throw new SearchException(s"$key is '$text'; expected a whole number above 0")
      }
    }
    def option(key: String) = positive(Join + key, options.get(Join + key))
    def own(key: String) = Option(session.getConfString(key, null))
    Settings(
      option("batch-size").getOrElse(DefaultBatchSize),
      option("parallelism").getOrElse(16),
      options.get(Join + "distributed.enabled").map(flag(Join + "distributed.enabled", _)),
      option("distributed.max-split-groups").getOrElse(16),
      own(ExecutorMemory).fold(overhead(spark) * 2 / 3)(bytes),
      positive(TaskThreads, own(TaskThreads))
    )
  }

  /** One of lakevec's own settings that is on by default. */
  def isOn(session: SQLConf, key: String): Boolean = flag(key, session.getConfString(key, "true"))

  def flag(key: String, value: String): Boolean =
    scala.util.Try(value.trim.toBoolean).getOrElse {
      throw new SearchException(s"$key is '$value'; expected true or false")
    }

  /** As in Spark's own memory settings, a bare number is in MiB. */
  private def bytes(text: String): Long =
    scala.util
      .Try(JavaUtils.byteStringAsBytes(if (text.trim.forall(_.isDigit)) text.trim + "m" else text))
      .filter(_ > 0)
      .getOrElse(throw new SearchException(s"$ExecutorMemory is '$text'; expected a size like 2g"))

  private def overhead(spark: SparkConf): Long = {
    val factor = spark.getDouble("spark.executor.memoryOverheadFactor", 0.1)
    val usual = math.max(384L, (spark.getSizeAsMb("spark.executor.memory", "1g") * factor).toLong)
    spark.getSizeAsMb("spark.executor.memoryOverhead", s"${usual}m") << 20
  }

  /**
   * The table options that the session sets, as Paimon reads them: `spark.paimon.X` for all tables,
   * and then `spark.paimon.<catalog>.<db>.<table>.X`, where `*` stands for any name.
   */
  def sessionOptions(session: SQLConf, name: Seq[String]): Map[String, String] = {
    val all = session.getAllConfs.toSeq.collect {
      case (key, value) if key.startsWith(PaimonPrefix) => key.stripPrefix(PaimonPrefix) -> value
    }
    val scoped = for {
      (key, value) <- all.sortBy { case (key, _) => -key.count(_ == '*') } // Later keys win.
      parts = key.split("\\.", 4)
      if parts.length == 4 && parts.zip(name.padTo(3, "*")).forall { case (a, b) =>
        a == "*" || a == b
      }
    } yield parts(3) -> value
    (all ++ scoped).toMap
  }
}
