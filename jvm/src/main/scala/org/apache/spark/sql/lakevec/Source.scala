package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._

import _root_.lakevec.{LakevecException, Search, Table}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.connector.catalog.{Identifier, TableCatalog}

/**
 * The table that a query names: where it is, how to reach its files, and which snapshot to read.
 *
 * @param overrides
 *   the options of its catalog and of the session, which outrank those of its schema
 * @param options
 *   those of its schema, with the overrides
 * @param catalogSnapshot
 *   asks the catalog for the latest snapshot's id. A catalog that tracks snapshots itself overrules
 *   the table's files
 */
final class Source private (
    val place: Place,
    val overrides: Map[String, String],
    options: Map[String, String],
    catalogSnapshot: () => Option[Long]) {
  import ScanOptions.atSnapshot

  def location: String = place.location

  private val points = ScanOptions.points(options)

  private def read[T](points: Seq[Table.PointInTime])(body: (Table.PointInTime, Table) => T): T =
    try Source.withTable(place, points.head)(body(points.head, _))
    catch {
      case e: LakevecException if e.code == Code.NOT_FOUND && points.size > 1 =>
        read(points.tail)(body)
      case e: LakevecException
          if e.code == Code.NOT_FOUND && ScanOptions.mayNameWatermark(options) =>
        throw new UnservedException("the option scan.version names a watermark")
    }

  def withTable[T](body: Table => T): T = read(points)((_, table) => body(table))

  private def withSnapshot[T](id: Long)(body: Table => T): T =
    read(Seq(atSnapshot(id)))((_, table) => body(table))

  /**
   * The snapshot that overrules the table's files, if any does. `pinned` is the one that the
   * query's other searches of this table use, if there are any.
   */
  private def wanted(pinned: Option[Long]): Option[Long] =
    pinned.orElse(if (points == Seq(Table.PointInTime.LATEST)) catalogSnapshot() else None)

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
        val fixed = Pin(atSnapshot(id), Some(id), withSnapshot(id)(_.schemaJson))
        if (found.snapshotId.contains(id) && found.schemaJson != fixed.schemaJson) found else fixed
    }
  }

  /** Equal for two sources that should see one snapshot. */
  def identity: AnyRef = (location, points)
}

object Source {
  private val Uri = "(?s)/.*|[a-zA-Z][a-zA-Z0-9+.-]*:/.*".r.pattern

  private val IndexDirOption = "lakevec.index-dir"

  /**
   * What a name or a path has been resolved to. A catalog gives `properties`, which include the
   * table's own options, and perhaps a `fileIO`.
   */
  private final case class Found(
      location: String,
      name: Seq[String] = Nil,
      properties: Option[Map[String, String]] = None,
      fileIO: Option[AnyRef] = None,
      latest: () => Option[Long] = () => None)

  def isPath(argument: String): Boolean = Uri.matcher(argument).matches

  /** `indexDir` outranks the folder that the options name for the side index. */
  def resolve(session: SparkSession, argument: String, indexDir: Option[String]): Source = {
    val found = if (isPath(argument)) Found(argument) else named(session, argument)
    val state = session.sessionState
    val (hadoop, overlap) =
      (state.newHadoopConf(), Settings.isOn(state.conf, Settings.OverlapReads))
    def place(folder: Option[String]) =
      Place.resolve(hadoop, found.location, folder, found.fileIO, overlap)
    val overrides =
      found.properties.getOrElse(Map.empty) ++ Settings.sessionOptions(state.conf, found.name)
    val own = found.properties.getOrElse {
      withTable(place(None), Table.PointInTime.LATEST)(table =>
        PaimonSchema.optionsOf(table.schemaJson))
    }
    val options = own ++ overrides
    new Source(
      place(indexDir.orElse(options.get(IndexDirOption))),
      overrides,
      options,
      found.latest)
  }

  private def withTable[T](place: Place, at: Table.PointInTime)(body: Table => T): T =
    try place.withTable(at)(body)
    catch {
      case e: LakevecException if e.code == Code.UNSUPPORTED =>
        throw new UnservedException(e.getMessage)
    }

  private def named(session: SparkSession, argument: String): Found = {
    val catalogs = session.sessionState.catalogManager
    val parts = session.sessionState.sqlParser.parseMultipartIdentifier(argument).toList
    if (parts.size > 3)
      throw new SearchException(s"the table '$argument' has over three name parts")
    val name = (Seq(catalogs.currentCatalog.name, catalogs.currentNamespace.mkString("."))
      .take(3 - parts.size) ++ parts)
    // Paimon names branches and system tables with a $. Some have the location of their table.
    if (name.tail.exists(part => part.exists("/$".contains(_))))
      throw new UnservedException(s"'$argument' is not the name of a plain table")
    val key = s"spark.lakevec.catalog.${name.head}.warehouse"
    Option(session.sessionState.conf.getConfString(key, null)) match {
      case Some(warehouse) =>
        Found(s"$warehouse/${name(1)}.db/${name(2)}", name)
      case None => loaded(session, name, key)
    }
  }

  private def loaded(session: SparkSession, name: Seq[String], warehouseKey: String): Found = {
    val catalogs = session.sessionState.catalogManager
    val table = Some(name.head)
      .filter(catalogs.isCatalogRegistered)
      .map(catalogs.catalog)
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
    val paimon = new PaimonApi(table.getClass.getClassLoader)
    val inner = paimon.unwrap(table)
    val latest = () => inner.flatMap(paimon.latestSnapshotId)
    Found(location.get, name, Some(properties), inner.flatMap(paimon.fileIO), latest)
  }
}
