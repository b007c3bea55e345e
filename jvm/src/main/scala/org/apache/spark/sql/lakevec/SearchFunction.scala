package org.apache.spark.sql.lakevec

import org.apache.spark.internal.Logging
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.FunctionIdentifier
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

object SearchFunction extends Logging {
  private type Builder = Seq[Expression] => LogicalPlan

  private def build(arguments: Seq[Expression]): LogicalPlan = {
    val call = SearchCall(SparkSession.active, arguments)
    val columns = call.schema.columns.map(_.field).map { field =>
      AttributeReference(field.name, field.dataType, field.nullable)()
    }
    val extras = Seq(PositionColumn -> LongType, ScoreColumn -> FloatType).map {
      case (name, kind) =>
        AttributeReference(name, kind, nullable = false)()
    }
    val plain = SearchFunction(call, SearchCall.vector(arguments(2)), columns, extras)
    if (plain.isLateral) plain.withMetadataColumns() else plain
  }

  private def describe(name: String, builder: Builder) =
    (FunctionIdentifier(name), new ExpressionInfo(classOf[SearchFunction].getName, name), builder)

  def own: (FunctionIdentifier, ExpressionInfo, Builder) = describe("lakevec_search", build)

  /** Serves what it can, and hands the rest to the `vector_search` that it replaced. */
  private final class Wrapper(replaced: Option[Builder]) extends Builder {
    override def apply(arguments: Seq[Expression]): LogicalPlan =
      try {
        val enabled = SparkSession.active.conf.get(Settings.Enabled, "true")
        if (Settings.flag(Settings.Enabled, enabled)) build(arguments)
        else throw new UnservedException(s"${Settings.Enabled} is false")
      } catch {
        case unserved: UnservedException if replaced.nonEmpty =>
          logInfo(s"Paimon serves this vector_search, since ${unserved.reason}")
          replaced.get(arguments)
      }
  }

  /** Registers a Wrapper as `vector_search`, unless the session was cloned from one that has it. */
  def wrapVectorSearch(session: SparkSession): Unit = {
    val registry = session.sessionState.tableFunctionRegistry
    val found = registry.lookupFunctionBuilder(FunctionIdentifier("vector_search"))
    if (!found.exists(_.isInstanceOf[Wrapper])) {
      val (name, info, builder) = describe("vector_search", new Wrapper(found))
      registry.dropFunction(name) // Spark warns when a function is replaced.
      registry.registerFunction(name, info, builder)
    }
  }
}
