package org.apache.spark.sql.lakevec

import java.time.{LocalDate, LocalDateTime, ZoneOffset}
import java.time.format.DateTimeFormatter

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.connector.expressions.{
  Cast,
  Extract,
  GeneralScalarExpression,
  Literal,
  NamedReference,
  Expression => Term
}
import org.apache.spark.sql.connector.expressions.filter.Predicate
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Strategy
import org.apache.spark.sql.types._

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
  private val Patterns =
    Map("STARTS_WITH" -> ("", "%"), "ENDS_WITH" -> ("%", ""), "CONTAINS" -> ("%", "%"))
  private val Leaves = Comparisons ++ Patterns.keys ++ Set("<=>", "IN", "IS_NULL", "IS_NOT_NULL")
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

  private def leaf(name: String, operands: List[Term], schema: PaimonSchema): Prefilter = {
    def column(term: Term) = term match {
      case reference: NamedReference =>
        schema.columns.find(_.field.name == reference.fieldNames.head)
      case _ => None
    }
    val values = operands.tail.map(value)
    operands.head match {
      case _ if values.contains(None) => Late
      case reference: NamedReference =>
        column(reference).fold[Prefilter](Late) { found =>
          if (reference.fieldNames.length > 1 || (found.isTime && values.nonEmpty)) Unserved
          else spell(name, "\"" + found.field.name.replace("\"", "\"\"") + "\"", values.flatten)
        }
      case function =>
        val known = function match {
          case scalar: GeneralScalarExpression => Functions(scalar.name)
          case _: Cast | _: Extract => true
          case _ => false
        }
        val simple = function.children.forall(term => column(term).nonEmpty || value(term).nonEmpty)
        if (known && simple) Unserved else Late
    }
  }

  private def spell(name: String, column: String, values: Seq[AnyRef]): Sql = name match {
    case "IS_NULL" => Sql(s"$column IS NULL")
    case "IS_NOT_NULL" => Sql(s"$column IS NOT NULL")
    case "IN" if values.isEmpty => Sql("FALSE")
    case "IN" => Sql(values.map(_ => "?").mkString(s"$column IN (", ", ", ")"), values)
    case "<=>" if values.head == null => Sql(s"$column IS NULL")
    case "<=>" => Sql(s"($column IS NOT NULL AND $column = ?)", values)
    case _ if Comparisons(name) => Sql(s"$column $name ?", values)
    case _ =>
      val (before, after) = Patterns(name)
      val pattern =
        Option(values.head).map(text => before + text.toString.replaceAll("[!%_]", "!$0") + after)
      Sql(s"$column LIKE ? ESCAPE '!'", Seq(pattern.orNull))
  }

  /**
   * The term's value for a Filter, or None unless it is a constant of a type that Paimon pushes
   * down.
   */
  private def value(term: Term): Option[AnyRef] = term match {
    case literal: Literal[_] =>
      Some[(DataType, Any)]((literal.dataType, literal.value)).collect {
        case (_, null) => null
        case (_: DecimalType, number: Decimal) => number.toJavaBigDecimal
        case (BooleanType | _: NumericType, plain: AnyRef) => plain
        case (_: StringType, text) => text.toString
        case (DateType, days: Int) => LocalDate.ofEpochDay(days)
        case (TimestampType, micros: Long) => timestamp(micros) + "Z"
        case (TimestampNTZType, micros: Long) => timestamp(micros)
      }
    case _ => None
  }

  private def timestamp(micros: Long): String = DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(
    LocalDateTime.ofInstant(DateTimeUtils.microsToInstant(micros), ZoneOffset.UTC))
}
