package lakevec.spark

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.lakevec._

/** The class to name in `spark.sql.extensions`, before or after Paimon's own extension. */
class Extension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    SparkLine.check(SPARK_VERSION)
    TableFunctions.own.foreach(extensions.injectTableFunction)
    extensions.injectTableFunction(BuildIndex.function)
    // Spark builds rules after every extension has injected its functions, so Paimon's
    // are there to be wrapped, whatever the order of the extensions.
    extensions.injectPostHocResolutionRule { session =>
      TableFunctions.wrapPaimons(session)
      RewriteSearches
    }
    extensions.injectOptimizerRule(_ => NarrowSearches)
    extensions.injectPreCBORule(_ => PinSearches)
    extensions.injectPlannerStrategy(session => new SearchStrategy(session))
  }
}
