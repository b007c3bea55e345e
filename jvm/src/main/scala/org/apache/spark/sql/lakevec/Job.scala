package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._
import scala.util.Try

import _root_.lakevec.{Filter, Search, Splits, Table}

/**
 * Everything that an executor needs for a search of one fixed snapshot. The driver plans it, so
 * executors read no manifest and never look for the latest snapshot.
 *
 * @param probedShare
 *   the estimated share of each index that one query scans
 */
final class Job(
    val place: Place,
    val schemaJson: String,
    val snapshotId: Long,
    val splits: IndexedSeq[Array[Byte]],
    val search: Search,
    val dimension: Int,
    val settings: Settings,
    @transient val sizes: IndexedSeq[Splits.Size],
    @transient val probedShare: Double,
    description: String)
    extends Serializable {

  /** What a search of each split costs, in bytes scanned. */
  def costs: IndexedSeq[Long] = sizes.map { size =>
    val indexBytes = size.memoryBytes - size.scannedBytes
    math.max(1L, (indexBytes * probedShare + size.scannedBytes).toLong)
  }

  /** The memory that one executor would need to keep all splits warm. */
  def heldBytes: BigInt = sizes.map(size => BigInt(size.memoryBytes)).sum

  /** The bytes that one executor would read to load them. */
  def storedBytes: BigInt = sizes.map(size => BigInt(size.payloadBytes) + size.scannedBytes).sum

  /** How many queries together have about this many candidates. It is at least 1. */
  def queriesFor(candidates: Int): Int = math.max(1L, candidates / search.shortlist).toInt

  override def toString: String = s"snapshot=$snapshotId, splits=${splits.size}$description"
}

object Job {

  // Paimon accepts the metric as `metric`, and under several keys that end in `.metric`.
  private def isMetric(key: String) = key == "metric" || key.endsWith(".metric")

  /** Whether the extension reads this option of a call itself, and keeps it from the engine. */
  def isOwnOption(key: String): Boolean =
    key == "recall" || key == Arguments.IndexDir || isMetric(key)

  def columnsChanged(source: Source): SearchException =
    new SearchException(s"the columns of ${source.location} have changed; submit the query again")

  /** What a plan's text says of its filter. */
  def describe(filter: Option[Prefilter.Sql]): String =
    filter.fold("")(sql => s", prefilter=${sql.text}")

  def searchFor(
      k: Int,
      vector: Option[String],
      options: Map[String, String],
      columns: Seq[String],
      filter: Option[Prefilter.Sql]): Search = {
    val recall = options.get("recall").map { text =>
      Try(text.toDouble).filter(_ > 0).getOrElse {
        throw new SearchException(s"the options: recall is '$text'; expected a number above 0")
      }
    }
    val metrics = options.filter { case (key, _) => isMetric(key) }
    if (metrics.values.toSet.size > 1) {
      throw new SearchException(s"the options: ${metrics.keys.mkString(" and ")} disagree")
    }
    new Search(
      k,
      columns.asJava,
      filter.map(sql => new Filter(sql.text, sql.values: _*)).orNull,
      recall.getOrElse(0.0),
      options.filterNot { case (key, _) => isOwnOption(key) }.asJava,
      0,
      vector.orNull,
      metrics.values.headOption.orNull
    )
  }

  /** Leaves out the splits whose partitions `filter`, which is that of `search`, rules out. */
  def apply(
      call: SearchCall,
      plan: Table.Plan,
      search: Search,
      filter: Option[Prefilter.Sql]): Job = {
    val schema = new PaimonSchema(plan.schemaJson)
    val gainedVectors = call.dimension == 0 && !plan.splits.isEmpty
    if (gainedVectors || !call.schema.columns.forall(schema.columns.contains)) {
      throw columnsChanged(call.source)
    }
    val json = schema.jsonWith(call.source.overrides.filter { case (key, _) =>
      key.endsWith("index.search-mode") || key.matches(".*(refine|rerank)[-_]factor")
    })
    val (sizes, shortlist) = measure(call, json, plan, search)
    val left =
      plan.splits.asScala.toIndexedSeq.zip(sizes).filter { case (_, size) => size.rows > 0 }
    new Job(
      call.source.place,
      json,
      plan.snapshotId,
      left.map(_._1),
      search.withShortlist(shortlist),
      call.dimension,
      call.settings,
      left.map(_._2),
      probedShare(call),
      describe(filter)
    )
  }

  /** The size of each split, and the number of candidates to keep for each query. */
  private def measure(
      call: SearchCall,
      json: String,
      plan: Table.Plan,
      search: Search): (Seq[Splits.Size], Long) =
    if (plan.splits.isEmpty) (Nil, search.k)
    else {
      call.source.place.withWorker(null, json) { worker =>
        val splits = worker.open(plan.splits)
        try splits.measure(search).asScala.toList -> splits.shortlist(search)
        finally splits.close()
      }
    }

  /** nprobe divided by nlist, or a guess of 1/16 unless the options give both. */
  private def probedShare(call: SearchCall): Double = {
    val options = call.schema.options
    val inner = options
      .get(s"fields.${call.field.name}.pk-vector.index.options")
      .filter(_.trim.nonEmpty)
    val lists =
      (options ++ inner.fold(Map.empty[String, String])(PaimonSchema.parseOptions)).collectFirst {
        case (key, value) if key == "nlist" || key.endsWith(".nlist") => value
      }
    Try(math.min(1.0, call.options("ivf.nprobe").toDouble / lists.get.toDouble)).getOrElse(1.0 / 16)
  }
}
