package org.apache.spark.sql.lakevec

import java.util.regex.Pattern

import scala.collection.JavaConverters._

import _root_.lakevec.{LakevecException, Route, Routes, Search, Table}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.lakevec.Arguments.{count, text}

/**
 * The arguments of a `full_text_search` or `hybrid_search` call, checked against the table.
 *
 * @param sharedOptions
 *   those that the vector routes must agree on, since the engine takes them for the whole search
 * @param boost
 *   the factor by which the engine's scores are multiplied
 */
final class RouteCall private (
    val source: Source,
    val schema: PaimonSchema,
    val settings: Settings,
    val routes: Routes,
    val k: Int,
    sharedOptions: Map[String, String],
    val boost: Float) {

  def search(columns: Seq[String], filter: Option[Prefilter.Sql]): Search =
    Job.searchFor(k, None, sharedOptions, columns, filter)

  override def toString: String = {
    val names = routes.routes.asScala.map { route =>
      Option(route.vector).getOrElse(route.keywords.columns.asScala.mkString("|"))
    }
    val ranker = Option(routes.ranker).fold("")(name => s", ranker=$name")
    s"${source.location}, ${names.mkString(" + ")}, k=$k$ranker"
  }
}

/** Both parsers throw UnservedException if the call should be left to Paimon's own extension. */
object RouteCall {
  private val SearchModes = Set("vector-index.search-mode", "global-index.search-mode")
  private val DefaultSearchMode = "full"

  def fullText(session: SparkSession, arguments: Seq[Expression]): RouteCall = {
    if (arguments.size != 4) {
      throw new SearchException(
        s"full_text_search takes a table, a column, a query and K; found ${arguments.size} arguments")
    }
    withTable(session, arguments.head, None) { table =>
      val query = table.textQuery(text("the column", arguments(1)), text("the query", arguments(2)))
      table.call(Routes.of(Route.of(query.keywords)), arguments(3), Map.empty, query.boost)
    }
  }

  def hybrid(session: SparkSession, arguments: Seq[Expression]): RouteCall = {
    if (arguments.size < 4 || arguments.size > 5) {
      throw new SearchException(
        s"hybrid_search takes a table, vector routes, text routes, K and perhaps a ranker; found ${arguments.size} arguments")
    }
    val byVectors = RouteArgument.vectorRoutes(arguments(1))
    val byText = RouteArgument.textRoutes(arguments(2))
    if (byVectors.isEmpty && byText.isEmpty)
      throw new SearchException("hybrid_search needs at least one route")
    // Paimon fuses even a lone route, which the engine does only if a ranker is named.
    val ranker = arguments
      .lift(4)
      .map(text("the ranker", _).trim.toLowerCase)
      .filter(_.nonEmpty)
      .getOrElse("rrf")
    val shared = sharedOptions(byVectors)
    withTable(session, arguments.head, shared.get(Arguments.IndexDir)) { table =>
      val vectorRoutes = byVectors.map { argument =>
        val column = table.vectorColumn(argument.text("field"))
        argument.weighted(
          Route
            .of(argument.queryVector)
            .withVector(column, (argument.options -- shared.keys).asJava))
      }
      // A boost scales all of a route's scores alike, which changes the result of no ranker.
      val textRoutes = byText.map { argument =>
        val query = table.textQuery(argument.text("column"), argument.text("query"))
        for (key <- argument.options.keys)
          throw new SearchException(s"a text route takes no options; found '$key'")
        argument.weighted(Route.of(query.keywords))
      }
      table.call(
        new Routes((vectorRoutes ++ textRoutes).asJava, ranker, false),
        arguments(3),
        shared,
        1f)
    }
  }

  private def sharedOptions(routes: Seq[RouteArgument]): Map[String, String] = {
    val all = routes.map(_.options.filter { case (key, _) => Job.isOwnOption(key) })
    for (key <- all.flatMap(_.keys) if all.map(_.get(key)).distinct.size > 1) {
      throw new SearchException(s"the option $key must be the same in every vector route")
    }
    all.headOption.getOrElse(Map.empty)
  }

  private def withTable(session: SparkSession, name: Expression, indexDir: Option[String])(
      body: SearchedTable => RouteCall): RouteCall = {
    val source = Source.resolve(session, text("the table", name), indexDir)
    source.withTable(table => body(new SearchedTable(session, source, table)))
  }

  /** The open table against which a call's columns and routes are checked. */
  private final class SearchedTable(session: SparkSession, source: Source, table: Table) {
    private val schema = new PaimonSchema(table.schemaJson)
    private val settings = SearchCall.settingsFor(session, source, schema)

    private def columnName(name: String) =
      schema.columnName(name, session.sessionState.conf.resolver)

    def vectorColumn(name: String): String = {
      val column = columnName(name)
      // A worker can be given a changed schema, but an open table searches under its own options.
      val refine = s"(fields[.]${Pattern.quote(column)}[.])?([^.]+[.])?(refine|rerank)[-_]factor"
      for ((key, value) <- source.overrides if SearchModes(key) || key.matches(refine)) {
        val own =
          schema.options.get(key).orElse(Some(DefaultSearchMode).filter(_ => SearchModes(key)))
        if (!own.contains(value)) {
          throw new SearchException(
            s"hybrid_search cannot take $key from the session; set it on the table")
        }
      }
      SearchCall.searchedField(table, column).name
    }

    def textQuery(name: String, json: String): TextQuery = {
      val column = columnName(name)
      if (mayHavePaimonsIndex(column) && !indexedColumns.contains(column)) {
        throw new UnservedException(
          s"the column '$column' has no text index of lakevec's, and lakevec cannot read Paimon's; add one with `lakevec text-index`")
      }
      TextQuery(json, column, columnName)
    }

    // A table with row tracking lists its global indexes only in its manifest.
    private def mayHavePaimonsIndex(column: String): Boolean =
      schema.options
        .get("pk-full-text.index.columns")
        .exists(_.split(",").map(_.trim).contains(column)) ||
        schema.options.get("row-tracking.enabled").exists(_.trim.equalsIgnoreCase("true"))

    private lazy val indexedColumns: Set[String] =
      PaimonSchema
        .parseJson(table.textInfo(null))
        .get("text_indexes")
        .asScala
        .map(_.get("column").asText)
        .toSet

    def call(
        routes: Routes,
        k: Expression,
        shared: Map[String, String],
        boost: Float): RouteCall = {
      val call = new RouteCall(source, schema, settings, routes, count("K", k), shared, boost)
      // Opening pages has the engine check the routes, and searches nothing.
      try table.pages(null, routes, call.search(Nil, None)).close()
      catch {
        case e: LakevecException if e.code == Code.INVALID_ARGUMENT =>
          throw new SearchException(e.getMessage)
      }
      call
    }
  }
}
