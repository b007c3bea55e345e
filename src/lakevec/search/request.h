// The parameters of a search, and the names of the columns that it adds to its result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/filter/filter.h"
#include "lakevec/format/properties.h"

namespace lakevec {

inline constexpr const char* kQueryColumn = "_query";
inline constexpr const char* kDistanceColumn = "_distance";
inline constexpr const char* kScoreColumn = "_score";  // It takes the place of a distance.
inline constexpr const char* kPaimonScoreColumn = "__paimon_search_score";
// As in Java: the position within a data file, or under data evolution the row id.
inline constexpr const char* kPositionColumn = "_ROW_ID";

inline constexpr double kDefaultRecall = 0.95;

class Exclusions;

struct SearchRequest {
  int64_t k = 10;
  // By default all but the vector columns. May also name kPaimonScoreColumn and kPositionColumn.
  std::optional<std::vector<std::string>> columns;
  bool number_queries = false;  // Adds kQueryColumn.

  // These four say how much of the index to search. Set at most one.
  std::optional<double> recall;
  std::optional<int64_t> nprobe;
  std::optional<int64_t> l_search;  // For diskann, in the place of nprobe.
  bool exact = false;

  // Reranks this many times k candidates with the stored vectors. 0 keeps approximate distances.
  std::optional<int64_t> refine;

  std::optional<Where> where;  // Applied before the nearest are chosen.
  std::optional<double> max_distance;
  // Gives the best hit of each of the k best values of this column.
  std::optional<std::string> group_by;

  // Paimon's query options: other ways to give nprobe, l_search and refine.
  Properties options;

  // The candidates to keep for each query. It depends on all splits, so a worker that has only some
  // must be given it (see PlanShortlist).
  std::optional<int64_t> shortlist;

  // The vector column to search. By default it is the one that searched_field.h chooses.
  std::optional<std::string> vector;
  // By default the index's, or else the one that the table's options give the column, or cosine.
  std::optional<std::string> metric;

  // The keys that each query may not return. May be null. Only Search reads it.
  std::shared_ptr<const Exclusions> exclude;

  // Under group_by, the most hits of one group. They come together, the best first.
  int64_t group_size = 1;
  // Varies the hits (mmr.h). It is from 0 to 1, where 1 leaves them as they are.
  std::optional<double> mmr;
  // How many hits `mmr` chooses from, and how many each route brings to a fusion.
  std::optional<int64_t> candidates;
  // These two are for a search of several routes (routes.h). The ranker is by default "rrf". The
  // second adds each route's rank and score of a hit to the result.
  std::optional<std::string> ranker;
  bool show_routes = false;

  // Unset by operations that need the plan to hide every row that fails `where`: see plan.h.
  bool may_defer_filter = true;
};

}  // namespace lakevec
