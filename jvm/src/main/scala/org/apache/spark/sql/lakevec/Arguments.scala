package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.util.MapData
import org.apache.spark.sql.types.{IntegralType, MapType, StringType}

/** The constant arguments of lakevec's table functions. `name` is for errors. */
object Arguments {

  /** The option that names the side index's folder. */
  val IndexDir = "index_dir"

  private def constantOrNull(name: String, argument: Expression): Any =
    if (argument.foldable) argument.eval()
    else throw new SearchException(s"$name must be a constant; found ${argument.sql}")

  def constant(name: String, argument: Expression): Any =
    Option(constantOrNull(name, argument)).getOrElse {
      throw new SearchException(s"$name cannot be null")
    }

  def text(name: String, argument: Expression): String = argument.dataType match {
    case _: StringType => constant(name, argument).toString
    case other => throw new SearchException(s"$name is ${other.sql}; expected a string")
  }

  def count(name: String, argument: Expression): Int =
    (argument.dataType, constant(name, argument)) match {
      case (_: IntegralType, n: Number) if n.longValue > 0 && n.longValue <= Int.MaxValue =>
        n.intValue
      case (_, n) =>
        throw new SearchException(s"$name is $n; expected a whole number from 1 to ${Int.MaxValue}")
    }

  /** From a map, or from a string such as `k=v;k=v`. NULL means none. */
  def options(argument: Expression): Map[String, String] =
    (argument.dataType, constantOrNull("the options", argument)) match {
      case (_, null) => Map.empty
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
