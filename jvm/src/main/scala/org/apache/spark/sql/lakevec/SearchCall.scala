package org.apache.spark.sql.lakevec

import _root_.lakevec.{LakevecException, Worker}
import _root_.lakevec.LakevecException.Code
import org.apache.spark.internal.Logging
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Cast, Expression}
import org.apache.spark.sql.catalyst.util.MapData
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

  /** Throws UnservedException if the call should be left to Paimon's own extension. */
  def apply(session: SparkSession, arguments: Seq[Expression]): SearchCall = {
    if (arguments.size < 4 || arguments.size > 5) {
      throw new SearchException(
        s"a search takes a table, a column, a query vector, K and perhaps options; found ${arguments.size} arguments")
    }
    val source = Source.resolve(session, text("the table", arguments.head))
    val schema = source.schema()
    val field = searchedField(
      source,
      schema,
      text("the column", arguments(1)),
      session.sessionState.conf.resolver)
    val all = schema.options ++ source.overrides
    if (all.contains("scan.plan-auto-tag-for-read.time-retained")) {
      logWarning("lakevec makes no tag for a search; search a tag if it may outlast its snapshot")
    }
    new SearchCall(
      source,
      schema,
      field,
      limit(arguments(3)),
      arguments.lift(4).fold(Map.empty[String, String])(options),
      Settings(all, session.sessionState.conf, session.sparkContext.getConf)
    )
  }

  /** The query vector as ARRAY<FLOAT>. */
  def vector(argument: Expression): Expression = argument.dataType match {
    case ArrayType(FloatType, _) => argument
    case ArrayType(_: NumericType | NullType, _) | NullType =>
      Cast(argument, ArrayType(FloatType), Some("UTC"))
    case other =>
      throw new SearchException(s"the query vector is ${other.sql}; expected an array of numbers")
  }

  /** The column that the engine searches, which must be the one that the call names. */
  private def searchedField(
      source: Source,
      schema: PaimonSchema,
      name: String,
      same: (String, String) => Boolean): Worker.VectorField = {
    val column = schema.columns.find(column => same(column.field.name, name)).getOrElse {
      val names = schema.columns.map(_.field.name).mkString(", ")
      throw new SearchException(s"the column '$name' is unknown; the table has $names")
    }
    for (kind <- schema.options.get(s"fields.${column.field.name}.pk-vector.index.type")) {
      if (!IndexTypes(kind)) throw new UnservedException(s"the index has the type '$kind'")
    }
    val field =
      try source.withWorker(schema.json)(_.vectorField)
      catch {
        case e: LakevecException if e.code == Code.INVALID_ARGUMENT || e.code == Code.UNSUPPORTED =>
          throw new UnservedException(s"the column '$name' cannot be searched: ${e.getMessage}")
      }
    if (field.name != column.field.name) {
      throw new UnservedException(
        s"the column '$name' is not the table's vector column, which is '${field.name}'")
    }
    field
  }

  private def constant(name: String, argument: Expression): Any = {
    if (!argument.foldable)
      throw new SearchException(s"$name must be a constant; found ${argument.sql}")
    Option(argument.eval()).getOrElse(throw new SearchException(s"$name cannot be null"))
  }

  private def text(name: String, argument: Expression): String = argument.dataType match {
    case _: StringType => constant(name, argument).toString
    case other => throw new SearchException(s"$name is ${other.sql}; expected a string")
  }

  private def limit(argument: Expression): Int =
    (argument.dataType, constant("K", argument)) match {
      case (_: IntegralType, k: Number) if k.longValue > 0 && k.longValue <= Int.MaxValue =>
        k.intValue
      case (_, k) =>
        throw new SearchException(s"K is $k; expected a whole number from 1 to ${Int.MaxValue}")
    }

  private def options(argument: Expression): Map[String, String] =
    (argument.dataType, constant("the options", argument)) match {
      case (MapType(keys, values, _), map: MapData) =>
        val entries = Map.newBuilder[String, String]
        map.foreach(
          keys,
          values,
          { (key, value) =>
            if (value == null) throw new SearchException(s"the options: '$key' has no value")
            entries += key.toString -> value.toString
          })
        entries.result()
      case (_: StringType, spelled) =>
        spelled.toString
          .split(";")
          .map(_.trim)
          .filter(_.nonEmpty)
          .map { pair =>
            pair.split("=", 2).map(_.trim) match {
              case Array(key, value) if key.nonEmpty => key -> value
              case _ =>
                throw new SearchException(s"the options: expected key=value, but found '$pair'")
            }
          }
          .toMap
      case (other, _) =>
        throw new SearchException(s"the options are ${other.sql}; expected a map or 'k=v;k=v'")
    }
}
