package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{Cross, Inner, LeftOuter}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule

/**
 * Turns each SearchFunction into a SearchJoin. It runs during analysis, since Spark's later checks
 * refuse an outer reference in a plan node that they do not know.
 */
object RewriteSearches extends Rule[LogicalPlan] with PredicateHelper {

  /**
   * A subquery of only projections and filters, rewritten as expressions over its search's columns.
   */
  private final case class Peeled(
      function: SearchFunction,
      values: Seq[(Attribute, Expression)],
      filters: Seq[Expression]) {
    private val byColumn = AttributeMap(values)

    def inline(expression: Expression): Expression = expression.transformUp {
      case column: Attribute => byColumn.getOrElse(column, column)
    }
  }

  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsUp {
    case function: SearchFunction if !function.isLateral =>
      join(OneRowRelation(), peel(function), Form.Plain, None)
    case lateral: LateralJoin if lateral.resolved && callsLaterally(lateral.right.plan) =>
      val form = lateral.joinType match {
        case Inner | Cross => Form.Inner
        case LeftOuter => Form.Left
        case other => throw new SearchException(s"a search cannot be in a ${other.sql} join")
      }
      join(lateral.left, peel(lateral.right.plan), form, lateral.condition)
  }

  private def callsLaterally(plan: LogicalPlan) = plan.exists(_.isInstanceOf[SearchFunction])

  // The search gets fresh attributes, since one analysed plan may occur twice in a query.
  private def peel(plan: LogicalPlan): Peeled = plan match {
    case function: SearchFunction =>
      val all = function.output ++ function.metadataOutput
      val fresh = all.map(_.newInstance())
      Peeled(function.copy(output = fresh), function.output.zip(fresh), Nil)
    case alias: SubqueryAlias => peel(alias.child)
    case Filter(condition, child) =>
      val below = peel(child)
      below.copy(filters = below.filters ++ splitConjunctivePredicates(below.inline(condition)))
    case Project(list, child) =>
      val below = peel(child)
      val values = list.map {
        case alias: Alias => alias.toAttribute -> below.inline(alias.child)
        case column => column.toAttribute -> below.inline(column)
      }
      below.copy(values = values)
    case other =>
      throw new SearchException(
        s"a lateral search may have a SELECT list and a WHERE, but no ${other.nodeName}; put that around the join")
  }

  private def join(
      left: LogicalPlan,
      right: Peeled,
      form: Form,
      on: Option[Expression]): LogicalPlan = {
    if (right.filters.exists(SubExprUtils.containsOuter)) {
      throw new SearchException(
        "only the query vector of a lateral search may refer to the outer row")
    }
    val nullable = form == Form.Left
    def local(expression: Expression) = SubExprUtils.stripOuterReference(expression).transform {
      case column: Attribute if nullable && !left.outputSet.contains(column) =>
        column.withNullability(true)
    }
    val hit = right.function.output.map(local(_).asInstanceOf[Attribute])
    val vector = Alias(SubExprUtils.stripOuterReference(right.function.vector), "query_vector")()
    val condition = on.map(expression => local(right.inline(expression)))
    if (nullable && condition.exists(c => !c.deterministic || SubqueryExpression.hasSubquery(c))) {
      throw new SearchException(
        "the ON of a left search join must be deterministic and have no subquery")
    }
    val search = SearchJoin(
      Project(left.output :+ vector, left),
      right.function.call,
      form,
      vector.toAttribute,
      left.output,
      hit,
      right.filters,
      condition.filter(_ => nullable))

    // In a left join's padded row, even a constant of the subquery must be null. Such a row is
    // recognized by its null score, which is `hit.last`.
    def padded(value: Expression) = value match {
      case column: Attribute if hit.exists(_.exprId == column.exprId) => column
      case _ if nullable => If(IsNull(hit.last), Literal(null, value.dataType), value)
      case _ => value
    }
    val columns = right.values.map { case (column, value) =>
      Alias(padded(local(value)), column.name)(column.exprId, column.qualifier)
    }
    Project(
      left.output ++ columns,
      condition
        .filterNot(_ => nullable)
        .foldLeft[LogicalPlan](search)((plan, c) => Filter(c, plan)))
  }
}
