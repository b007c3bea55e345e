package org.apache.spark.sql.lakevec

import java.io.IOException
import java.net.URI
import java.util.{Map => JavaMap, Set => JavaSet}
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicInteger

import scala.collection.JavaConverters._

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FSDataInputStream, FSInputStream, Path, RawLocalFileSystem}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.paimon.catalog.CatalogContext
import org.apache.paimon.options.Options
import org.apache.paimon.table.{FileStoreTableFactory, Table => PaimonTable}
import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException
import org.apache.spark.sql.catalyst.expressions.{Alias, Expression, ExpressionInfo, Literal}
import org.apache.spark.sql.catalyst.plans.logical.{OneRowRelation, Project}
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** Stands in for Paimon's extension. Its functions only say that they were called. */
class StandInExtension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit =
    for (name <- Seq("vector_search", "full_text_search", "hybrid_search")) {
      extensions.injectTableFunction(
        (
          FunctionIdentifier(name),
          new ExpressionInfo(getClass.getName, name),
          (_: Seq[Expression]) =>
            Project(Seq(Alias(Literal("paimon"), "served_by")()), OneRowRelation())))
    }
}

/**
 * Stands in for Paimon's catalog. Its tables have the same properties, and wrap a real Paimon
 * table.
 */
class StandInCatalog extends TableCatalog {
  private var settings = Map.empty[String, String]

  override def initialize(name: String, options: CaseInsensitiveStringMap): Unit =
    settings = options.asScala.toMap + ("name" -> name)
  override def name(): String = settings("name")

  override def loadTable(id: Identifier): Table = {
    if (id.name == "absent") throw new NoSuchTableException(id)
    new StandInTable(s"${settings("warehouse")}/${id.namespace.head}.db/${id.name}", settings)
  }

  override def listTables(namespace: Array[String]): Array[Identifier] = Array.empty
  override def createTable(
      id: Identifier,
      schema: StructType,
      parts: Array[Transform],
      properties: JavaMap[String, String]): Table = ???
  override def alterTable(id: Identifier, changes: TableChange*): Table = ???
  override def dropTable(id: Identifier): Boolean = ???
  override def renameTable(from: Identifier, to: Identifier): Unit = ???
}

class StandInTable(location: String, settings: Map[String, String]) extends Table {
  override def name(): String = location
  override def schema(): StructType = new StructType
  override def capabilities(): JavaSet[TableCapability] = JavaSet.of()
  override def properties(): JavaMap[String, String] =
    (settings ++ Map("provider" -> "paimon", "location" -> location)).asJava

  // Only the catalog has the key, so a read that succeeds went through its FileIO.
  def getTable: PaimonTable = {
    val hadoop = new Configuration
    hadoop.set("fs.vault.impl", classOf[VaultFileSystem].getName)
    hadoop.set("fs.vault.impl.disable.cache", "true")
    for (key <- Seq("key", "user", "delay"); value <- settings.get(key))
      hadoop.set(s"fs.vault.$key", value)
    FileStoreTableFactory.create(
      CatalogContext.create(Options.fromMap(JavaMap.of("path", location)), hadoop))
  }
}

/**
 * The local disk as vault://store/..., for a configuration that has the key. If `fs.vault.user` is
 * set, only that user may open a file. Each read takes `fs.vault.delay` milliseconds.
 */
class VaultFileSystem extends RawLocalFileSystem {
  override def getScheme: String = "vault"
  override def getUri: URI = URI.create("vault://store/")

  override def initialize(uri: URI, configuration: Configuration): Unit = {
    if (configuration.get("fs.vault.key") != "made-up-vault-secret")
      throw new IOException("access denied")
    super.initialize(uri, configuration)
  }

  override def open(path: Path, size: Int): FSDataInputStream = {
    val user = UserGroupInformation.getCurrentUser.getUserName
    if (getConf.get("fs.vault.user", user) != user) throw new IOException(s"$user may not read")
    val file = super.open(path, size)
    new FSDataInputStream(new FSInputStream {
      override def seek(at: Long): Unit = file.seek(at)
      override def getPos: Long = file.getPos
      override def seekToNewSource(at: Long): Boolean = false
      override def close(): Unit = file.close()
      override def read(): Int = file.read()
      override def read(out: Array[Byte], offset: Int, length: Int): Int = {
        if (path.getName.startsWith("index-"))
          VaultFileSystem.readers.add(Thread.currentThread.getId)
        VaultFileSystem.await(getConf.getLong("fs.vault.delay", 0))
        file.read(out, offset, length)
      }
    })
  }
}

object VaultFileSystem {
  private val reads = new AtomicInteger

  /** The most reads that have been under way at once. */
  val mostReads = new AtomicInteger

  private def await(millis: Long): Unit = {
    mostReads.accumulateAndGet(reads.incrementAndGet(), math.max(_, _))
    try Thread.sleep(millis)
    finally reads.decrementAndGet()
  }

  /** The threads that have read an index. */
  val readers: JavaSet[Long] = ConcurrentHashMap.newKeySet[Long]
}
