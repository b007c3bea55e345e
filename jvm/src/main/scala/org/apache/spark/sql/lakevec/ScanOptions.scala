package org.apache.spark.sql.lakevec

import scala.util.Try

import _root_.lakevec.Table

/**
 * Paimon's options that choose which rows a batch query reads. lakevec applies those that name one
 * snapshot, and leaves a search with any other to Paimon.
 */
object ScanOptions {
  private val SnapshotId = "scan.snapshot-id"
  private val TagName = "scan.tag-name"
  private val Version = "scan.version"
  private val Millis = "scan.timestamp-millis"
  private val Mode = "scan.mode"

  // Each key that Paimon still reads under an older name, with that name.
  private val OlderNames = Map(Mode -> "log.scan", Millis -> "log.scan.timestamp-millis")

  // The keys that name a snapshot, each with the values of scan.mode that Paimon takes beside it.
  private val ModesByKey = Map(
    SnapshotId -> Set("from-snapshot", "from-snapshot-full"),
    TagName -> Set("from-snapshot"),
    Version -> Set("from-snapshot"),
    Millis -> Set("from-timestamp"))
  private val LatestModes = Set("latest-full", "latest", "full")

  // The options that lakevec does not implement, each with the value that is harmless, if any is.
  private val Unserved = Seq(
    "query-auth.enabled" -> Some("false"),
    "branch" -> Some("main"),
    "chain-table.enabled" -> Some("false")) ++ Seq(
    "scan.fallback-branch",
    "scan.primary-branch",
    "scan.bucket",
    "scan.timestamp",
    "scan.watermark",
    "scan.creation-time-millis",
    "scan.file-creation-time-millis",
    "incremental-between",
    "incremental-between-timestamp",
    "incremental-to-auto-tag"
  ).map(_ -> None)

  def atSnapshot(id: Long): Table.PointInTime = new Table.PointInTime(id, null, 0)

  /**
   * The points in time to try, in order. There can be two, since `scan.version` names a tag or else
   * a snapshot. Throws UnservedException if the options ask for anything but one whole snapshot.
   */
  def points(options: Map[String, String]): Seq[Table.PointInTime] = {
    def get(key: String) = options.get(key).orElse(OlderNames.get(key).flatMap(options.get))
    def number(key: String) = get(key).map { text =>
      Try(text.trim.toLong).filter(_ > 0).getOrElse {
        throw new SearchException(s"$key is '$text'; expected a whole number above 0")
      }
    }
    for ((key, harmless) <- Unserved; value <- get(key)) {
      if (!harmless.contains(value.trim.toLowerCase))
        throw new UnservedException(s"the option $key is set")
    }
    val chosen = ModesByKey.keys.filter(get(_).nonEmpty)
    if (chosen.size > 1) throw new SearchException(s"set only one of ${chosen.mkString(", ")}")
    val modes = chosen.headOption.fold(LatestModes)(ModesByKey) + "default"
    for (mode <- get(Mode) if !modes(mode.trim.toLowerCase)) {
      throw new UnservedException(
        s"the option $Mode is '$mode'${chosen.map(key => s", beside $key").mkString}")
    }
    val version = get(Version)
    val numberedVersion = version.flatMap(v => Try(v.toLong).toOption).filter(_ > 0)
    val found = version.orElse(get(TagName)).map(new Table.PointInTime(0, _, 0)) ++
      number(SnapshotId).orElse(numberedVersion).map(atSnapshot) ++
      number(Millis).map(new Table.PointInTime(0, null, _))
    if (found.isEmpty) Seq(Table.PointInTime.LATEST) else found.toList
  }

  /** Whether `scan.version` names a watermark, as Paimon takes it to if there is no such tag. */
  def mayNameWatermark(options: Map[String, String]): Boolean =
    options.get(Version).exists(_.startsWith("watermark-"))
}
