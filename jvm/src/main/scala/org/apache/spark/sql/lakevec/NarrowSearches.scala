package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.rules.Rule

/**
 * Pushes conditions on the outer rows below a search, and prunes the columns that it carries and
 * fetches.
 */
object NarrowSearches extends Rule[LogicalPlan] with PredicateHelper {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.transform {
    case Filter(condition, search: SearchJoin) =>
      val (outer, rest) = splitConjunctivePredicates(condition).partition { conjunct =>
        conjunct.deterministic && conjunct.references.subsetOf(search.child.outputSet)
      }
      if (outer.isEmpty) Filter(condition, search)
      else filtered(rest, search.copy(child = filtered(outer, search.child)))
    case project @ Project(_, search: SearchJoin) =>
      project.copy(child = prune(search, project.references))
    case project @ Project(_, filter @ Filter(_, search: SearchJoin)) =>
      project.copy(child =
        filter.copy(child = prune(search, project.references ++ filter.references)))
  }

  def filtered(conjuncts: Seq[Expression], child: LogicalPlan): LogicalPlan =
    conjuncts.reduceOption(And).fold(child)(Filter(_, child))

  def prune(search: SearchJoin, used: AttributeSet): SearchJoin = {
    val needed = used ++ AttributeSet(search.condition)
    search.copy(
      kept = search.kept.filter(needed.contains),
      hit = search.hit.filter(needed.contains))
  }
}
