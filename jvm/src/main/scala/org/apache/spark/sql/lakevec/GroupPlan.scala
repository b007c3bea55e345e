package org.apache.spark.sql.lakevec

import java.util.{List => JavaList}

import scala.collection.JavaConverters._

import _root_.lakevec.Splits
import org.apache.spark.{HashPartitioner, NarrowDependency, Partition, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * The group plan, in which each task searches one group of splits. A first shuffle sends every
 * batch's vectors to every group, and a second brings the groups' candidates for a batch to one
 * task, which merges them.
 */
object GroupPlan {

  /** What the first shuffle moves. */
  sealed trait Parcel

  /** A batch's vectors. They are written once, and every group reads them. */
  final case class Request(id: BatchId, fingerprint: Long, vectors: Array[Float]) extends Parcel

  /**
   * A batch's outer rows. No group needs them, so a single task carries them to the second shuffle.
   */
  final case class Carried(batch: Batch, fingerprint: Long) extends Parcel

  /**
   * What some groups found for a batch. A group reports even if it found nothing, so that a missing
   * report can be detected.
   */
  final case class Report(
      groups: Set[Int],
      fingerprint: Long,
      candidates: Option[Array[Byte]],
      carried: Option[Batch]) {
    def merge(other: Report): Report = {
      if (fingerprint != other.fingerprint) {
        throw new IllegalStateException(
          "a task that was run again read other rows, so groups searched for different queries; make the join's input repeatable, or checkpoint it")
      }
      if (groups.exists(other.groups)) throw new IllegalStateException("a group reported twice")
      val best =
        (candidates ++ other.candidates).reduceOption((a, b) => Splits.merge(JavaList.of(a, b)))
      Report(groups ++ other.groups, fingerprint, best, carried.orElse(other.carried))
    }
  }

  /** Each batch with its merged candidates. */
  def run(
      batches: RDD[Batch],
      shared: SharedJob,
      assignment: TaskAssignment,
      packSize: Int,
      mergeTasks: Int,
      metrics: Map[String, SQLMetric]): RDD[(Batch, Array[Byte])] = {
    val (groups, lanes) = (assignment.groups, assignment.lanes)
    val tasks = groups.size * lanes
    val parcels = batches
      .flatMap { batch =>
        val (turn, fingerprint) = (batch.id.turn, batch.fingerprint)
        Seq[(Int, Parcel)](
          (turn % lanes).toInt -> Request(batch.id, fingerprint, batch.vectors),
          // Carriers take turns, so that wide rows do not pile up on one task.
          (lanes + (turn % tasks).toInt) -> Carried(batch, fingerprint)
        )
      }
      .partitionBy(
        new HashPartitioner(lanes + tasks)
      ) // An Int hashes to itself, so keys are partitions.

    val reports = new FannedOut(parcels.values, lanes, tasks, Executors.places(batches.context))
      .mapPartitionsWithIndex { (index, own) =>
        val (job, group) = (shared.value, index / lanes)
        lazy val task = new ExecutorTask(job, groups(group).map(job.splits), metrics)
        def queries(request: Request) = request.vectors.length / job.dimension
        val (requests, carried) = own.span(_.isInstanceOf[Request])
        val packs = Batches
          .pack(requests.collect { case r: Request => r }, packSize)(queries, 4L * _.vectors.length)
        packs.flatMap { pack =>
          val found = task.findCandidates(Batches.concat(pack.map(_.vectors)))
          pack.zip(Splits.divide(found, pack.map(queries).toArray).asScala).map {
            case (request, own) =>
              request.id -> Report(Set(group), request.fingerprint, Some(own), None)
          }
        } ++ carried.collect { case Carried(batch, fingerprint) =>
          batch.id -> Report(Set.empty, fingerprint, None, Some(batch))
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
        (report.carried.get, report.candidates.get)
      }
  }

  private final class Sources(parent: RDD[Parcel], lanes: Int) extends NarrowDependency(parent) {
    override def getParents(task: Int): Seq[Int] = Seq(task % lanes, lanes + task)
  }

  private final case class Numbered(index: Int, sources: Seq[Partition]) extends Partition

  /**
   * Gives each task its lane's requests, and then the rows that it carries. A task prefers the same
   * executor in every query, since its splits are cached there.
   */
  private final class FannedOut(
      parent: RDD[Parcel],
      lanes: Int,
      tasks: Int,
      places: IndexedSeq[String])
      extends RDD[Parcel](parent.context, Seq(new Sources(parent, lanes))) {
    override protected def getPartitions: Array[Partition] = Array.tabulate(tasks) { task =>
      Numbered(task, new Sources(parent, lanes).getParents(task).map(parent.partitions(_)))
    }

    override def compute(split: Partition, context: TaskContext): Iterator[Parcel] =
      split
        .asInstanceOf[Numbered]
        .sources
        .iterator
        .flatMap(firstParent[Parcel].iterator(_, context))

    override protected def getPreferredLocations(split: Partition): Seq[String] =
      if (places.isEmpty) Nil else Seq(places(split.index % places.size))
  }
}
