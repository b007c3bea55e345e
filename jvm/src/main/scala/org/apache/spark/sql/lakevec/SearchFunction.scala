package org.apache.spark.sql.lakevec

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{ExposesMetadataColumns, LeafNode, LogicalPlan}
import org.apache.spark.sql.types.{FloatType, LongType}

/**
 * The plan node of a `vector_search` call, until RewriteSearches replaces it. `SELECT *` leaves out
 * the columns of `metadataOutput`.
 */
final case class SearchFunction(
    call: SearchCall,
    vector: Expression,
    output: Seq[Attribute],
    override val metadataOutput: Seq[Attribute])
    extends LeafNode
    with ExposesMetadataColumns {

  def isLateral: Boolean = SubExprUtils.containsOuter(vector)

  override def producedAttributes: AttributeSet = AttributeSet(output ++ metadataOutput)

  override def withMetadataColumns(): LogicalPlan =
    copy(output = output ++ metadataOutput, metadataOutput = Nil)
}

object SearchFunction {
  def build(arguments: Seq[Expression]): LogicalPlan = {
    val call = SearchCall(SparkSession.active, arguments)
    val plain =
      SearchFunction(call, SearchCall.vector(arguments(2)), columnsOf(call.schema), metadataColumns)
    if (plain.isLateral) plain.withMetadataColumns() else plain
  }

  def columnsOf(schema: PaimonSchema): Seq[Attribute] = schema.columns.map(_.field).map { field =>
    AttributeReference(field.name, field.dataType, field.nullable)()
  }

  def metadataColumns: Seq[Attribute] =
    Seq(PositionColumn -> LongType, ScoreColumn -> FloatType).map { case (name, kind) =>
      AttributeReference(name, kind, nullable = false)()
    }
}
