package org.apache.spark.sql.lakevec

import java.io.{Closeable, DataInputStream, InputStream}
import java.lang.reflect.InvocationTargetException
import java.util.{List => JavaList}

import scala.collection.JavaConverters._

import _root_.lakevec.{HadoopStorage, Storage, StreamStorage}
import org.apache.spark.util.SerializableConfiguration

/** How a process reaches a table's files. It may hold credentials, so it never prints. */
sealed abstract class Access extends Serializable {

  /**
   * Opens the storage, which the caller closes. None means that the engine reads local files
   * itself.
   */
  def connect(): Option[Storage with Closeable]
}

object Access {
  object Local extends Access {
    override def connect(): Option[Storage with Closeable] = None
  }

  final class Hadoop(configuration: SerializableConfiguration) extends Access {
    override def connect(): Option[Storage with Closeable] = Some(
      new HadoopStorage(configuration.value))
  }

  /** Reads through a catalog's `org.apache.paimon.fs.FileIO`, which renews its own tokens. */
  final class PaimonFileIO(fileIO: AnyRef) extends Access {
    override def connect(): Option[Storage with Closeable] = Some(new FileIOStorage(fileIO))
  }

  /** Reads the table through `table`, and reads and writes its side index through Hadoop. */
  final class WithIndexFolder(
      table: Access,
      folder: String,
      configuration: SerializableConfiguration)
      extends Access {
    override def connect(): Option[Storage with Closeable] =
      table.connect().map(new IndexFolderStorage(_, folder, new HadoopStorage(configuration.value)))
  }

  /** Calls a public method by name, since Paimon's classes may not be there to link against. */
  def call[T](target: AnyRef, name: String, arguments: AnyRef*): T = {
    val method = target.getClass.getMethods
      .find(method => method.getName == name && method.getParameterCount == arguments.size)
      .getOrElse(throw new NoSuchMethodException(s"${target.getClass.getName}.$name"))
    method.setAccessible(true) // The method is public, but its class may not be.
    try method.invoke(target, arguments: _*).asInstanceOf[T]
    catch { case wrapper: InvocationTargetException => throw wrapper.getCause }
  }

  private final class FileIOStorage(fileIO: AnyRef) extends StreamStorage[InputStream] {
    private val loader = Thread.currentThread.getContextClassLoader
    private val newPath = fileIO.getClass.getMethods
      .find(_.getName == "newInputStream")
      .map(_.getParameterTypes.head.getConstructor(classOf[String]))
      .get

    private def at[T](name: String, path: String): T = {
      val own = Thread.currentThread.getContextClassLoader
      Thread.currentThread.setContextClassLoader(loader)
      try call[T](fileIO, name, newPath.newInstance(path).asInstanceOf[AnyRef])
      finally Thread.currentThread.setContextClassLoader(own)
    }

    override def stat(path: String): Storage.Status = {
      val status = at[AnyRef]("getFileStatus", path)
      new Storage.Status(
        call[Long](status, "getLen"),
        call[Long](status, "getModificationTime"),
        call[Boolean](status, "isDir"))
    }

    override def list(folder: String): JavaList[String] =
      Option(at[Array[AnyRef]]("listStatus", folder)).toList
        .flatMap(_.toList)
        .map(status => call[String](call[AnyRef](status, "getPath"), "getName"))
        .asJava

    override protected def open(path: String): InputStream = at[InputStream]("newInputStream", path)

    override protected def readFully(
        in: InputStream,
        offset: Long,
        out: Array[Byte],
        length: Int): Unit = {
      call[AnyRef](in, "seek", Long.box(offset))
      new DataInputStream(in).readFully(out, 0, length)
    }
  }
}
