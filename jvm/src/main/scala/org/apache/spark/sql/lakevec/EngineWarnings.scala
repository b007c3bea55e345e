package org.apache.spark.sql.lakevec

import java.util.function.Consumer

import org.apache.spark.internal.Logging

/**
 * The warning handler of every table and worker. It writes to the driver's or the executor's log.
 */
object EngineWarnings extends Consumer[String] with Logging {
  override def accept(message: String): Unit = logWarning(message)
}
