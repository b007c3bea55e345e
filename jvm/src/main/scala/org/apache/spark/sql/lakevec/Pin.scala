package org.apache.spark.sql.lakevec

import _root_.lakevec.Table

/**
 * How a task that opens a table itself reaches the state that the driver chose.
 *
 * @param at
 *   a tag or a snapshot. It is LATEST only if the schema is newer than the last snapshot, as after
 *   a column was added, since a table that is opened at that snapshot has the older schema
 * @param snapshotId
 *   empty for a tag, which keeps its files after its snapshot has expired
 */
final case class Pin(at: Table.PointInTime, snapshotId: Option[Long], schemaJson: String) {

  /** Throws if what has just been read from `table`, opened `at`, may be of another state. */
  def check(table: Table): Unit = {
    val hasMoved = at == Table.PointInTime.LATEST && !snapshotId.contains(Pin.snapshotOf(table))
    if (hasMoved || table.schemaJson != schemaJson) {
      throw new IllegalStateException(
        "the table changed during the query, which could not keep a snapshot older than the schema; submit the query again")
    }
  }

  override def toString: String = snapshotId.fold(s"tag=${at.tag}")(id => s"snapshot=$id")
}

object Pin {

  /** The id of the last snapshot in the table's history, or 0 if it has none. */
  def snapshotOf(table: Table): Long = {
    val history = table.snapshots(null)
    try
      Iterator.continually(history.next()).takeWhile(_ != null).filter(_.length > 0).foldLeft(0L) {
        (_, batch) =>
          batch.child(0).getLong(batch.length - 1)
      }
    finally history.close()
  }
}
