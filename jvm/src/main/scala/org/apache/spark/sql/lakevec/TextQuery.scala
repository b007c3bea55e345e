package org.apache.spark.sql.lakevec

import scala.collection.JavaConverters._

import _root_.lakevec.Keywords
import com.fasterxml.jackson.core.{JsonParser, JsonProcessingException}
import com.fasterxml.jackson.databind.{DeserializationFeature, JsonNode, ObjectMapper}

/**
 * One of Paimon's full-text queries, in the engine's terms.
 *
 * @param boost
 *   the factor by which its scores are multiplied
 */
final case class TextQuery(keywords: Keywords, boost: Float)

/** Parses Paimon's JSON. Whatever the engine cannot do is refused by name. */
object TextQuery {
  private val Json = new ObjectMapper()
    .enable(JsonParser.Feature.STRICT_DUPLICATE_DETECTION)
    .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)

  // The second spellings that Paimon accepts.
  private val Aliases = Map(
    "terms" -> "query",
    "boosts" -> "boost",
    "maxExpansions" -> "max_expansions",
    "prefixLength" -> "prefix_length")

  // The last two only tune fuzzy matching, so they mean nothing while `fuzziness` is 0.
  private val MatchKeys =
    Seq("query", "operator", "boost", "fuzziness", "max_expansions", "prefix_length")

  private val Keys = Map(
    "match" -> ("column" +: MatchKeys),
    "multi_match" -> ("columns" +: MatchKeys),
    "match_phrase" -> Seq("column", "query", "slop"))

  // Any of these would end a phrase in the engine.
  private val Quotes = "[\"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\uff02]"

  /** `column` is the one that the call names. `resolve` spells a column as the schema does. */
  def apply(json: String, column: String, resolve: String => String): TextQuery = {
    val (kind, fields) = parse(json)
    for (key <- Seq("fuzziness", "slop"); value <- fields.get(key)) {
      if (!value.isIntegralNumber || value.asLong != 0)
        fail(s"$key is $value; lakevec supports only 0")
    }
    val words = text("query", fields.getOrElse("query", fail(s"$kind has no 'query'")))
    val columns =
      if (kind == "multi_match") {
        val names = fields
          .get("columns")
          .filter(_.isArray)
          .getOrElse(fail(s"$kind needs a list of 'columns'"))
        names.asScala.toList.map(name => resolve(text("a column", name)))
      } else List(fields.get("column").fold(column)(name => resolve(text("column", name))))
    if (!columns.contains(column)) fail(s"it does not search '$column', the column of the call")
    val isPhrase = kind == "match_phrase"
    val keywords = new Keywords(
      List(if (isPhrase) "\"" + words.replaceAll(Quotes, " ") + "\"" else words).asJava,
      columns.distinct.asJava,
      fields.get("operator").exists(isAnd),
      isPhrase)
    TextQuery(keywords, fields.get("boost").fold(1f)(boost(_, columns.size)))
  }

  private def fail(problem: String): Nothing = throw new SearchException(
    s"the text query: $problem")

  /** The kind of the query, and its fields under their first spellings. */
  private def parse(json: String): (String, Map[String, JsonNode]) = {
    val expected = """expected JSON such as {"match": {"query": "red shoes"}}"""
    val root =
      try Json.readTree(json)
      catch { case e: JsonProcessingException => fail(s"$expected: ${e.getOriginalMessage}") }
    if (!root.isObject || root.size != 1 || !root.elements.next().isObject) fail(expected)
    val written = root.fieldNames.next()
    val kind = if (written == "phrase") "match_phrase" else written
    val known = Keys.getOrElse(
      kind,
      fail(s"'$kind' is not supported; use match, match_phrase or multi_match"))
    val body = root.get(written)
    val fields =
      body.fieldNames.asScala.toList.map(key => Aliases.getOrElse(key, key) -> body.get(key))
    for ((key, _) <- fields) {
      if (!known.contains(key)) fail(s"$kind has no field '$key'; it has ${known.mkString(", ")}")
      if (fields.count(_._1 == key) > 1) fail(s"'$key' is given twice")
    }
    (kind, fields.toMap)
  }

  private def text(name: String, value: JsonNode): String =
    if (value.isTextual) value.textValue else fail(s"$name is $value; expected a string")

  private def isAnd(operator: JsonNode): Boolean =
    text("operator", operator).trim.toLowerCase match {
      case "and" => true
      case "or" => false
      case _ => fail(s"operator is $operator; expected Or or And")
    }

  /** From a number, or from a list with one for each column. */
  private def boost(value: JsonNode, columns: Int): Float = {
    val all = if (value.isArray) value.asScala.toList else List.fill(columns)(value)
    if (all.size != columns || !all.forall(b =>
        b.isNumber && b.floatValue > 0 && !b.floatValue.isInfinite)) {
      fail(s"boost is $value; expected a number above 0 for each column")
    }
    if (all.map(_.floatValue).distinct.size > 1) {
      fail(
        s"boosts is $value; lakevec supports only equal ones, so use a route of hybrid_search for each column")
    }
    all.head.floatValue
  }
}
