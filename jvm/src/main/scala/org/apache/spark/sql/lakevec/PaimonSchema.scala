package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._

import com.fasterxml.jackson.databind.{JsonNode, ObjectMapper}
import com.fasterxml.jackson.databind.node.ObjectNode
import org.apache.spark.sql.types._

/**
 * A table's schema, parsed from Paimon's JSON. Columns get the Spark types that Paimon gives them.
 */
final class PaimonSchema(val json: String) {
  import PaimonSchema._

  private val root = Json.readTree(json)

  val columns: Seq[Column] = root.get("fields").asScala.toList.map { field =>
    Column(field.get("id").asInt, toField(field), field.get("type"))
  }

  val options: Map[String, String] = textsOf(root.get("options"))

  /** The name of the column that is the `same` as `name`, as the schema spells it. */
  def columnName(name: String, same: (String, String) => Boolean): String = {
    val names = columns.map(_.field.name)
    names.find(same(_, name)).getOrElse {
      throw new SearchException(
        s"the column '$name' is unknown; the table has ${names.mkString(", ")}")
    }
  }

  /** The schema's JSON, with `more` added to its options. */
  def jsonWith(more: Map[String, String]): String = {
    val copy = Json.readTree(json)
    more.foreach { case (key, value) =>
      copy.get("options").asInstanceOf[ObjectNode].put(key, value)
    }
    copy.toString
  }
}

object PaimonSchema {
  private val Json = new ObjectMapper

  /** `stored` is the JSON of the column's Paimon type. */
  final case class Column(id: Int, field: StructField, stored: JsonNode) {
    def isTime: Boolean = keyword(stored) == "TIME"
  }

  def parseJson(json: String): JsonNode = Json.readTree(json)
  def parseOptions(json: String): Map[String, String] = textsOf(parseJson(json))

  /** A schema's options. Unlike a whole PaimonSchema, they can be had whatever its columns. */
  def optionsOf(schemaJson: String): Map[String, String] = textsOf(
    parseJson(schemaJson).get("options"))

  private def textsOf(node: JsonNode): Map[String, String] =
    node.fieldNames.asScala.map(key => key -> node.get(key).asText).toMap

  private def spelling(node: JsonNode) = (if (node.isTextual) node else node.get("type")).asText
  private def keyword(node: JsonNode) = spelling(node).takeWhile(_.isLetter)
  private def nullable(node: JsonNode) = !spelling(node).endsWith("NOT NULL")

  private def toField(field: JsonNode): StructField =
    StructField(field.get("name").asText, toType(field.get("type")), nullable(field.get("type")))

  private def toType(node: JsonNode): DataType = {
    def child(name: String) = toType(node.get(name))
    keyword(node) match {
      case "BOOLEAN" => BooleanType
      case "TINYINT" => ByteType
      case "SMALLINT" => ShortType
      case "INT" | "TIME" => IntegerType
      case "BIGINT" => LongType
      case "FLOAT" => FloatType
      case "DOUBLE" => DoubleType
      case "DECIMAL" =>
        val sizes = "\\d+".r.findAllIn(spelling(node)).map(_.toInt).toList
        DecimalType(sizes.head, sizes.last)
      case "CHAR" | "VARCHAR" | "STRING" => StringType
      case "BINARY" | "VARBINARY" | "BYTES" => BinaryType
      case "DATE" => DateType
      case "TIMESTAMP" => if (spelling(node).contains("LOCAL")) TimestampType else TimestampNTZType
      case "ARRAY" | "VECTOR" => ArrayType(child("element"), nullable(node.get("element")))
      case "MAP" => MapType(child("key"), child("value"), nullable(node.get("value")))
      case "MULTISET" => MapType(child("element"), IntegerType, valueContainsNull = false)
      case "ROW" => StructType(node.get("fields").asScala.map(toField).toArray)
      case other => throw new UnservedException(s"a column has the type $other")
    }
  }
}
