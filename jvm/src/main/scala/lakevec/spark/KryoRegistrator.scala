package lakevec.spark

import com.esotericsoftware.kryo.Kryo
import org.apache.spark.serializer
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow
import org.apache.spark.sql.lakevec.{Batch, BatchId, GroupPlan, SharedJob}

/**
 * The class to name in `spark.kryo.registrator` if `spark.kryo.registrationRequired` is set. It
 * registers all that lakevec shuffles or broadcasts.
 */
class KryoRegistrator extends serializer.KryoRegistrator {
  override def registerClasses(kryo: Kryo): Unit = Seq(
    classOf[Batch],
    classOf[BatchId],
    classOf[GroupPlan.Request],
    classOf[GroupPlan.Carried],
    classOf[GroupPlan.Report],
    classOf[SharedJob.Serialized],
    // Spark 3.5 does not register the one empty row that is the input of a search without a join.
    classOf[GenericInternalRow],
    classOf[Array[AnyRef]],
    // Nor does Spark 4 register what holds the one number that starts a keyword search's task.
    Array(0).toSeq.getClass
  ).foreach(kryo.register(_))
}
