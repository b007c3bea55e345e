package org.apache.spark.sql.lakevec

import java.util.WeakHashMap

import scala.collection.mutable

import org.apache.spark.sql.catalyst.QueryPlanningTracker
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.rules.Rule

/**
 * Fixes each search's snapshot and prefilter, as a Job. It runs once, after Spark has simplified
 * the conditions, since their final form decides whether they act before or after the nearest rows
 * are chosen.
 */
object PinSearches extends Rule[LogicalPlan] with PredicateHelper {

  // A query and its subqueries must see one snapshot. They are optimized separately but share a
  // tracker, so each table's snapshot id is remembered under that.
  private val pinned = new WeakHashMap[QueryPlanningTracker, mutable.Map[AnyRef, Long]]

  override def apply(plan: LogicalPlan): LogicalPlan = {
    val snapshots = pinned.synchronized {
      val fresh = mutable.Map.empty[AnyRef, Long]
      QueryPlanningTracker.get.fold(fresh)(pinned.computeIfAbsent(_, _ => fresh))
    }
    // `used` are the columns that the operators above the conditions need.
    def pin(search: SearchJoin, conjuncts: Seq[Expression], used: AttributeSet): LogicalPlan = {
      val source = search.call.source
      val (early, late) = divide(search, conjuncts)
      val pruned = NarrowSearches.prune(search, used ++ AttributeSet(late))
      val filter = Some(early).filter(_.nonEmpty).map(Prefilter.all(_))
      val request = Job.searchFor(search.call, pruned.hit.map(_.name), filter)
      val splits = source.plan(request, snapshots.get(source.identity))
      snapshots(source.identity) = splits.snapshotId
      val job = Job(search.call, splits, request, filter)
      NarrowSearches.filtered(late, pruned.copy(required = Nil, job = Some(job)))
    }
    plan.transformDown {
      case project @ Project(_, Filter(condition, search: SearchJoin)) if search.job.isEmpty =>
        project.copy(child = pin(search, splitConjunctivePredicates(condition), project.references))
      case Filter(condition, search: SearchJoin) if search.job.isEmpty =>
        pin(search, splitConjunctivePredicates(condition), search.outputSet)
      case search: SearchJoin if search.job.isEmpty => pin(search, Nil, search.outputSet)
    }
  }

  /** The conditions for the engine, and those of `conjuncts` that stay above the search. */
  private def divide(
      search: SearchJoin,
      conjuncts: Seq[Expression]): (Seq[Prefilter.Sql], Seq[Expression]) = {
    val own = AttributeMap(search.hit.map(column => column -> column))
    def classify(conjunct: Expression): Prefilter =
      Prefilter(
        conjunct.transform { case column: Attribute => own.getOrElse(column, column) },
        search.call.schema) match {
        case Prefilter.Unserved =>
          throw new UnservedException(
            s"Paimon applies ${conjunct.sql} before it chooses the nearest rows, and lakevec cannot; compare plain columns, or set ${Settings.Enabled}=false")
        case other => other
      }
    val required = search.required.flatMap(splitConjunctivePredicates).map { conjunct =>
      classify(conjunct) match {
        case sql: Prefilter.Sql => sql
        case _ =>
          throw new SearchException(
            s"the WHERE inside a lateral search must compare the table's columns with constants, which ${conjunct.sql} does not; put it around the join")
      }
    }
    val classified = conjuncts.map { conjunct =>
      val onTable = conjunct.references.nonEmpty && conjunct.references.forall(own.contains)
      conjunct -> (if (onTable && search.form != Form.Left) classify(conjunct) else Prefilter.Late)
    }
    (
      required ++ classified.collect { case (_, sql: Prefilter.Sql) => sql },
      classified.collect { case (conjunct, Prefilter.Late) => conjunct })
  }
}
