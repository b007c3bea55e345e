package org.apache.spark.sql.lakevec

import java.io.{Closeable, IOException, OutputStream}
import java.nio.ByteBuffer
import java.util.{List => JavaList, UUID}

import _root_.lakevec.{HadoopStorage, Storage}
import org.apache.hadoop.fs.{FileSystem, Path}

/**
 * Serves the side index's `folder` through `hadoop`, and all other paths through `table`.
 *
 * It writes only inside the folder. On some stores `put` can lose a race, which would be fatal to a
 * table, but costs a side index only one refresh.
 */
final class IndexFolderStorage(table: Storage with Closeable, folder: String, hadoop: HadoopStorage)
    extends Storage.Writable
    with Closeable {

  private def isInside(path: String) = path == folder || path.startsWith(folder + "/")
  private def storageOf(path: String): Storage = if (isInside(path)) hadoop else table

  private def change[T](path: String)(action: (FileSystem, Path) => T): T = {
    if (!isInside(path)) throw new IOException(s"$path is outside the side index's folder")
    hadoop.at[T](path, (files: FileSystem, target: Path) => action(files, target))
  }

  override def isRemote: Boolean = table.isRemote
  override def stat(path: String): Storage.Status = storageOf(path).stat(path)
  override def list(path: String): JavaList[String] = storageOf(path).list(path)
  override def read(path: String, offset: Long, out: ByteBuffer): Unit =
    storageOf(path).read(path, offset, out)

  override def create(path: String): OutputStream = change(path)(_.create(_, false))

  override def put(path: String, contents: Array[Byte], replace: Boolean): Boolean =
    change(path) { (files, target) =>
      val draft = new Path(target.getParent, s".${target.getName}.${UUID.randomUUID}.tmp")
      try {
        val out = files.create(draft, false)
        try out.write(contents)
        finally out.close()
        if (replace) files.delete(target, false)
        val isPut = !files.exists(target) && files.rename(draft, target)
        if (!isPut && !files.exists(target)) throw new IOException(s"$draft could not be renamed")
        isPut
      } finally files.delete(draft, false)
    }

  override def remove(path: String): Unit = change(path)(_.delete(_, false))

  override def close(): Unit =
    try table.close()
    finally hadoop.close()
}
