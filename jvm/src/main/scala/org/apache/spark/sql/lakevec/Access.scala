package org.apache.spark.sql.lakevec

import java.io.{Closeable, DataInputStream, InputStream}
import java.util.{List => JavaList}

import scala.collection.JavaConverters._

import _root_.lakevec.{HadoopCaller, HadoopStorage, Storage, StreamStorage}
import org.apache.spark.util.SerializableConfiguration

/** How a process reaches a table's files. It may hold credentials, so it never prints. */
sealed abstract class Access extends Serializable {

  /**
   * Opens the storage, which the caller closes. None means that the engine reads local files
   * itself. If `overlap` is set, the engine makes many calls at once, as it does to S3.
   */
  def connect(overlap: Boolean): Option[Storage with Closeable]
}

object Access {
  object Local extends Access {
    override def connect(overlap: Boolean): Option[Storage with Closeable] = None
  }

  final class Hadoop(configuration: SerializableConfiguration) extends Access {
    override def connect(overlap: Boolean): Option[Storage with Closeable] = Some(
      new HadoopStorage(configuration.value, overlap))
  }

  /** Reads through a catalog's `org.apache.paimon.fs.FileIO`, which renews its own tokens. */
  final class PaimonFileIO(fileIO: AnyRef) extends Access {
    override def connect(overlap: Boolean): Option[Storage with Closeable] = Some(
      new FileIOStorage(fileIO, overlap))
  }

  /** Reads the table through `table`, and reads and writes its side index through Hadoop. */
  final class WithIndexFolder(
      table: Access,
      folder: String,
      configuration: SerializableConfiguration)
      extends Access {
    override def connect(overlap: Boolean): Option[Storage with Closeable] =
      table
        .connect(overlap)
        .map(new IndexFolderStorage(_, folder, new HadoopStorage(configuration.value, overlap)))
  }

  private final class FileIOStorage(fileIO: AnyRef, override val isRemote: Boolean)
      extends StreamStorage[InputStream] {
    private val caller = new HadoopCaller
    private val paimon = new PaimonApi(fileIO.getClass.getClassLoader)

    override def stat(path: String): Storage.Status = caller.run(() => paimon.stat(fileIO, path))

    override def list(folder: String): JavaList[String] =
      caller.run(() => paimon.list(fileIO, folder).asJava)

    override protected def open(path: String): InputStream =
      caller.run(() => paimon.open(fileIO, path))

    override protected def readFully(
        in: InputStream,
        offset: Long,
        out: Array[Byte],
        length: Int): Unit = caller.run { () =>
      paimon.seek(in, offset)
      new DataInputStream(in).readFully(out, 0, length)
    }
  }
}
