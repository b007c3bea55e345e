package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._
import scala.util.Try

import _root_.lakevec.Table
import org.apache.spark.sql.{Row, SparkSession}
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{
  Attribute,
  AttributeReference,
  Expression,
  ExpressionInfo
}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.command.LeafRunnableCommand
import org.apache.spark.sql.types.LongType

/**
 * A call of `lakevec_index`, which builds a column's side index or brings it up to date. The driver
 * plans it, each task builds one segment, and the driver commits them all. A task only adds a file
 * of its own, so it may run twice.
 */
final case class BuildIndex(
    place: Place,
    index: Table.IndexOptions,
    replace: Boolean,
    segmentRows: Long,
    settings: Settings,
    override val output: Seq[Attribute])
    extends LeafRunnableCommand {

  override def argString(maxFields: Int): String = s"${place.location}, ${index.vector}"

  override def run(session: SparkSession): Seq[Row] = {
    val plan = place.withTable(Table.PointInTime.LATEST)(_.planIndex(index, replace, segmentRows))
    val splits = plan.splits.asScala.toList
    val segments = session.sparkContext
      .parallelize(splits, math.max(1, splits.size))
      .map(BuildIndex.segmentBuilder(place, plan.schemaJson, settings))
      .collect()
    place.withTable(Table.PointInTime.LATEST)(
      _.commitIndex(null, index, replace, segments.toList.asJava))
    Seq(Row(plan.snapshotId, segments.length.toLong))
  }
}

object BuildIndex {
  private val Name = "lakevec_index"
  private val OwnOptions = Seq("metric", "index", "replace", "segment_rows", Arguments.IndexDir)

  def function: (FunctionIdentifier, ExpressionInfo, Seq[Expression] => LogicalPlan) =
    (FunctionIdentifier(Name), new ExpressionInfo(classOf[BuildIndex].getName, Name), parse)

  private def parse(arguments: Seq[Expression]): LogicalPlan = {
    if (arguments.size < 2 || arguments.size > 3) {
      throw new SearchException(
        s"$Name takes a table, a column and perhaps options; found ${arguments.size} arguments")
    }
    val session = SparkSession.active
    val options = arguments.lift(2).fold(Map.empty[String, String])(Arguments.options)
    val source = Source.resolve(
      session,
      Arguments.text("the table", arguments.head),
      options.get(Arguments.IndexDir))
    val index = new Table.IndexOptions(
      Arguments.text("the column", arguments(1)),
      options.get("metric").orNull,
      options.get("index").orNull,
      (options -- OwnOptions).asJava)
    val segmentRows = options.get("segment_rows").fold(0L) { text =>
      Try(text.trim.toLong).filter(_ > 0).getOrElse {
        throw new SearchException(s"segment_rows is '$text'; expected a whole number above 0")
      }
    }
    BuildIndex(
      source.place.forIndexing,
      index,
      options.get("replace").exists(Settings.flag("replace", _)),
      segmentRows,
      Settings(source.overrides, session.sessionState.conf, session.sparkContext.getConf),
      Seq("snapshot_id", "built_segments").map(AttributeReference(_, LongType, nullable = false)())
    )
  }

  /** The function runs on executors, so it must not capture the command. */
  private def segmentBuilder(
      place: Place,
      schemaJson: String,
      settings: Settings): Array[Byte] => Array[Byte] = { split =>
    ExecutorTask.withTask(settings) { task =>
      place.withWorker(Executors.engineFor(settings), schemaJson)(_.buildSegment(task, split))
    }
  }
}
