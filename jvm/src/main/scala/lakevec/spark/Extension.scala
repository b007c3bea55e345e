package lakevec.spark

import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.lakevec._

/** For `spark.sql.extensions`. It may stand before or after Paimon's own. */
class Extension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectTableFunction(SearchFunction.own)
    // Rules are built once every extension has injected its functions.
    extensions.injectPostHocResolutionRule { session =>
      SearchFunction.wrapVectorSearch(session)
      RewriteSearches
    }
    extensions.injectOptimizerRule(_ => NarrowSearches)
    extensions.injectPreCBORule(_ => PinSearches)
    extensions.injectPlannerStrategy(session => new SearchStrategy(session))
  }
}
