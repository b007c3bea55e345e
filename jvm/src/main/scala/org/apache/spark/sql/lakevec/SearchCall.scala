package org.apache.spark.sql.lakevec

import _root_.lakevec.{LakevecException, Table, Worker}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.internal.Logging
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Cast, Expression}
import org.apache.spark.sql.lakevec.Arguments.{count, text}
import org.apache.spark.sql.types._

/**
 * The arguments of a `vector_search` call, apart from the query vector, checked against the table.
 */
final class SearchCall private (
    val source: Source,
    val schema: PaimonSchema,
    val field: Worker.VectorField,
    val k: Int,
    val options: Map[String, String],
    val settings: Settings) {

  def dimension: Int = field.dim

  override def toString: String = {
    val more = options.toSeq.sorted.map { case (key, value) => s", $key=$value" }.mkString
    s"${source.location}, ${field.name}, k=$k$more"
  }
}

object SearchCall extends Logging {
  private val IndexTypes = Set("ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq", "diskann")
  private val FileFormats = Set("parquet", "orc")

  /** Throws UnservedException if the call should be left to Paimon's own extension. */
  def apply(session: SparkSession, arguments: Seq[Expression]): SearchCall = {
    if (arguments.size < 4 || arguments.size > 5) {
      throw new SearchException(
        s"a search takes a table, a column, a query vector, K and perhaps options; found ${arguments.size} arguments")
    }
    val options = arguments.lift(4).fold(Map.empty[String, String])(Arguments.options)
    val source =
      Source.resolve(session, text("the table", arguments.head), options.get(Arguments.IndexDir))
    val (schema, field) = source.withTable { table =>
      val schema = new PaimonSchema(table.schemaJson)
      val name =
        schema.columnName(text("the column", arguments(1)), session.sessionState.conf.resolver)
      (schema, searchedField(table, name))
    }
    val settings = settingsFor(session, source, schema)
    new SearchCall(source, schema, field, count("K", arguments(3)), options, settings)
  }

  /** Throws UnservedException if lakevec cannot read the table's files. */
  def settingsFor(session: SparkSession, source: Source, schema: PaimonSchema): Settings = {
    for (format <- schema.options.get("file.format") if !FileFormats(format.trim.toLowerCase)) {
      throw new UnservedException(s"the table's file.format is '$format'")
    }
    val all = schema.options ++ source.overrides
    if (all.contains("scan.plan-auto-tag-for-read.time-retained")) {
      logWarning("lakevec makes no tag for a search; search a tag if it may outlast its snapshot")
    }
    Settings(all, session.sessionState.conf, session.sparkContext.getConf)
  }

  /** The query vector as ARRAY<FLOAT>. */
  def vector(argument: Expression): Expression = argument.dataType match {
    case ArrayType(FloatType, _) => argument
    case ArrayType(_: NumericType | NullType, _) | NullType =>
      Cast(argument, ArrayType(FloatType), Some("UTC"))
    case other =>
      throw new SearchException(s"the query vector is ${other.sql}; expected an array of numbers")
  }

  def searchedField(table: Table, name: String): Worker.VectorField = {
    val info =
      try PaimonSchema.parseJson(table.vectorInfo(null, name))
      catch {
        case e: LakevecException if e.code == Code.INVALID_ARGUMENT =>
          throw new UnservedException(s"the column '$name' cannot be searched: ${e.getMessage}")
      }
    for (kind <- Option(info.get("index").textValue) if !IndexTypes(kind)) {
      throw new UnservedException(s"the index has the type '$kind'")
    }
    // The dimension is 0 for an ARRAY column in which no row has a vector.
    new Worker.VectorField(name, info.get("dimension").asInt, info.get("metric").asText)
  }
}
