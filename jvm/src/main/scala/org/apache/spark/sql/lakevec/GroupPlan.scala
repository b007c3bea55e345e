package org.apache.spark.sql.lakevec

import java.util.{List => JavaList}

import scala.collection.JavaConverters._
import scala.reflect.ClassTag

import _root_.lakevec.Splits
import org.apache.spark.{HashPartitioner, Partition, TaskContext}
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.execution.metric.SQLMetric

/** Finds each batch's candidates with two shuffles: out to every group, and back to one task. */
object GroupPlan {

  /** A batch on its way to one group. Only one group, the carrier, is sent the outer rows. */
  final case class Request(
      id: BatchId,
      fingerprint: Long,
      vectors: Array[Float],
      carried: Option[Batch])

  /** What some groups found for a batch. Each reports, even if it found nothing. */
  final case class Report(
      groups: Set[Int],
      fingerprint: Long,
      candidates: Array[Byte],
      carried: Option[Batch]) {
    def merge(other: Report): Report = {
      if (fingerprint != other.fingerprint) {
        throw new IllegalStateException(
          "a task that was run again read other rows, so groups searched for different queries; make the join's input repeatable, or checkpoint it")
      }
      if (groups.exists(other.groups)) throw new IllegalStateException("a group reported twice")
      val best = Splits.merge(JavaList.of(candidates, other.candidates))
      Report(groups ++ other.groups, fingerprint, best, carried.orElse(other.carried))
    }
  }

  /** Each batch with its merged candidates. */
  def run(
      batches: RDD[Batch],
      shared: Broadcast[Job],
      layout: Layout,
      packSize: Int,
      mergeTasks: Int,
      metrics: Map[String, SQLMetric]): RDD[(Batch, Array[Byte])] = {
    val (groups, lanes) = (layout.groups, layout.lanes)
    val requests = batches
      .flatMap { batch =>
        val (turn, fingerprint) = (batch.id.turn, batch.fingerprint)
        groups.indices.map { group =>
          // Carriers take turns, so that wide rows do not pile up on one task.
          val carried = Some(batch).filter(_ => turn / lanes % groups.size == group)
          (group * lanes + (turn % lanes).toInt) -> Request(
            batch.id,
            fingerprint,
            batch.vectors,
            carried)
        }
      }
      .partitionBy(new HashPartitioner(groups.size * lanes)) // An Int is its own hash.

    val reports = new Placed(requests.values, Executors.places(batches.context))
      .mapPartitionsWithIndex { (index, own) =>
        val (job, group) = (shared.value, index / lanes)
        lazy val task = new ExecutorTask(job, groups(group).map(job.splits), metrics)
        def queries(request: Request) = request.vectors.length / job.dimension
        Batches.pack(own, packSize)(queries, _.carried.fold(0L)(_.bytes)).flatMap { pack =>
          val found = task.findCandidates(Batches.concat(pack.map(_.vectors)))
          pack.zip(Splits.divide(found, pack.map(queries).toArray).asScala).map {
            case (request, own) =>
              request.id -> Report(Set(group), request.fingerprint, own, request.carried)
          }
        }
      }

    reports
      .combineByKey[Report](
        identity[Report] _,
        (a: Report, b: Report) => a.merge(b),
        (a: Report, b: Report) => a.merge(b),
        InTurns(mergeTasks),
        mapSideCombine = false)
      .map { case (id, report) =>
        if (report.groups.size != groups.size) {
          throw new IllegalStateException(
            s"only ${report.groups.size} of ${groups.size} groups reported on $id")
        }
        (report.carried.get, report.candidates)
      }
  }

  /** Asks for the same executor for the same partition each time, where its splits are warm. */
  private final class Placed[T: ClassTag](parent: RDD[T], places: IndexedSeq[String])
      extends RDD[T](parent) {
    override protected def getPartitions: Array[Partition] = firstParent[T].partitions

    override def compute(split: Partition, context: TaskContext): Iterator[T] =
      firstParent[T].iterator(split, context)

    override protected def getPreferredLocations(split: Partition): Seq[String] =
      if (places.isEmpty) Nil else Seq(places(split.index % places.size))
  }
}
