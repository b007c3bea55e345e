package org.apache.spark.sql.lakevec

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.plans.logical.statsEstimation.EstimationUtils
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy}

/** Plans the searches. A SearchJoin gets a TaskAssignment that suits the cluster's size. */
final class SearchStrategy(session: SparkSession) extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case search: RouteSearch => Seq(RouteSearchExec(search.call, pinned(search.job), search.output))
    case search: SearchJoin =>
      val job = pinned(search.job)
      val spark = session.sparkContext
      val facts = TaskAssignment.Facts(
        job.costs,
        job.heldBytes,
        job.storedBytes,
        search.estimatedQueries,
        EstimationUtils.getSizePerRow(search.kept),
        job.dimension,
        job.search.shortlist,
        math.max(1, spark.defaultParallelism / spark.getConf.getInt("spark.task.cpus", 1)),
        math.max(1, Executors.places(spark).size)
      )
      val assignment = TaskAssignment.choose(facts, job.settings)
      if (job.heldBytes / math.min(
          math.max(1, assignment.groups.size),
          facts.executors) > job.settings.cacheBytes) {
        logWarning(
          s"An executor's share of the index exceeds three quarters of ${Settings.ExecutorMemory}, so it will be read repeatedly")
      }
      import search._
      Seq(
        SearchJoinExec(
          planLater(child),
          call,
          form,
          vector,
          kept,
          hit,
          condition,
          job,
          assignment,
          facts.slots,
          child.deterministic))
    case _ => Nil
  }

  private def pinned[T](job: Option[T]): T = job.getOrElse {
    throw new SearchException(s"the optimizer rule ${PinSearches.ruleName} must not be excluded")
  }
}
