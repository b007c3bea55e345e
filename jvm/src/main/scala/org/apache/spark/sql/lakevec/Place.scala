package org.apache.spark.sql.lakevec

import java.io.Closeable

import _root_.lakevec.{Engine, Storage, Table, Worker}
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.util.SerializableConfiguration

/**
 * Where a table and its side index are, and how any process reaches them.
 *
 * @param indexDir
 *   empty if the side index is in the table's folder
 * @param overlap
 *   whether the reads of files that are not local are overlapped
 */
final class Place private (
    val location: String,
    val indexDir: Option[String],
    access: Access,
    overlap: Boolean,
    @transient hadoop: SerializableConfiguration)
    extends Serializable {

  /** The same place, with access that may also change the side index. Call it on the driver. */
  def forIndexing: Place = access match {
    case Access.Local | _: Access.WithIndexFolder => this
    case _ =>
      val folder = s"$location/lakevec-index"
      new Place(
        location,
        indexDir,
        new Access.WithIndexFolder(access, folder, hadoop),
        overlap,
        hadoop)
  }

  /** Opens the storage, which the caller closes. It is None for local files. */
  def connect(): Option[Storage with Closeable] = access.connect(overlap)

  def newWorker(engine: Engine, storage: Option[Storage], schemaJson: String): Worker =
    new Worker(location, engine, storage.orNull, schemaJson, EngineWarnings, indexDir.orNull)

  def withTable[T](at: Table.PointInTime, engine: Engine = null)(body: Table => T): T =
    using(storage =>
      Table.open(location, engine, storage.orNull, at, EngineWarnings, indexDir.orNull))(body)

  def withWorker[T](engine: Engine, schemaJson: String)(body: Worker => T): T =
    using(newWorker(engine, _, schemaJson))(body)

  private def using[H <: AutoCloseable, T](open: Option[Storage] => H)(body: H => T): T = {
    val storage = connect()
    try {
      val handle = open(storage)
      try body(handle)
      finally handle.close()
    } finally storage.foreach(_.close())
  }
}

object Place {

  /** `fileIO` is the `org.apache.paimon.fs.FileIO` of the table's catalog, if it has one. */
  def resolve(
      configuration: Configuration,
      location: String,
      indexDir: Option[String],
      fileIO: Option[AnyRef],
      overlap: Boolean): Place = {
    val table = qualified(configuration, "the table's", location)
    val folder = indexDir.map(qualified(configuration, "the side index's", _))
    val hadoop = new SerializableConfiguration(configuration)
    if ((table +: folder.toSeq).forall(_.toUri.getScheme == "file")) {
      new Place(table.toUri.getPath, folder.map(_.toUri.getPath), Access.Local, overlap, hadoop)
    } else {
      val own = fileIO.fold[Access](new Access.Hadoop(hadoop))(new Access.PaimonFileIO(_))
      val access = folder.fold(own)(path => new Access.WithIndexFolder(own, path.toString, hadoop))
      new Place(table.toString, folder.map(_.toString), access, overlap, hadoop)
    }
  }

  private def qualified(configuration: Configuration, whose: String, location: String): Path = {
    val written = new Path(location)
    val path =
      if (written.toUri.getScheme == null)
        written.getFileSystem(configuration).makeQualified(written)
      else written
    // A password in the location would show in every split, plan and error message.
    if (Option(path.toUri.getAuthority).exists(_.matches(".*:.*@.*"))) {
      throw new SearchException(s"$whose URI holds a password; put it in Hadoop's configuration")
    }
    path
  }
}
