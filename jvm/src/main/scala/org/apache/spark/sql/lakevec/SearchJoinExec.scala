package org.apache.spark.sql.lakevec

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression}
import org.apache.spark.sql.execution.{SparkPlan, SQLExecution, UnaryExecNode}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}

/** Runs a SearchJoin. Its shuffles are RDDs of its own, so adaptive execution leaves them alone. */
final case class SearchJoinExec(
    child: SparkPlan,
    @transient call: SearchCall,
    form: Form,
    vector: Attribute,
    kept: Seq[Attribute],
    hit: Seq[Attribute],
    condition: Option[Expression],
    @transient job: Job,
    assignment: TaskAssignment,
    slots: Int,
    repeatableInput: Boolean)
    extends UnaryExecNode {
  import SearchJoinExec._

  override def output: Seq[Attribute] = kept ++ hit
  override def producedAttributes: AttributeSet = AttributeSet(hit)

  override lazy val metrics: Map[String, SQLMetric] =
    Counts.map { case (key, name) =>
      key -> SQLMetrics.createMetric(sparkContext, name)
    } ++ ExecutorTask.workMetrics(sparkContext) +
      ("heldBytes" -> SQLMetrics.createSizeMetric(sparkContext, "estimated memory for all splits"))

  override def stringArgs: Iterator[Any] = {
    val plan = if (assignment.isGroupPlan) {
      // The number of input partitions is not known yet, so M is shown as a range.
      val tasks =
        Seq(1, Int.MaxValue).map(assignment.mergeTasks(_, job.settings.parallelism)).distinct
      s"group plan (${assignment.reason}), G=${assignment.groups.size}, R=${assignment.lanes}, M=${tasks
          .mkString("..")}"
    } else s"query plan (${assignment.reason})"
    Iterator(form, call, job, plan, hit, condition)
  }

  override protected def doExecute(): RDD[InternalRow] = {
    val input = child.execute()
    val partitions = input.getNumPartitions
    val tasks =
      if (assignment.isGroupPlan) assignment.mergeTasks(partitions, job.settings.parallelism)
      else if (form == Form.Plain || partitions == 0) partitions
      else
        math.max(partitions, math.min(job.settings.parallelism, slots)) // Spreads a narrow input.
    val shuffled = assignment.isGroupPlan || tasks > partitions
    val packSize = math.min(job.settings.batchSize, job.queriesFor(MaxPackCandidates))
    // Shuffled batches are smaller than a pack, so that even a small input reaches every task.
    val batchSize =
      if (!shuffled) packSize
      else math.min((packSize - 1) / MaxPieces + 1, job.queriesFor(MaxFetchCandidates))
    val batches = new Batches.Cutter(
      input,
      child.output,
      kept,
      vector,
      form,
      job.dimension,
      batchSize,
      shuffled,
      repeatableInput)
    reportAssignment(tasks)

    // Local copies, so that the closures below do not capture this node and its whole plan.
    val (shared, counts) = (new SharedJob(sparkContext, job), metrics)
    val (outer, fetched, on, joinForm) = (kept, hit, condition, form)
    val start = () => {
      val task = new ExecutorTask(shared.value, shared.value.splits, counts)
      (task, new Joiner(outer, fetched, on, joinForm, task, counts))
    }
    if (assignment.isGroupPlan) {
      GroupPlan.run(batches, shared, assignment, packSize, tasks, counts).mapPartitions { merged =>
        lazy val (task, joiner) = start()
        merged.flatMap { case (batch, candidates) =>
          joiner.join(Seq(batch), Some(task.fetch(batch.vectors, candidates)))
        }
      }
    } else {
      val spread = if (shuffled) batches.keyBy(_.id).partitionBy(InTurns(tasks)).values else batches
      spread.mapPartitions { own =>
        lazy val (task, joiner) = start()
        Batches.pack(own, packSize)(_.rows.length, _.bytes).flatMap { pack =>
          val queries =
            Some(Batches.concat(pack.map(_.vectors))).filter(_ => shared.value.splits.nonEmpty)
          joiner.join(pack, queries.map(task.search))
        }
      }
    }
  }

  private def reportAssignment(tasks: Int): Unit = {
    val all = job.costs
    val costs = assignment.groups.map(_.map(all(_).toDouble).sum)
    val facts = Map(
      "splits" -> job.splits.size.toLong,
      "heldBytes" -> job.heldBytes.toLong,
      "deletedRows" -> job.sizes.map(_.deletedRows).sum,
      "groups" -> costs.size.toLong,
      "largestGroup" -> (if (costs.isEmpty) 0L
                         else math.round(100 * costs.max * costs.size / costs.sum)),
      "tasks" -> tasks.toLong
    )
    facts.foreach { case (key, value) => metrics(key).set(value) }
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, facts.keys.map(metrics).toSeq)
  }

  override protected def withNewChildInternal(newChild: SparkPlan): SparkPlan =
    copy(child = newChild)
}

object SearchJoinExec {
  private val MaxPackCandidates = 1 << 20
  private val MaxFetchCandidates = 1 << 16
  private val MaxPieces = 16

  private val Counts = Map(
    "numOutputRows" -> "number of output rows",
    "splits" -> "splits",
    "deletedRows" -> "rows in deletion vectors",
    "groups" -> "split groups",
    "largestGroup" -> "cost of the largest group, in % of the mean",
    "tasks" -> "tasks that emit rows",
    "rowsFetched" -> "rows fetched"
  )
}
