// A search along one or more *routes*. Each is a search by vectors (nearest.h) or by keywords
// (keywords.h). All have the same number of queries, and the request's filter. Their hits are fused
// (fusion.h) if there are several routes or the request names a ranker.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "lakevec/search/hit_table.h"
#include "lakevec/search/keywords.h"
#include "lakevec/search/search.h"

namespace lakevec {

// `Vectors` is how a route is given its query vectors.
template <typename Vectors>
struct RouteOf {
  std::variant<Vectors, TextQueries> queries;
  // For a search by vectors, these take the place of the request's.
  std::optional<std::string> vector;
  Properties options;

  double weight = 1;
  // The hits that it brings to the fusion. By default the request's candidates, or else its k.
  std::optional<int64_t> limit;
};
using Route = RouteOf<Queries>;

// Routes that have been resolved against one version. It keeps that version and copies of the
// queries, so it can outlive the call that made it. Thread-safe.
class RouteSearch {
 public:
  RouteSearch(Context& context, VersionPtr version, SideIndex& side, std::span<const Route> routes,
              SearchRequest request);

  const Definition& definition() const { return *version_->definition; }
  const SearchRequest& request() const { return request_; }
  size_t queries() const { return queries_; }

  // Each query's best `k` hits, or groups of hits, whatever the request's k.
  Ranking Rank(Context& context, int64_t k, Explanation* explanation = nullptr) const;
  std::shared_ptr<arrow::Table> Fetch(Context& context, Ranking ranking,
                                      Explanation* explanation = nullptr) const;

 private:
  struct ByVectors {
    SearchScope scope;
    std::vector<float> values;
    Matrix queries() const {
      return {values.data(), values.size() / scope.field->dim, scope.field->dim};
    }
  };
  struct ByKeywords {
    TextCoverages columns;
    TextQueries queries;
  };
  struct ResolvedRoute {
    std::variant<ByVectors, ByKeywords> subject;
    SearchRequest request;
    std::string name;  // That of its column, unless it has several or another route has taken that.
    double weight;
    std::optional<int64_t> limit;
  };

  void AddRoute(Context& context, SideIndex& side, const Route& route);
  bool is_fused() const { return routes_.size() > 1 || request_.ranker; }
  // Whether the hits have scores, and no distances.
  bool is_scored() const {
    return is_fused() || std::holds_alternative<ByKeywords>(routes_[0].subject);
  }
  Ranking RunRoute(Context& context, const ResolvedRoute& route, int64_t k,
                   Explanation* explanation) const;
  void ApplyMmr(Context& context, size_t k, Ranking& ranking) const;

  VersionPtr version_;
  SearchRequest request_;
  std::vector<ResolvedRoute> routes_;
  size_t queries_ = 0;
  std::optional<VectorField> varied_;  // The vectors by which `mmr` compares scored hits.
  std::optional<HitTable> columns_;
};

// Searches the table's current version. If that expires meanwhile, the search starts again.
std::shared_ptr<arrow::Table> SearchRoutes(Context& context, Table& table,
                                           std::span<const Route> routes,
                                           const SearchRequest& request,
                                           Explanation* explanation = nullptr);

}  // namespace lakevec
