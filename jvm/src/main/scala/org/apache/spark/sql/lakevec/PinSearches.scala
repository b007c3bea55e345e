package org.apache.spark.sql.lakevec

import java.util.WeakHashMap

import scala.collection.mutable

import org.apache.spark.sql.catalyst.QueryPlanningTracker
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.rules.Rule

/**
 * Fixes each search's snapshot and prefilter, as a Job or a RouteJob. It runs once, after Spark has
 * simplified the conditions, since their final form decides whether they act before or after the
 * nearest rows are chosen.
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
    plan.transformDown {
      case project @ Project(_, Filter(condition, search)) if isUnpinned(search) =>
        project.copy(child =
          pin(search, splitConjunctivePredicates(condition), project.references, snapshots))
      case project @ Project(_, search) if isUnpinned(search) =>
        project.copy(child = pin(search, Nil, project.references, snapshots))
      case Filter(condition, search) if isUnpinned(search) =>
        pin(search, splitConjunctivePredicates(condition), search.outputSet, snapshots)
      case search if isUnpinned(search) => pin(search, Nil, search.outputSet, snapshots)
    }
  }

  private def isUnpinned(plan: LogicalPlan): Boolean = plan match {
    case search: SearchJoin => search.job.isEmpty
    case search: RouteSearch => search.job.isEmpty
    case _ => false
  }

  /** `used` are the columns that the operators above the conditions need. */
  private def pin(
      plan: LogicalPlan,
      conjuncts: Seq[Expression],
      used: AttributeSet,
      snapshots: mutable.Map[AnyRef, Long]): LogicalPlan = plan match {
    case search: SearchJoin =>
      val call = search.call
      val divider = new Divider(search.hit, call.schema)
      val required = search.required.flatMap(splitConjunctivePredicates).map(divider.required)
      val (early, late) =
        if (search.form == Form.Left) (Nil, conjuncts) else divider.divide(conjuncts)
      val pruned = NarrowSearches.prune(search, used ++ AttributeSet(late))
      val filter = allOf(required ++ early)
      val request =
        Job.searchFor(call.k, Some(call.field.name), call.options, pruned.hit.map(_.name), filter)
      val splits = call.source.plan(request, snapshots.get(call.source.identity))
      snapshots(call.source.identity) = splits.snapshotId
      val job = Job(call, splits, request, filter)
      NarrowSearches.filtered(late, pruned.copy(required = Nil, job = Some(job)))
    case search: RouteSearch =>
      val call = search.call
      val (early, late) = new Divider(search.output, call.schema).divide(conjuncts)
      val columns = search.output.filter((used ++ AttributeSet(late)).contains)
      val state = call.source.pin(snapshots.get(call.source.identity))
      state.snapshotId.foreach(snapshots(call.source.identity) = _)
      val job = RouteJob(call, state, columns.map(_.name), allOf(early))
      NarrowSearches.filtered(late, RouteSearch(call, columns, Nil, Some(job)))
  }

  private def allOf(conditions: Seq[Prefilter.Sql]): Option[Prefilter.Sql] =
    Some(conditions).filter(_.nonEmpty).map(Prefilter.all(_))

  /** Sorts conditions on a search whose columns of the table are `hit`. */
  private final class Divider(hit: Seq[Attribute], schema: PaimonSchema) {
    private val own = AttributeMap(hit.map(column => column -> column))

    private def classify(conjunct: Expression): Prefilter =
      Prefilter(
        conjunct.transform { case column: Attribute => own.getOrElse(column, column) },
        schema) match {
        case Prefilter.Unserved =>
          throw new UnservedException(
            s"Paimon applies ${conjunct.sql} before it chooses the nearest rows, and lakevec cannot; compare plain columns, or set ${Settings.Enabled}=false")
        case other => other
      }

    /** A condition that must go to the engine. */
    def required(conjunct: Expression): Prefilter.Sql = classify(conjunct) match {
      case sql: Prefilter.Sql => sql
      case _ =>
        throw new SearchException(
          s"the WHERE inside a lateral search must compare the table's columns with constants, which ${conjunct.sql} does not; put it around the join")
    }

    /** The conditions for the engine, and those that stay above the search. */
    def divide(conjuncts: Seq[Expression]): (Seq[Prefilter.Sql], Seq[Expression]) = {
      val classified = conjuncts.map { conjunct =>
        val onTable = conjunct.references.nonEmpty && conjunct.references.forall(own.contains)
        conjunct -> (if (onTable) classify(conjunct) else Prefilter.Late)
      }
      (
        classified.collect { case (_, sql: Prefilter.Sql) => sql },
        classified.collect { case (conjunct, Prefilter.Late) => conjunct })
    }
  }
}
