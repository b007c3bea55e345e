package org.apache.spark.sql.lakevec

import java.io.InputStream
import java.lang.invoke.{MethodHandles, MethodType}
import java.util.Optional

import _root_.lakevec.Storage

/**
 * The few methods of Paimon's that lakevec calls. They are found at run time, through `loader`,
 * since Paimon's jar may not be there to link against.
 *
 * Each is looked up alone, by its whole signature. `Class.getMethod` and `getMethods` would load
 * the types of all of a class's methods, and Paimon's tables have some that only later Sparks have.
 */
final class PaimonApi(loader: ClassLoader) {
  private def paimon(name: String): Class[_] =
    Class.forName(s"org.apache.paimon.$name", false, loader)

  private lazy val tableType = paimon("table.Table")
  private lazy val fileIOType = paimon("fs.FileIO")
  private lazy val pathType = paimon("fs.Path")
  private lazy val statusType = paimon("fs.FileStatus")
  private lazy val streamType = paimon("fs.SeekableInputStream")

  private def call[T](owner: Class[_], name: String, result: Class[_], parameters: Class[_]*)(
      arguments: AnyRef*): T =
    MethodHandles.publicLookup
      .findVirtual(owner, name, MethodType.methodType(result, parameters.toArray))
      .invokeWithArguments(arguments: _*)
      .asInstanceOf[T]

  /** None if this Paimon, or this catalog's table, lacks the method that `body` calls. */
  private def ifPresent[T](body: => T): Option[T] =
    try Option(body)
    catch { case _: ClassNotFoundException | _: NoSuchMethodException => None }

  /** The Paimon table inside a table of Paimon's Spark catalog. */
  def unwrap(sparkTable: AnyRef): Option[AnyRef] =
    ifPresent(call[AnyRef](sparkTable.getClass, "getTable", tableType)(sparkTable))

  def fileIO(table: AnyRef): Option[AnyRef] =
    ifPresent(call[AnyRef](table.getClass, "fileIO", fileIOType)(table))

  def latestSnapshotId(table: AnyRef): Option[Long] =
    ifPresent(call[Optional[AnyRef]](tableType, "latestSnapshot", classOf[Optional[_]])(table))
      .filter(_.isPresent)
      .map(snapshot => call[Long](paimon("Snapshot"), "id", classOf[Long])(snapshot.get))

  private def at[T](fileIO: AnyRef, name: String, result: Class[_], location: String): T = {
    val path = pathType.getConstructor(classOf[String]).newInstance(location).asInstanceOf[AnyRef]
    call[T](fileIOType, name, result, pathType)(fileIO, path)
  }

  def stat(fileIO: AnyRef, path: String): Storage.Status = {
    val status = at[AnyRef](fileIO, "getFileStatus", statusType, path)
    new Storage.Status(
      call[Long](statusType, "getLen", classOf[Long])(status),
      call[Long](statusType, "getModificationTime", classOf[Long])(status),
      call[Boolean](statusType, "isDir", classOf[Boolean])(status)
    )
  }

  def list(fileIO: AnyRef, folder: String): Seq[String] =
    Option(
      at[Array[AnyRef]](
        fileIO,
        "listStatus",
        statusType.arrayType.asInstanceOf[Class[_]],
        folder)).toList
      .flatMap(_.toList)
      .map(call[AnyRef](statusType, "getPath", pathType)(_))
      .map(call[String](pathType, "getName", classOf[String])(_))

  def open(fileIO: AnyRef, path: String): InputStream =
    at[InputStream](fileIO, "newInputStream", streamType, path)

  def seek(stream: InputStream, offset: Long): Unit =
    call[AnyRef](streamType, "seek", Void.TYPE, classOf[Long])(stream, Long.box(offset))
}
