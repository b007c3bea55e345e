package lakevec.spark

import java.nio.charset.StandardCharsets

/**
 * Spark's internal classes change with each line, such as 4.1, so a jar serves only the line that
 * it was built for. On another it would fail in obscure ways, perhaps in every query.
 *
 * This uses nothing of Scala's library, since the running Spark may have another Scala.
 */
object SparkLine {
  private def lineOf(version: String) = version.replaceFirst("(?s)^(\\d+[.]\\d+).*", "$1")

  /** Throws unless this jar was built for the line of the Spark version `running`. */
  def check(running: String): Unit = {
    val stamp = getClass.getResourceAsStream("built-for") // Maven writes Spark's version there.
    val own =
      try lineOf(new String(stamp.readAllBytes, StandardCharsets.UTF_8))
      finally stamp.close()
    if (!own.equals(lineOf(running))) {
      throw new UnsupportedOperationException(
        s"this lakevec jar is for Spark $own, and cannot run on Spark $running; there is one jar for each of Spark 3.5, 4.0 and 4.1, and none for any other")
    }
  }
}
