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
    layout: Layout,
    slots: Int,
    repeatableInput: Boolean)
    extends UnaryExecNode {
  import SearchJoinExec._

  override def output: Seq[Attribute] = kept ++ hit
  override def producedAttributes: AttributeSet = AttributeSet(hit)

  override lazy val metrics: Map[String, SQLMetric] =
    Counts.map { case (key, name) =>
      key -> SQLMetrics.createMetric(sparkContext, name)
    } +
      ("bytesRead" -> SQLMetrics.createSizeMetric(sparkContext, "bytes read"))

  override def stringArgs: Iterator[Any] = {
    val plan = if (layout.isGroupPlan) {
      // The input's partitions are not known yet.
      val tasks = Seq(1, Int.MaxValue).map(layout.mergeTasks(_, job.settings.parallelism)).distinct
      s"group plan (${layout.reason}), G=${layout.groups.size}, R=${layout.lanes}, M=${tasks.mkString("..")}"
    } else s"query plan (${layout.reason})"
    Iterator(form, call, job, plan, hit, condition)
  }

  override protected def doExecute(): RDD[InternalRow] = {
    val input = child.execute()
    val partitions = input.getNumPartitions
    val tasks =
      if (layout.isGroupPlan) layout.mergeTasks(partitions, job.settings.parallelism)
      else if (form == Form.Plain || partitions == 0) partitions
      else math.max(partitions, math.min(job.settings.parallelism, slots)) // As after a LIMIT.
    val shuffled = layout.isGroupPlan || tasks > partitions
    val packSize = math.min(job.settings.batchSize, job.queriesFor(MaxPackCandidates))
    // Small batches give every task work.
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
    reportLayout(tasks)

    // Closures take these, and not this node with all of its plan.
    val (shared, counts) = (sparkContext.broadcast(job), metrics)
    val (outer, fetched, on, joinForm) = (kept, hit, condition, form)
    val start = () => {
      val task = new ExecutorTask(shared.value, shared.value.splits, counts)
      (task, new Joiner(outer, fetched, on, joinForm, task, counts))
    }
    if (layout.isGroupPlan) {
      GroupPlan.run(batches, shared, layout, packSize, tasks, counts).mapPartitions { merged =>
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

  private def reportLayout(tasks: Int): Unit = {
    val all = job.costs
    val costs = layout.groups.map(_.map(all(_).toDouble).sum)
    val facts = Map(
      "splits" -> job.splits.size.toLong,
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
    "rowsScanned" -> "rows scanned",
    "rowsFetched" -> "rows fetched",
    "cacheHits" -> "cache hits",
    "cacheMisses" -> "cache misses"
  )
}
