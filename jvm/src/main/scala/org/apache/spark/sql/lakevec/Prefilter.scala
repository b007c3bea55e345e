package org.apache.spark.sql.lakevec

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.connector.expressions.{
  Cast,
  Extract,
  GeneralScalarExpression,
  NamedReference,
  Expression => Term
}
import org.apache.spark.sql.connector.expressions.filter.Predicate
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Strategy

/**
 * Whether a condition is applied before the nearest rows are chosen, or afterwards to the hits.
 * That changes the answer, so this follows Paimon's rule: a condition comes first if it compares a
 * column, or one of certain functions of columns, with constants.
 */
sealed trait Prefilter

object Prefilter {

  /** The engine applies it first, as this SQL. Each ? takes the next value. */
  final case class Sql(text: String, values: Seq[AnyRef] = Nil) extends Prefilter

  /** Paimon applies it first, and the engine cannot. */
  case object Unserved extends Prefilter

  /** Spark applies it to the hits. */
  case object Late extends Prefilter

  private val Comparisons = Set("=", "<>", "<", "<=", ">", ">=")
  // The engine has functions of the same names.
  private val Patterns = Set("STARTS_WITH", "ENDS_WITH", "CONTAINS")
  private val Leaves = Comparisons ++ Patterns ++ Set("<=>", "IN", "IS_NULL", "IS_NOT_NULL")
  private val Functions = Set(
    "CONCAT",
    "UPPER",
    "LOWER",
    "SUBSTRING",
    "TRIM",
    "LTRIM",
    "RTRIM",
    "CHAR_LENGTH",
    "BIT_LENGTH",
    "TRANSLATE",
    "OVERLAY",
    "LPAD",
    "RPAD",
    "DATE_ADD",
    "DATE_DIFF",
    "TRUNC"
  )

  /** The condition's attributes must be named as the table's columns are. */
  def apply(condition: Expression, schema: PaimonSchema): Prefilter =
    DataSourceV2Strategy.translateFilterV2(condition).fold[Prefilter](Late)(translate(_, schema))

  def all(parts: Seq[Sql], operator: String = "AND"): Sql =
    Sql(parts.map(_.text).mkString("(", s" $operator ", ")"), parts.flatMap(_.values))

  private def translate(term: Term, schema: PaimonSchema): Prefilter = term match {
    case predicate: Predicate =>
      def combined(operands: Seq[Term])(combine: Seq[Sql] => Sql): Prefilter = {
        val parts = operands.map(translate(_, schema))
        if (parts.contains(Late)) Late
        else if (parts.contains(Unserved)) Unserved
        else combine(parts.collect { case sql: Sql => sql })
      }
      predicate.name match {
        case "AND" | "OR" => combined(flatten(predicate.name, predicate))(all(_, predicate.name))
        case "NOT" =>
          combined(predicate.children.toList)(parts =>
            parts.head.copy(text = s"NOT (${parts.head.text})"))
        case "ALWAYS_TRUE" => Sql("TRUE")
        case "ALWAYS_FALSE" => Sql("FALSE")
        case name if Leaves(name) => leaf(name, predicate.children.toList, schema)
        case _ => Late
      }
    case _ => Late
  }

  // Flattens nested ANDs or ORs, since a long chain would exceed the engine's limit on nesting.
  private def flatten(name: String, term: Term): List[Term] = term match {
    case predicate: Predicate if predicate.name == name =>
      predicate.children.toList.flatMap(flatten(name, _))
    case other => List(other)
  }

  private def leaf(name: String, terms: List[Term], schema: PaimonSchema): Prefilter = {
    val operands = new Operands(schema)
    def isPlain(term: Term) = operands.column(term).nonEmpty || Operands.value(term).nonEmpty
    val constants = terms.tail.map(Operands.value)
    val comesFirst = terms.head match {
      case reference: NamedReference => isPlain(reference)
      case call: GeneralScalarExpression => Functions(call.name) && call.children.forall(isPlain)
      case call @ (_: Cast | _: Extract) => call.children.forall(isPlain)
      case _ => false
    }
    if (!comesFirst || constants.contains(None)) return Late
    val isTime = operands.column(terms.head).exists(_.isTime)
    val values = if (isTime) constants.flatten.map(Operands.timeOfDay) else constants
    operands.subject(terms.head, values.flatten) match {
      case Some(subject) if !values.contains(None) => spell(name, subject, values.flatten)
      case _ => Unserved
    }
  }

  private def spell(name: String, subject: Sql, values: Seq[AnyRef]): Sql = {
    def test(text: String, own: Seq[AnyRef] = values) =
      Sql(s"${subject.text} $text", subject.values ++ own)
    name match {
      case "IS_NULL" => test("IS NULL")
      case "IS_NOT_NULL" => test("IS NOT NULL")
      case "IN" if values.isEmpty => Sql("FALSE")
      case "IN" => test(values.map(_ => "?").mkString("IN (", ", ", ")"))
      case "<=>" => test("IS NOT DISTINCT FROM ?")
      case _ if Comparisons(name) => test(s"$name ?")
      case _ => Sql(s"$name(${subject.text}, ?)", subject.values ++ values)
    }
  }
}
