package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.analysis.MultiInstanceRelation
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.plans.logical.{
  ExposesMetadataColumns,
  LeafNode,
  LogicalPlan,
  Statistics
}
import org.apache.spark.sql.catalyst.plans.logical.statsEstimation.EstimationUtils

/**
 * The logical plan of a `full_text_search` or `hybrid_search` call. `SELECT *` leaves out the
 * columns of `metadataOutput`.
 *
 * @param job
 *   set by PinSearches, which also prunes `output`
 */
final case class RouteSearch(
    call: RouteCall,
    output: Seq[Attribute],
    override val metadataOutput: Seq[Attribute],
    job: Option[RouteJob] = None)
    extends LeafNode
    with ExposesMetadataColumns
    with MultiInstanceRelation {

  override def producedAttributes: AttributeSet = AttributeSet(output ++ metadataOutput)

  override def withMetadataColumns(): LogicalPlan =
    copy(output = output ++ metadataOutput, metadataOutput = Nil)

  override def newInstance(): LogicalPlan =
    copy(output = output.map(_.newInstance()), metadataOutput = metadataOutput.map(_.newInstance()))

  override def computeStats(): Statistics =
    Statistics(EstimationUtils.getSizePerRow(output) * call.k)
}

object RouteSearch {
  def of(call: RouteCall): RouteSearch =
    RouteSearch(call, SearchFunction.columnsOf(call.schema), SearchFunction.metadataColumns)
}
