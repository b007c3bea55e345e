package org.apache.spark.sql

/**
 * The Spark extension. It lies inside Spark's package because plan nodes and RDDs need members that
 * are private to it. TableFunctions registers its names. A `vector_search` passes through these, in
 * order:
 *
 * {{{
 * SearchFunction   finds the table, and stands for the call while Spark resolves the query
 * RewriteSearches  makes a SearchJoin of it, lateral or not
 * NarrowSearches   prunes its columns, and moves conditions on the outer rows below it
 * PinSearches      moves conditions on the table into it, and fixes the snapshot
 * SearchStrategy   chooses a TaskAssignment
 * SearchJoinExec   runs that: in Batches, on an ExecutorTask, perhaps as a GroupPlan
 * }}}
 *
 * A `full_text_search` or `hybrid_search` is parsed as a RouteCall, and stands in the plan as a
 * RouteSearch. PinSearches gives that a RouteJob, which RouteSearchExec runs as one task.
 */
package object lakevec {
  val ScoreColumn = "__paimon_search_score"
  val PositionColumn = "_ROW_ID"

  /**
   * The query is wrong. Spark 4 demands an error class, and this one's template is just the
   * message.
   */
  class SearchException(message: String)
      extends AnalysisException("_LEGACY_ERROR_TEMP_1332", Map("errorMessage" -> message))

  /**
   * The query may be valid, but lakevec cannot run it. It is left to Paimon's own function, if
   * there is one.
   */
  class UnservedException(val reason: String)
      extends SearchException(s"lakevec cannot serve this search: $reason")
}
