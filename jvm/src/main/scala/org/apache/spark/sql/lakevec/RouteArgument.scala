package org.apache.spark.sql.lakevec

import scala.util.Try

import _root_.lakevec.{Route, Vectors}
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.{ArrayType, StructType}

/**
 * One `named_struct` of a `hybrid_search` call. The structs of an array must have the same fields,
 * so a null stands for a field that is left out.
 */
final class RouteArgument private (kind: String, fields: Map[String, Expression]) {
  private def required(key: String): Expression =
    fields.getOrElse(key, throw new SearchException(s"a $kind route has no '$key'"))

  def text(key: String): String = Arguments.text(s"a $kind route's $key", required(key))

  def options: Map[String, String] =
    fields.get("options").fold(Map.empty[String, String])(Arguments.options)

  def queryVector: Vectors = {
    val values = SearchCall.vector(required("query_vector")).eval().asInstanceOf[ArrayData]
    if (values.numElements() == 0 || (0 until values.numElements()).exists(values.isNullAt)) {
      throw new SearchException("a vector route's query_vector is empty, or has a null")
    }
    new Vectors(values.toFloatArray(), values.numElements())
  }

  /** `route` with this argument's weight and limit. */
  def weighted(route: Route): Route = {
    val weight = fields.get("weight").map(_.eval().toString).fold(1.0) { text =>
      Try(text.toDouble).filter(_ > 0).getOrElse {
        throw new SearchException(s"a route's weight is $text; expected a number above 0")
      }
    }
    route
      .withWeight(weight)
      .withLimit(fields.get("limit").fold(0)(Arguments.count("a route's limit", _)).toLong)
  }
}

object RouteArgument {
  private val Optional = Seq("limit", "weight", "options")

  def vectorRoutes(argument: Expression): Seq[RouteArgument] =
    parse("vector", argument, Seq("field", "query_vector") ++ Optional)

  def textRoutes(argument: Expression): Seq[RouteArgument] =
    parse("text", argument, Seq("column", "query") ++ Optional)

  private def parse(kind: String, argument: Expression, known: Seq[String]): Seq[RouteArgument] =
    (argument.dataType, Arguments.constant(s"the $kind routes", argument)) match {
      case (_, routes: ArrayData) if routes.numElements() == 0 => Nil
      case (ArrayType(struct: StructType, _), routes: ArrayData) =>
        val keys = struct.fieldNames.toList.map(key =>
          if (kind == "vector" && key == "vector_column") "field" else key)
        for (key <- keys) {
          if (!known.contains(key)) {
            throw new SearchException(
              s"a $kind route has the field '$key'; expected only ${known.mkString(", ")}")
          }
          if (keys.count(_ == key) > 1)
            throw new SearchException(s"a $kind route gives '$key' twice")
        }
        (0 until routes.numElements()).map { i =>
          if (routes.isNullAt(i)) throw new SearchException(s"a $kind route cannot be null")
          val values = routes.getStruct(i, struct.size).toSeq(struct)
          val literals =
            values.zip(struct).map { case (value, field) => Literal(value, field.dataType) }
          new RouteArgument(kind, keys.zip(literals).filter(_._2.value != null).toMap)
        }
      case (other, _) =>
        throw new SearchException(
          s"the $kind routes are ${other.sql}; expected an array of named_struct")
    }
}
