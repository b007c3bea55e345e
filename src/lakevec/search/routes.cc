#include "lakevec/search/routes.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/table.h>

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/search/fusion.h"
#include "lakevec/search/mmr.h"

namespace lakevec {
namespace {

constexpr size_t kMaxRoutes = 64;
// A weighted score must fit a float.
constexpr double kMaxRouteWeight = 1e30;

void RefuseVectorArguments(const SearchRequest& request) {
  Require(!request.vector || request.mmr,
          "vector needs a query vector; the column for keywords is text_column");
  for (const auto& [name, is_given] : {std::pair{"max_distance", request.max_distance.has_value()},
                                       {"recall", request.recall.has_value()},
                                       {"nprobe", request.nprobe.has_value()},
                                       {"refine", request.refine.has_value()},
                                       {"metric", request.metric.has_value()},
                                       {"options", !request.options.empty()}})
    Require(!is_given, "{} needs a query vector", name);
}

// A model that knows no word of a text may give zeros, to which every row is equally near. Those
// rows would all share the first rank, and bury the hits of the keywords.
std::vector<size_t> BlankQueries(Matrix queries, std::optional<Metric> metric) {
  std::vector<size_t> blank;
  for (size_t q = 0; metric != Metric::kL2 && q < queries.rows; ++q) {
    if (std::all_of(queries.row(q), queries.row(q + 1), [](float x) { return x == 0; }))
      blank.push_back(q);
  }
  return blank;
}

// Appends the columns that show where one route put each hit. They are null where it did not.
void AppendPlaces(std::vector<ResultColumn>& columns, const std::string& route,
                  std::span<const RoutePlace> places) {
  arrow::Int64Builder ranks;
  arrow::FloatBuilder scores;
  for (const auto [rank, score] : places) {
    Unwrap(rank > 0 ? ranks.Append(rank) : ranks.AppendNull());
    Unwrap(rank > 0 ? scores.Append(score) : scores.AppendNull());
  }
  columns.push_back({"_rank_" + route, /*nullable=*/true,
                     std::make_shared<arrow::ChunkedArray>(Unwrap(ranks.Finish()))});
  columns.push_back({"_score_" + route, /*nullable=*/true,
                     std::make_shared<arrow::ChunkedArray>(Unwrap(scores.Finish()))});
}

}  // namespace

RouteSearch::RouteSearch(Context& context, VersionPtr version, SideIndex& side,
                         std::span<const Route> routes, SearchRequest request)
    : version_(std::move(version)), request_(std::move(request)) {
  Require(!routes.empty() && routes.size() <= kMaxRoutes,
          "a search needs from 1 to {} routes, not {}", kMaxRoutes, routes.size());
  CheckChoiceOfHits(definition(), request_);
  if (request_.ranker) ParseRanker(*request_.ranker);
  for (const Route& route : routes) AddRoute(context, side, route);
  Require(is_fused() || !request_.show_routes, "only a hybrid search has routes to show");

  const auto by_vectors = std::ranges::find_if(routes_, [](const ResolvedRoute& route) {
    return std::holds_alternative<ByVectors>(route.subject);
  });
  const bool has_vectors = by_vectors != routes_.end();
  if (!has_vectors) RefuseVectorArguments(request_);
  Require(is_fused() || (routes[0].weight == 1 && !routes[0].limit),
          "a route's weight and limit are for a hybrid search; add a route, or name a ranker");
  Require(!request_.candidates || request_.mmr || is_fused(),
          "candidates is for mmr, or for a hybrid search");
  if (!is_scored()) {
    columns_.emplace(std::get<ByVectors>(by_vectors->subject).scope, by_vectors->request);
    return;
  }
  columns_.emplace(definition(), std::nullopt, request_);
  if (!request_.mmr) return;
  varied_ = has_vectors ? std::get<ByVectors>(by_vectors->subject).scope.field
                        : SearchScope::Of(context, version_, side, request_).field;
  varied_->metric = Metric::kCosine;
}

void RouteSearch::AddRoute(Context& context, SideIndex& side, const Route& route) {
  Require(route.weight > 0 && route.weight <= kMaxRouteWeight,
          "a weight is {}; it must be above 0 and at most {}", route.weight, kMaxRouteWeight);
  Require(route.limit.value_or(1) >= 1, "a route's limit is {}; it must be at least 1",
          route.limit.value_or(1));
  ResolvedRoute resolved{.request = request_, .weight = route.weight, .limit = route.limit};
  size_t count = 0;
  std::string name;
  if (const auto* text = std::get_if<TextQueries>(&route.queries)) {
    Require(!route.vector && route.options.empty(),
            "a route of keywords has no vector column and no options");
    TextCoverages columns = ResolveSearchedText(context, version_, side, text->columns);
    name = columns.size() == 1 ? columns[0]->name() : "text";
    count = text->texts.size();
    resolved.subject = ByKeywords{std::move(columns), *text};
  } else {
    if (route.vector) resolved.request.vector = route.vector;
    for (const auto& [key, value] : route.options) resolved.request.options[key] = value;
    const Queries& given = std::get<Queries>(route.queries);
    const auto* matrix = std::get_if<Matrix>(&given);
    ByVectors own{
        SearchScope::Of(context, version_, side, resolved.request, matrix ? matrix->dim : 0)};
    const VectorField& field = *own.scope.field;
    if (matrix != nullptr) CheckQueries(field, *matrix);
    own.values = matrix != nullptr
                     ? std::vector(matrix->row(0), matrix->row(matrix->rows))
                     : VectorsOfKeys(context, own.scope, field, std::get<BatchSource>(given));
    name = field.name;
    count = own.queries().rows;
    resolved.subject = std::move(own);
  }
  resolved.name = name;
  for (int n = 2; std::ranges::count(routes_, resolved.name, &ResolvedRoute::name) > 0; ++n)
    resolved.name = fmt::format("{}_{}", name, n);
  if (!routes_.empty() && count != queries_) {
    Fail(Errc::kInvalidArgument,
         "the queries for '{}' and for '{}' must be as many, but are {} and {}", routes_[0].name,
         resolved.name, queries_, count);
  }
  queries_ = count;
  routes_.push_back(std::move(resolved));
}

Ranking RouteSearch::RunRoute(Context& context, const ResolvedRoute& route, int64_t k,
                              Explanation* explanation) const {
  SearchRequest request = route.request;
  request.k = k;
  if (is_scored()) request.mmr.reset();
  if (const auto* keywords = std::get_if<ByKeywords>(&route.subject))
    return FindByKeywords(context, keywords->columns, keywords->queries, request, explanation);
  const auto& vectors = std::get<ByVectors>(route.subject);
  if (is_fused()) request.candidates.reset();
  if (request.candidates) request.candidates = std::max(k, *request.candidates);
  return FindNearest(context, vectors.scope, vectors.queries(), request, explanation);
}

// Each query's scores are rescaled to run from 0 to 1, to compare them with cosine distances.
void RouteSearch::ApplyMmr(Context& context, size_t k, Ranking& ranking) const {
  Hits spread = ranking.hits;
  const std::vector<size_t> starts = spread.Starts(queries_);
  for (size_t q = 0; q < queries_; ++q) {
    const auto own = std::span(spread.distances).subspan(starts[q], starts[q + 1] - starts[q]);
    if (own.empty()) continue;
    const auto [least, most] = std::ranges::minmax(own);
    for (float& distance : own) distance = most > least ? (distance - least) / (most - least) : 0;
  }
  ranking =
      ranking.Select(ChooseVaried(context, ranking.parts, *varied_, spread, k, *request_.mmr));
}

Ranking RouteSearch::Rank(Context& context, int64_t k, Explanation* explanation) const {
  const int64_t wanted = varied_ ? CandidatesToVary(request_, k) : k;
  Ranking ranking;
  if (is_fused()) {
    std::vector<WeightedRanking> found;
    for (const ResolvedRoute& route : routes_) {
      const int64_t limit = route.limit.value_or(std::max(wanted, request_.candidates.value_or(0)));
      found.push_back({RunRoute(context, route, limit, explanation), route.weight});
      if (const auto* vectors = std::get_if<ByVectors>(&route.subject))
        found.back().blank_queries = BlankQueries(vectors->queries(), found.back().ranking.metric);
    }
    StepMeter fusing(explanation, "fuse");
    const Ranker ranker = ParseRanker(request_.ranker.value_or("rrf"));
    ranking = request_.group_by ? FuseGroups(context, definition(), found, ranker, queries_,
                                             definition().schema.IndexOf(*request_.group_by))
                                : Fuse(context, definition(), found, ranker, queries_);
    KeepFirst(context, definition(), request_, wanted, ranking);
    fusing.Finish();
  } else {
    ranking = RunRoute(context, routes_[0], wanted, explanation);
  }
  if (varied_) ApplyMmr(context, k, ranking);
  if (explanation != nullptr) {
    explanation->snapshot_id = version_->snapshot_id();
    explanation->queries = queries_;
  }
  return ranking;
}

std::shared_ptr<arrow::Table> RouteSearch::Fetch(Context& context, Ranking ranking,
                                                 Explanation* explanation) const {
  std::vector<ResultColumn> places;
  for (size_t i = 0; request_.show_routes && i < routes_.size(); ++i)
    AppendPlaces(places, routes_[i].name, ranking.places[i]);
  return columns_->Finish(context, ranking.parts, std::move(ranking.hits), explanation,
                          std::move(places));
}

std::shared_ptr<arrow::Table> SearchRoutes(Context& context, Table& table,
                                           std::span<const Route> routes,
                                           const SearchRequest& request, Explanation* explanation) {
  // The usual search is spared the copy of its queries.
  if (routes.size() == 1 && !request.ranker && !request.show_routes && !routes[0].vector &&
      routes[0].options.empty() && routes[0].weight == 1 && !routes[0].limit) {
    if (const auto* vectors = std::get_if<Queries>(&routes[0].queries))
      return Search(context, table, *vectors, request, explanation);
  }
  const bool has_keys = std::ranges::any_of(routes, [](const Route& route) {
    const auto* vectors = std::get_if<Queries>(&route.queries);
    return vectors != nullptr && std::holds_alternative<BatchSource>(*vectors);
  });
  return OnCurrentVersion(context, table, !has_keys, explanation, [&](const VersionPtr& version) {
    StepMeter planning(explanation, "plan");
    const RouteSearch search(context, version, table.side(), routes, request);
    planning.Finish();
    return search.Fetch(context, search.Rank(context, request.k, explanation), explanation);
  });
}

}  // namespace lakevec
