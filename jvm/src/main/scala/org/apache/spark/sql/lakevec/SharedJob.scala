package org.apache.spark.sql.lakevec

import org.apache.spark.SparkContext
import org.apache.spark.util.Utils

/**
 * A Job that each executor fetches once, however many tasks it runs.
 *
 * It is broadcast as the bytes of Java's serialization, whatever `spark.serializer` says. Kryo
 * cannot make Java's records, and skips the `readObject` methods with which Hadoop's configuration
 * and Paimon's FileIO restore their state.
 */
final class SharedJob(@transient spark: SparkContext, @transient job: Job) extends Serializable {
  private val broadcast = spark.broadcast(new SharedJob.Serialized(Utils.serialize(job)))

  def value: Job = broadcast.value.job
}

object SharedJob {
  final class Serialized(bytes: Array[Byte]) extends Serializable {
    @transient lazy val job: Job = Utils.deserialize[Job](bytes, Utils.getContextOrSparkClassLoader)
  }
}
