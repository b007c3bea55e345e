package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Statistics, UnaryNode}
import org.apache.spark.sql.catalyst.plans.logical.statsEstimation.EstimationUtils

/** What becomes of an outer row without hits. */
sealed trait Form
object Form {

  /** The call is not lateral. There is one outer row, whose vector must not be null. */
  case object Plain extends Form

  /** The row is dropped. */
  case object Inner extends Form

  /** The row is padded with nulls. */
  case object Left extends Form
}

/**
 * The logical plan of every search: each row of `child` beside its nearest rows of a table.
 *
 * @param kept
 *   the child's columns that are passed on
 * @param hit
 *   the table's columns that are fetched, named as the table has them
 * @param required
 *   conditions that must act before the nearest are chosen. PinSearches moves them into `job`
 * @param condition
 *   the ON of a left join, which acts on the hits
 * @param job
 *   set once the snapshot is pinned. It is kept in the logical plan so that adaptive execution,
 *   which plans again, keeps the snapshot
 */
final case class SearchJoin(
    child: LogicalPlan,
    call: SearchCall,
    form: Form,
    vector: Attribute,
    kept: Seq[Attribute],
    hit: Seq[Attribute],
    required: Seq[Expression] = Nil,
    condition: Option[Expression] = None,
    job: Option[Job] = None)
    extends UnaryNode {

  override def output: Seq[Attribute] = kept ++ hit

  override def producedAttributes: AttributeSet = AttributeSet(hit ++ required)

  /**
   * None if the child's size is unknown. The vector's bytes are added to the size of a row, since
   * Spark assumes that any array has one element.
   */
  def estimatedQueries: Option[BigInt] = {
    val size = Some(child.stats.sizeInBytes).filter(_ < conf.defaultSizeInBytes)
    val bySize = size.map(_ / (EstimationUtils.getSizePerRow(kept) + 4 * call.dimension) + 1)
    (child.stats.rowCount.orElse(bySize) ++ child.maxRows.map(BigInt(_))).reduceOption(_ min _)
  }

  // By default the result would seem as small as the child, and might be broadcast.
  override def stats: Statistics = Statistics(estimatedQueries.fold(child.stats.sizeInBytes) {
    _ * call.k * (EstimationUtils.getSizePerRow(output) + 4 * call.dimension)
  })

  override protected def withNewChildInternal(newChild: LogicalPlan): LogicalPlan =
    copy(child = newChild)
}
