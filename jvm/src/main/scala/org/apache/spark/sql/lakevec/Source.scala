package org.apache.spark.sql.lakevec

import java.util.Optional

import scala.collection.JavaConverters._
import scala.util.Try

import _root_.lakevec.{LakevecException, Search, Table}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.connector.catalog.{Identifier, TableCatalog}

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
    val place: Place,
    val overrides: Map[String, String],
    catalogSnapshot: () => Option[Long] = () => None) {

  def location: String = place.location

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

  private def read[T](points: Seq[Table.PointInTime])(body: (Table.PointInTime, Table) => T): T =
    try place.withTable(points.head)(body(points.head, _))
    catch {
      case e: LakevecException if e.code == Code.NOT_FOUND && points.size > 1 =>
        read(points.tail)(body)
      case e: LakevecException if e.code == Code.UNSUPPORTED =>
        throw new UnservedException(e.getMessage)
    }

  def withTable[T](body: Table => T): T = read(points)((_, table) => body(table))

  private def withSnapshot[T](id: Long)(body: Table => T): T =
    read(Seq(at(id)))((_, table) => body(table))

  /**
   * The snapshot that overrules the table's files, if any does. `pinned` is the one that the
   * query's other searches of this table use, if there are any.
   */
  private def wanted(pinned: Option[Long]): Option[Long] =
    pinned.orElse(if (points == Seq(at())) catalogSnapshot() else None)

  /** Fixes the snapshot as splits, for workers. */
  def plan(search: Search, pinned: Option[Long]): Table.Plan = {
    val plan = withTable(_.planFor(search))
    wanted(pinned).filter(_ != plan.snapshotId).fold(plan) {
      case 0L => new Table.Plan(0, plan.schemaJson, java.util.List.of())
      case id => withSnapshot(id)(_.planFor(search))
    }
  }

  /** Fixes the snapshot for a task that opens the table itself. */
  def pin(pinned: Option[Long]): Pin = {
    val found = read(points) { (point, table) =>
      Pin(point, if (point.tag == null) Some(Pin.snapshotOf(table)) else None, table.schemaJson)
    }
    found.snapshotId.map(own => wanted(pinned).getOrElse(own)).fold(found) {
      case 0L => found.copy(snapshotId = Some(0))
      case id =>
        val fixed = Pin(at(id), Some(id), withSnapshot(id)(_.schemaJson))
        if (found.snapshotId.contains(id) && found.schemaJson != fixed.schemaJson) found else fixed
    }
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

  private val IndexDirOption = "lakevec.index-dir"

  /** What a name or a path has been resolved to. `fileIO` is that of the table's catalog. */
  private final case class Found(
      location: String,
      name: Seq[String] = Nil,
      properties: Map[String, String] = Map.empty,
      fileIO: Option[AnyRef] = None,
      latest: () => Option[Long] = () => None)

  /** `indexDir` outranks the folder that the options name for the side index. */
  def resolve(session: SparkSession, argument: String, indexDir: Option[String]): Source = {
    val found = if (Uri.matcher(argument).matches) Found(argument) else named(session, argument)
    val options = found.properties ++ Settings.sessionOptions(session.sessionState.conf, found.name)
    val folder = indexDir.orElse(options.get(IndexDirOption))
    val place =
      Place.resolve(session.sessionState.newHadoopConf(), found.location, folder, found.fileIO)
    val source = new Source(place, options, found.latest)
    for ((key, harmless) <- Unserved; value <- source.overrides.get(key)) {
      if (!harmless(value.trim.toLowerCase)) throw new UnservedException(s"the option $key is set")
    }
    source
  }

  private def named(session: SparkSession, argument: String): Found = {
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
        Found(s"$warehouse/${name(1)}.db/${name(2)}", name)
      case None => loaded(session, name, key)
    }
  }

  private def loaded(session: SparkSession, name: Seq[String], warehouseKey: String): Found = {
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
    Found(location.get, name, properties, fileIO, latest)
  }
}
