package org.apache.spark.sql.lakevec

/**
 * How a search is spread over tasks. Both plans give the same rows.
 *
 * In the *query plan* each task has some queries and all splits. In the *group plan* each has a
 * group of splits and is sent the queries; a second shuffle merges what the groups found.
 *
 * @param groups
 *   the splits of each group. Empty in the query plan
 * @param lanes
 *   the number of tasks among which one group's queries are divided
 * @param reason
 *   why this plan was chosen, for EXPLAIN
 */
final case class TaskAssignment(groups: Seq[Seq[Int]], lanes: Int, reason: String) {
  def isGroupPlan: Boolean = groups.nonEmpty

  def mergeTasks(inputPartitions: Int, parallelism: Int): Int =
    math.max(groups.size, math.min(inputPartitions, parallelism))
}

object TaskAssignment {
  private val SmallIndexBytes = 64L << 20

  /**
   * The inputs of the choice, apart from the settings.
   *
   * @param costs
   *   the bytes that a query scans in each split
   * @param heldBytes
   *   the memory needed to cache all splits
   * @param storedBytes
   *   the bytes to read in order to load them
   * @param slots
   *   how many tasks the cluster runs at once
   */
  final case class Facts(
      costs: Seq[Long],
      heldBytes: BigInt,
      storedBytes: BigInt,
      queries: Option[BigInt],
      outerRowBytes: BigInt,
      dimension: Int,
      shortlist: Long,
      slots: Int,
      executors: Int)

  def choose(facts: Facts, settings: Settings): TaskAssignment = {
    import facts._
    val groups = group(costs, groupCount(facts, settings))
    def shuffled(count: BigInt) =
      count * (groups.size * (4L * dimension + 16 * shortlist) + 2 * outerRowBytes)
    val (grouped, reason) = settings.distributed match {
      case Some(wanted) => (wanted, "distributed.enabled is set")
      case _ if groups.size <= 1 => (false, "there is one group")
      case _ if heldBytes < SmallIndexBytes => (false, "the index is small")
      case _ if heldBytes > settings.cacheBytes =>
        (true, "the index exceeds the executor cache")
      case _ if queries.exists(_ * 2 < settings.batchSize.toLong * slots) =>
        (true, "there are few queries")
      case _ if queries.exists(storedBytes * (executors - 1) > shuffled(_)) =>
        (true, "loading outweighs the shuffle")
      case _ => (false, "the shuffle may outweigh loading")
    }
    if (grouped && groups.nonEmpty) TaskAssignment(groups, math.max(1, slots / groups.size), reason)
    else TaskAssignment(Nil, 1, reason)
  }

  /**
   * Each group adds a copy of every query to the shuffle, so the automatic choice makes as few as
   * it can. It takes the smallest multiple of `slots` for which the groups that run at once fit
   * into two thirds of the executors' memory.
   */
  private def groupCount(facts: Facts, settings: Settings): Int =
    if (settings.distributed.nonEmpty) settings.maxGroups
    else {
      val waves = facts.heldBytes * 3 / (BigInt(settings.executorMemory) * 2 * facts.executors) + 1
      (waves * facts.slots).min(settings.maxGroups).toInt
    }

  /**
   * Balances splits over at most `most` groups. In order of falling cost, each split joins the
   * group whose total is lowest. Ties go to the lower index.
   */
  def group(costs: Seq[Long], most: Int): Seq[Seq[Int]] = {
    require(most >= 1, s"the number of groups is $most; it must be at least 1")
    val count = math.min(most, costs.size)
    val totals = Array.fill(count)(BigInt(0))
    val members = Array.fill(count)(Vector.empty[Int])
    for ((cost, split) <- costs.zipWithIndex.sortBy { case (cost, _) => -cost }) {
      val cheapest = totals.indices.minBy(totals)
      totals(cheapest) += cost
      members(cheapest) :+= split
    }
    members.map(_.sorted).toList
  }
}
