package org.apache.spark.sql.lakevec

import java.time.{LocalDate, LocalDateTime, LocalTime, ZoneOffset}
import java.time.format.DateTimeFormatter
import java.util.Locale

import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.connector.expressions.{
  Cast,
  Extract,
  GeneralScalarExpression,
  Literal,
  NamedReference,
  Expression => Term
}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.lakevec.Prefilter.Sql
import org.apache.spark.sql.types._

/**
 * Spells the operands of Spark's conditions in the engine's SQL, which has DuckDB's meaning. Each
 * method gives None where it cannot keep Spark's meaning exactly.
 */
private final class Operands(schema: PaimonSchema) {
  import Operands._

  def column(term: Term): Option[PaimonSchema.Column] = term match {
    case reference: NamedReference => schema.columns.find(_.field.name == reference.fieldNames.head)
    case _ => None
  }

  /** A column, a field, or a function of those and of constants. It is compared with `values`. */
  def subject(term: Term, values: Seq[AnyRef]): Option[Sql] = term match {
    case _: NamedReference => plain(term)
    case cast: Cast =>
      for {
        from <- typeOf(cast.expression)
        to <- castTarget(from, cast.dataType)
        if hasNoZoneToMind(from) && hasNoZoneToMind(cast.dataType)
        source <- plain(cast.expression)
      } yield format(s"CAST(%s AS $to)", source)
    case extract: Extract if typeOf(extract.source).exists(hasNoZoneToMind) =>
      for (part <- Parts.get(extract.field); source <- plain(extract.source))
        yield format(s"date_part('$part', %s)", source)
    case call: GeneralScalarExpression =>
      val arguments = call.children.toList
      val spelled = arguments.map(plain)
      if (spelled.contains(None)) None
      else if (typeOf(arguments.head).contains(DateType))
        ofDate(call.name, arguments, spelled.flatten)
      else if (arguments.forall(isTextOrInteger))
        ofText(call.name, arguments, spelled.flatten, values)
      else None
    case _ => None
  }

  private def typeOf(term: Term): Option[DataType] = term match {
    case literal: Literal[_] => Some(literal.dataType)
    case reference: NamedReference =>
      val whole = column(term).filterNot(_.isTime).map(_.field.dataType)
      reference.fieldNames.tail.foldLeft(whole) {
        case (Some(struct: StructType), name) => struct.find(_.name == name).map(_.dataType)
        case _ => None
      }
    case _ => None
  }

  private def isTextOrInteger(term: Term): Boolean = typeOf(term).exists {
    case _: StringType | _: VarcharType | IntegerType => true
    case _ => false
  }

  private def plain(term: Term): Option[Sql] = term match {
    case reference: NamedReference =>
      Some(Sql(reference.fieldNames.map("\"" + _.replace("\"", "\"\"") + "\"").mkString(".")))
    case _ =>
      value(term).map(constant =>
        Sql(if (constant.isInstanceOf[LocalDate]) "?::DATE" else "?", Seq(constant)))
  }

  private def ofDate(name: String, arguments: List[Term], spelled: List[Sql]): Option[Sql] =
    name match {
      case "DATE_ADD" => Some(format("(%s + %s)", spelled: _*))
      case "DATE_DIFF" => Some(format("(%s - %s)", spelled: _*))
      case "TRUNC" =>
        value(arguments(1))
          .flatMap(unit => Truncations.get(String.valueOf(unit).toUpperCase(Locale.ROOT)))
          .map(unit => format(s"date_trunc('$unit', %s)::DATE", spelled.head))
      case _ => None
    }

  private def ofText(
      name: String,
      arguments: List[Term],
      spelled: List[Sql],
      values: Seq[AnyRef]): Option[Sql] = {
    val text = spelled.head
    // These are the arguments after the first, each with None unless it is a constant.
    val constants = arguments.tail.map(value(_).flatMap(Option(_)))
    Some((name, constants)).collect {
      case ("CONCAT", _) => Prefilter.all(spelled, "||")
      case ("UPPER", _) => format("upper(%s)", replaceAll(text, LongCapitals))
      // Java gives a capital sigma one of two small forms, by its place in the word.
      case ("LOWER", _) if !values.exists(String.valueOf(_).exists("σς".contains(_))) =>
        format("lower(%s)", replaceAll(text, LongSmallLetters))
      case ("CHAR_LENGTH", _) => format("length(%s)", text)
      case ("BIT_LENGTH", _) => format("(8 * octet_length(%s))", text)
      case ("TRIM" | "LTRIM" | "RTRIM", Nil) => format(s"$name(%s, ' ')", text)
      case ("TRIM" | "LTRIM" | "RTRIM", List(Some(_))) => format(s"$name(%s, %s)", spelled: _*)
      case ("TRANSLATE", List(Some(_), Some(_))) => format("translate(%s, %s, %s)", spelled: _*)
      case ("LPAD" | "RPAD", List(Some(length: Integer), Some(padding: String)))
          if length <= MaxPaddedLength && padding.nonEmpty =>
        format(s"$name(%s, %s, %s)", spelled: _*)
      case ("SUBSTRING", List(Some(from: Integer))) => substring(text, from.toLong, Int.MaxValue)
      case ("SUBSTRING", List(Some(from: Integer), Some(length: Integer))) =>
        substring(text, from.toLong, length.toLong)
      case ("OVERLAY", Some(insert: String) :: Some(at: Integer) :: rest)
          if rest.forall(_.nonEmpty) =>
        val replaced = rest.collectFirst {
          case Some(length: Integer) if length >= 0 => length.toLong
        }
        val end = at.toLong + replaced.getOrElse(insert.codePointCount(0, insert.length).toLong)
        Prefilter.all(
          Seq(substring(text, 1, at.toLong - 1), spelled(1), substring(text, end, Int.MaxValue)),
          "||")
    }
  }
}

private object Operands {
  private val MaxPaddedLength = 1000

  private val Parts = Seq("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")
    .map(part => part -> part)
    .toMap ++ Map("DAY_OF_WEEK" -> "isodow", "DAY_OF_YEAR" -> "doy", "YEAR_OF_WEEK" -> "isoyear")

  private val Truncations =
    Seq("YEAR", "QUARTER", "MONTH", "WEEK").map(unit => unit -> unit).toMap ++
      Map("YYYY" -> "YEAR", "YY" -> "YEAR", "MON" -> "MONTH", "MM" -> "MONTH")

  // The engine changes case one character for one. These are the characters for which Java gives
  // several, as it does SS for ß.
  private lazy val LongCapitals = expansions(_.toUpperCase(Locale.ROOT))
  private lazy val LongSmallLetters = expansions(_.toLowerCase(Locale.ROOT))

  private def expansions(change: String => String): Seq[(String, String)] =
    (Char.MinValue to Char.MaxValue)
      .map(c => c.toString -> change(c.toString))
      .filter(_._2.length > 1)

  private def replaceAll(text: Sql, pairs: Seq[(String, String)]): Sql =
    pairs.foldLeft(text) { case (inner, (from, to)) =>
      format("replace(%s, %s)", inner, Sql("?, ?", Seq(from, to)))
    }

  // To Spark, position 0 is the first character too.
  private def substring(text: Sql, from: Long, length: Long): Sql =
    format(s"substring(%s, ${if (from == 0) 1 else from}, ${length max 0})", text)

  private def format(pattern: String, parts: Sql*): Sql =
    Sql(pattern.format(parts.map(_.text): _*), parts.flatMap(_.values))

  // The engine's time zone is always UTC.
  private def hasNoZoneToMind(dataType: DataType): Boolean =
    dataType != TimestampType ||
      DateTimeUtils.getZoneId(SQLConf.get.sessionLocalTimeZone).normalized == ZoneOffset.UTC

  /**
   * The engine's name for `to`. Spark has its own ways to round, to parse and to print fractions.
   */
  private def castTarget(from: DataType, to: DataType): Option[String] = Some((from, to)).collect {
    case (_: IntegralType | _: DecimalType, decimal: DecimalType) => decimal.sql
    case (_: IntegralType | BooleanType, _: IntegralType) => to.sql
    case (_: NumericType, DoubleType | BooleanType) => to.sql
    case (_: IntegralType | BooleanType | DateType, _: StringType) => "VARCHAR"
    case (DateType | TimestampType | TimestampNTZType, DateType) => "DATE"
    case (DateType | TimestampType, TimestampNTZType) => "TIMESTAMP"
    case (DateType | TimestampNTZType, TimestampType) => "TIMESTAMPTZ"
  }

  /**
   * The term's value for a Filter, or None unless it is a constant of a type that Paimon pushes
   * down.
   */
  def value(term: Term): Option[AnyRef] = term match {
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

  /** Spark sees a TIME as milliseconds since midnight. None for a number that is no such time. */
  def timeOfDay(millis: AnyRef): Option[AnyRef] = millis match {
    case null => Some(null)
    case whole: Integer if whole >= 0 && whole < 24 * 3600 * 1000 =>
      Some(DateTimeFormatter.ISO_LOCAL_TIME.format(LocalTime.ofNanoOfDay(whole.toLong * 1000000)))
    case _ => None
  }

  private def timestamp(micros: Long): String = DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(
    LocalDateTime.ofInstant(DateTimeUtils.microsToInstant(micros), ZoneOffset.UTC))
}
