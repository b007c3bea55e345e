package org.apache.spark.sql.lakevec

import java.util.Optional

import scala.collection.JavaConverters._
import scala.util.Try

import _root_.lakevec.{LakevecException, Table, Worker}
import _root_.lakevec.LakevecException.Code
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.connector.catalog.{Identifier, TableCatalog}
import org.apache.spark.util.SerializableConfiguration

/**
 * The table that a query names: where it is, how to reach its files, and which snapshot to read.
 *
 * @param overrides
 *   the options of its catalog and of the session, which outrank those of its schema
 * @param catalogSnapshot
 *   asks the catalog for the latest snapshot's id. A catalog that tracks snapshots itself overrules
 *   the table's files
 */
final class Source(
    val location: String,
    val access: Access,
    val overrides: Map[String, String],
    catalogSnapshot: () => Option[Long] = () => None) {

  private def number(key: String): Option[Long] = overrides.get(key).map { text =>
    Try(text.trim.toLong).filter(_ > 0).getOrElse {
      throw new SearchException(s"$key is '$text'; expected a whole number above 0")
    }
  }

  private def at(snapshot: Long = 0, tag: String = null, millis: Long = 0) =
    new Table.PointInTime(snapshot, tag, millis)

  /**
   * The points in time to try, in order. There can be two, since `scan.version` names a tag or else
   * a snapshot.
   */
  private def points: Seq[Table.PointInTime] = {
    val chosen = Source.TimeTravel.filter(overrides.contains)
    if (chosen.size > 1) throw new SearchException(s"set only one of ${chosen.mkString(", ")}")
    val version = overrides.get("scan.version")
    val found = version.orElse(overrides.get("scan.tag-name")).map(name => at(tag = name)) ++
      number("scan.snapshot-id").orElse(version.flatMap(v => Try(v.toLong).toOption)).map(at(_)) ++
      number("scan.timestamp-millis").map(millis => at(millis = millis))
    if (found.isEmpty) Seq(at()) else found.toList
  }

  private def read[T](points: Seq[Table.PointInTime])(body: Table => T): T = {
    val storage = access.connect()
    try {
      val table = Table.open(location, null, storage.orNull, points.head, EngineWarnings)
      try body(table)
      finally table.close()
    } catch {
      case e: LakevecException if e.code == Code.NOT_FOUND && points.size > 1 =>
        read(points.tail)(body)
      case e: LakevecException if e.code == Code.UNSUPPORTED =>
        throw new UnservedException(e.getMessage)
    } finally storage.foreach(_.close())
  }

  def schema(): PaimonSchema = new PaimonSchema(read(points)(_.schemaJson))

  /** Runs `body` on the driver, with a worker that is closed afterwards. */
  def withWorker[T](schemaJson: String)(body: Worker => T): T = {
    val storage = access.connect()
    try {
      val worker = new Worker(location, null, storage.orNull, schemaJson, EngineWarnings)
      try body(worker)
      finally worker.close()
    } finally storage.foreach(_.close())
  }

  def plan(): Table.Plan = {
    val plan = read(points)(_.plan)
    val owned = if (points == Seq(at())) catalogSnapshot() else None
    owned.filter(_ != plan.snapshotId).fold(plan)(id => read(Seq(at(id)))(_.plan))
  }

  /** Equal for two sources that should see one snapshot. */
  def identity: AnyRef = (location, points)
}

object Source {
  private val TimeTravel =
    Seq("scan.snapshot-id", "scan.tag-name", "scan.version", "scan.timestamp-millis")

  // Options that change which rows Paimon reads and that lakevec does not implement, each with the
  // values that are harmless.
  private val Unserved = Map(
    "query-auth.enabled" -> Set("false"),
    "branch" -> Set("main"),
    "scan.fallback-branch" -> Set.empty[String],
    "scan.timestamp" -> Set.empty[String],
    "scan.watermark" -> Set.empty[String]
  )

  private val Uri = "(?s)/.*|[a-zA-Z][a-zA-Z0-9+.-]*:/.*".r.pattern

  def resolve(session: SparkSession, argument: String): Source = {
    val source =
      if (Uri.matcher(argument).matches) located(session, argument, Nil, Map.empty)
      else named(session, argument)
    for ((key, harmless) <- Unserved; value <- source.overrides.get(key)) {
      if (!harmless(value.trim.toLowerCase)) throw new UnservedException(s"the option $key is set")
    }
    source
  }

  private def named(session: SparkSession, argument: String): Source = {
    val catalogs = session.sessionState.catalogManager
    val parts = session.sessionState.sqlParser.parseMultipartIdentifier(argument).toList
    if (parts.size > 3)
      throw new SearchException(s"the table '$argument' has over three name parts")
    val name = (Seq(catalogs.currentCatalog.name, catalogs.currentNamespace.mkString("."))
      .take(3 - parts.size) ++ parts)
    val key = s"spark.lakevec.catalog.${name.head}.warehouse"
    Option(session.sessionState.conf.getConfString(key, null)) match {
      case Some(_) if name.tail.exists(part => part.exists("/$".contains(_))) =>
        throw new UnservedException(s"'$argument' is not the name of a plain table")
      case Some(warehouse) =>
        located(session, s"$warehouse/${name(1)}.db/${name(2)}", name, Map.empty)
      case None => loaded(session, name, key)
    }
  }

  private def loaded(session: SparkSession, name: Seq[String], warehouseKey: String): Source = {
    val table = Try(session.sessionState.catalogManager.catalog(name.head)).toOption
      .collect { case catalog: TableCatalog => catalog }
      .filter(_.tableExists(Identifier.of(Array(name(1)), name(2))))
      .map(_.loadTable(Identifier.of(Array(name(1)), name(2))))
      .getOrElse {
        throw new UnservedException(
          s"no catalog has the table ${name.mkString(".")}; give its path, or set $warehouseKey")
      }
    val properties = table.properties.asScala.toMap
    val location = properties.get("location").orElse(properties.get("path"))
    if (!properties.get("provider").exists(_.equalsIgnoreCase("paimon")) || location.isEmpty) {
      throw new UnservedException(s"${name.mkString(".")} is not a Paimon table")
    }
    val paimon = Try(Access.call[AnyRef](table, "getTable")).toOption
    val fileIO = paimon.flatMap(inner => Try(Access.call[AnyRef](inner, "fileIO")).toOption)
    val latest = () =>
      paimon.filter(_.getClass.getMethods.exists(_.getName == "latestSnapshot")).flatMap { inner =>
        Option(Access.call[Optional[AnyRef]](inner, "latestSnapshot").orElse(null))
          .map(Access.call[Long](_, "id"))
      }
    located(session, location.get, name, properties, fileIO, latest)
  }

  private def located(
      session: SparkSession,
      location: String,
      name: Seq[String],
      properties: Map[String, String],
      fileIO: Option[AnyRef] = None,
      latest: () => Option[Long] = () => None): Source = {
    val hadoop = session.sessionState.newHadoopConf()
    val written = new Path(location)
    val path =
      if (written.toUri.getScheme == null) written.getFileSystem(hadoop).makeQualified(written)
      else written
    // A password in the location would show in every split, plan and error message.
    if (Option(path.toUri.getAuthority).exists(_.matches(".*:.*@.*"))) {
      throw new SearchException(
        "the table's URI holds a password; put it in Hadoop's configuration")
    }
    val local = path.toUri.getScheme == "file"
    val access =
      if (local) Access.Local
      else
        fileIO.fold[Access](new Access.Hadoop(new SerializableConfiguration(hadoop)))(
          new Access.PaimonFileIO(_))
    val options = properties ++ Settings.sessionOptions(session.sessionState.conf, name)
    new Source(if (local) path.toUri.getPath else path.toString, access, options, latest)
  }
}
