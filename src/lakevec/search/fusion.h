// Makes one ranking of those that several routes found for the same queries.
#pragma once

#include <span>
#include <string_view>

#include "lakevec/search/hits.h"
#include "lakevec/search/request.h"

namespace lakevec {

// A row's score is the sum of what the routes that found it add. These three are Paimon's.
enum class Ranker {
  kRrf,            // weight / (60 + rank), where equal scores share the best rank.
  kWeightedScore,  // weight * (score - least) / (most - least), over the route's hits.
  kMrr,            // weight / rank, where no rank is shared.
  kBestScore,  // Not a sum, but the highest of the row's scores. It is for several text columns.
};

// Throws kInvalidArgument unless it is the name of one of Paimon's.
Ranker ParseRanker(std::string_view name);

struct WeightedRanking {
  Ranking ranking;
  double weight = 1;
  // The queries, ascending, for which all rows are equally good. Their hits add nothing to a score.
  std::vector<size_t> blank_queries;
};

// Returns every row that a route found, best first, with its places. Of equal scores, the row that
// some route has earliest comes first, and then the one with the lesser id.
Ranking Fuse(Context& context, const Definition& definition,
             std::span<const WeightedRanking> routes, Ranker ranker, size_t queries);

// As Fuse, but ranks the groups of a column, since routes often find one group by different rows.
// A group's rows come together, the best first, and have the score and the places of the group.
Ranking FuseGroups(Context& context, const Definition& definition,
                   std::span<const WeightedRanking> routes, Ranker ranker, size_t queries,
                   size_t column);

// Keeps each query's first `k` hits, or under the request's group_by its first `k` groups.
void KeepFirst(Context& context, const Definition& definition, const SearchRequest& request,
               size_t k, Ranking& ranking);

}  // namespace lakevec
