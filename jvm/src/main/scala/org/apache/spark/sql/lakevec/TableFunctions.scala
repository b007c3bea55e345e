package org.apache.spark.sql.lakevec

import org.apache.spark.internal.Logging
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Expression, ExpressionInfo}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

/**
 * Registers the search functions. Each has Paimon's name, which it shares with Paimon's extension,
 * and a name of lakevec's own, under which nothing is handed to Paimon.
 */
object TableFunctions extends Logging {
  private type Builder = Seq[Expression] => LogicalPlan

  private final case class Served(paimonName: String, ownName: String, build: Builder)

  private val All = Seq(
    Served("vector_search", "lakevec_search", SearchFunction.build),
    Served(
      "full_text_search",
      "lakevec_full_text_search",
      arguments => RouteSearch.of(RouteCall.fullText(SparkSession.active, arguments))),
    Served(
      "hybrid_search",
      "lakevec_hybrid_search",
      arguments => RouteSearch.of(RouteCall.hybrid(SparkSession.active, arguments)))
  )

  private def describe(name: String, builder: Builder) =
    (FunctionIdentifier(name), new ExpressionInfo(getClass.getName, name), builder)

  def own: Seq[(FunctionIdentifier, ExpressionInfo, Builder)] =
    All.map(function => describe(function.ownName, function.build))

  // Paimon's functions take only names. For a path they would give a syntax error, and hide why
  // lakevec did not serve it.
  private def namesPath(arguments: Seq[Expression]): Boolean =
    arguments.headOption.exists(table => table.foldable && Source.isPath(s"${table.eval()}"))

  /** Serves what it can, and hands the rest to the function that it replaced. */
  private final class Wrapper(function: Served, replaced: Option[Builder]) extends Builder {
    override def apply(arguments: Seq[Expression]): LogicalPlan =
      try {
        if (Settings.isOn(SparkSession.active.sessionState.conf, Settings.Enabled))
          function.build(arguments)
        else throw new UnservedException(s"${Settings.Enabled} is false")
      } catch {
        case unserved: UnservedException if replaced.nonEmpty && !namesPath(arguments) =>
          logInfo(s"Paimon serves this ${function.paimonName}, since ${unserved.reason}")
          replaced.get(arguments)
      }
  }

  /** Registers Wrappers under Paimon's names, unless the session was cloned from one with them. */
  def wrapPaimons(session: SparkSession): Unit = {
    val registry = session.sessionState.tableFunctionRegistry
    for (function <- All) {
      val found = registry.lookupFunctionBuilder(FunctionIdentifier(function.paimonName))
      if (!found.exists(_.isInstanceOf[Wrapper])) {
        val (name, info, builder) = describe(function.paimonName, new Wrapper(function, found))
        registry.dropFunction(name) // Spark warns when a function is replaced.
        registry.registerFunction(name, info, builder)
      }
    }
  }
}
