#include "lakevec/search/fusion.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "lakevec/base/text.h"
#include "lakevec/search/group_picker.h"

namespace lakevec {
namespace {

constexpr double kRrfRankOffset = 60;
// A hit that is being fused has an id, a vote and a place in each route.
constexpr size_t kBytesPerFusedHit = 160;

// What one route says of one row.
struct Vote {
  std::string_view row_id;
  size_t route;
  RowRef row;  // Among the fused ranking's parts.
  RoutePlace place;
  double adds;
  size_t order;  // As the rank, but shared with no other row.
};

// Adds the votes for the hits [begin, end) of a route, which are those of one query.
void CastVotes(const WeightedRanking& route, size_t number, std::span<const std::string> ids,
               uint32_t first_part, size_t begin, size_t end, Ranker ranker,
               std::vector<Vote>& votes) {
  if (begin == end) return;
  const Ranking& ranking = route.ranking;
  const auto query = static_cast<size_t>(ranking.hits.queries[begin]);
  const double weight = std::ranges::binary_search(route.blank_queries, query) ? 0 : route.weight;
  std::vector<size_t> order(end - begin);  // Hits of groups are not in the order of their scores.
  std::iota(order.begin(), order.end(), begin);
  std::ranges::stable_sort(order, {}, [&](size_t hit) { return ranking.hits.distances[hit]; });
  const double most = ranking.Score(order.front());
  const double least = ranking.Score(order.back());
  RoutePlace place;
  for (size_t i = 0; i < order.size(); ++i) {
    const float score = ranking.Score(order[i]);
    if (i == 0 || score != place.score || ranker == Ranker::kMrr)
      place = {static_cast<int64_t>(i + 1), score};
    const auto rank = static_cast<double>(place.rank);
    const double share = ranker == Ranker::kRrf         ? 1 / (kRrfRankOffset + rank)
                         : ranker == Ranker::kMrr       ? 1 / rank
                         : ranker == Ranker::kBestScore ? score
                         : most > least                 ? (score - least) / (most - least)
                                                        : 1;
    const auto [source, position] = ranking.hits.rows[order[i]];
    votes.push_back(
        {ids[order[i]], number, {first_part + source, position}, place, weight * share, i});
  }
}

// Adds one query's rows to `fused`.
void CountVotes(std::vector<Vote>& votes, Ranker ranker, int64_t query, Ranking& fused) {
  std::ranges::stable_sort(votes, {}, &Vote::row_id);
  struct FusedRow {
    float score;
    size_t best_order;
    std::span<const Vote> votes;
  };
  std::vector<FusedRow> rows;
  for (size_t begin = 0, end = 0; begin < votes.size(); begin = end) {
    double score = 0;
    for (; end < votes.size() && votes[end].row_id == votes[begin].row_id; ++end)
      score =
          ranker == Ranker::kBestScore ? std::max(score, votes[end].adds) : score + votes[end].adds;
    const auto own = std::span(votes).subspan(begin, end - begin);
    rows.push_back({static_cast<float>(score), std::ranges::min(own, {}, &Vote::order).order, own});
  }
  // Otherwise many rows that tie in one route would crowd out the best of another.
  std::ranges::stable_sort(
      rows, {}, [](const FusedRow& row) { return std::pair(-row.score, row.best_order); });
  for (const auto& [score, best_order, own] : rows) {
    fused.hits.Add(own[0].row, -score, query);
    for (std::vector<RoutePlace>& route : fused.places) route.emplace_back();
    for (const Vote& vote : own) fused.places[vote.route].back() = vote.place;
  }
}

// Hits are the same if `ids_of` gives them the same id.
Ranking FuseByIds(Context& context, std::span<const WeightedRanking> routes, Ranker ranker,
                  size_t queries,
                  const std::function<std::vector<std::string>(const Ranking&)>& ids_of) {
  size_t hits = 0;
  for (const WeightedRanking& route : routes) hits += route.ranking.hits.size();
  const Reservation memory(context.memory(), hits * kBytesPerFusedHit, "holding the hits");
  Ranking fused{.places = std::vector<std::vector<RoutePlace>>(routes.size())};
  std::vector<std::vector<std::string>> ids;
  std::vector<std::vector<size_t>> starts;
  std::vector<uint32_t> first_parts;
  for (const WeightedRanking& route : routes) {
    const Ranking& ranking = route.ranking;
    ids.push_back(ids_of(ranking));
    starts.push_back(ranking.hits.Starts(queries));
    first_parts.push_back(fused.parts.size());
    fused.parts.insert(fused.parts.end(), ranking.parts.begin(), ranking.parts.end());
  }
  std::vector<Vote> votes;
  for (size_t q = 0; q < queries; ++q) {
    context.Check();
    votes.clear();
    for (size_t r = 0; r < routes.size(); ++r)
      CastVotes(routes[r], r, ids[r], first_parts[r], starts[r][q], starts[r][q + 1], ranker,
                votes);
    CountVotes(votes, ranker, static_cast<int64_t>(q), fused);
  }
  return fused;
}

}  // namespace

Ranker ParseRanker(std::string_view name) {
  const std::vector<std::string> names = {"rrf", "weighted_score", "mrr"};
  std::string plain = Lower(Trim(name));
  std::ranges::replace(plain, '-', '_');
  const auto found = std::ranges::find(names, plain);
  Require(found != names.end(), "unknown ranker '{}'; it must be one of {}", name, Join(names));
  return static_cast<Ranker>(found - names.begin());
}

Ranking Fuse(Context& context, const Definition& definition,
             std::span<const WeightedRanking> routes, Ranker ranker, size_t queries) {
  return FuseByIds(context, routes, ranker, queries,
                   [&](const Ranking& ranking) { return ranking.RowIds(context, definition); });
}

Ranking FuseGroups(Context& context, const Definition& definition,
                   std::span<const WeightedRanking> routes, Ranker ranker, size_t queries,
                   size_t column) {
  const auto group_ids = [&](const Ranking& ranking) {
    const std::vector<uint64_t> groups = ranking.Groups(context, column);
    std::vector<std::string> ids;
    for (size_t hit = 0; hit < groups.size(); ++hit)
      ids.push_back(fmt::format("{} {}", ranking.hits.queries[hit], groups[hit]));
    return ids;
  };
  std::vector<WeightedRanking> leaders;  // Each route's best hit of each group.
  for (const WeightedRanking& route : routes) {
    const std::vector<std::string> ids = group_ids(route.ranking);
    std::vector<size_t> firsts;
    for (size_t hit = 0; hit < ids.size(); ++hit) {
      if (hit == 0 || ids[hit] != ids[hit - 1]) firsts.push_back(hit);
    }
    leaders.push_back({route.ranking.Select(firsts), route.weight, route.blank_queries});
  }
  const Ranking groups = FuseByIds(context, leaders, ranker, queries, group_ids);
  std::unordered_map<std::string, size_t> places;  // In `groups`.
  for (const std::string& id : group_ids(groups)) places.emplace(id, places.size());

  const Ranking rows = Fuse(context, definition, routes, ranker, queries);
  std::vector<size_t> group_of_row;
  for (const std::string& id : group_ids(rows)) group_of_row.push_back(places.at(id));
  std::vector<size_t> order(group_of_row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return group_of_row[row]; });
  std::ranges::sort(group_of_row);
  Ranking fused = groups.Select(group_of_row);
  fused.hits.rows = rows.hits.Select(order).rows;  // Both rankings have the same parts.
  return fused;
}

void KeepFirst(Context& context, const Definition& definition, const SearchRequest& request,
               size_t k, Ranking& ranking) {
  const std::vector<int64_t>& queries = ranking.hits.queries;
  const auto groups = request.group_by
                          ? ranking.Groups(context, definition.schema.IndexOf(*request.group_by))
                          : std::vector<uint64_t>();
  std::vector<size_t> kept;
  for (size_t begin = 0, end = 0; begin < queries.size(); begin = end) {
    GroupPicker<size_t> picker(k, request.group_size);
    for (; end < queries.size() && queries[end] == queries[begin]; ++end) {
      if (request.group_by) {
        picker.Offer(groups[end], end);
      } else if (end - begin < k) {
        kept.push_back(end);
      }
    }
    std::ranges::copy(picker.hits(), std::back_inserter(kept));
  }
  ranking = ranking.Select(kept);
}

}  // namespace lakevec
