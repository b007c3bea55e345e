#include "lakevec/search/keywords.h"

#include <atomic>
#include <set>

#include "lakevec/search/exclusions.h"
#include "lakevec/search/fusion.h"
#include "lakevec/search/group_picker.h"
#include "lakevec/search/row_hashes.h"
#include "lakevec/text/text_ranker.h"

namespace lakevec {
namespace {

constexpr size_t kTextQueriesPerTask = 16;

// For each query, the groups to search, if they have been chosen already.
using ChosenGroups = std::vector<std::vector<uint64_t>>;

// One column's rows, as one request sees them. Thread-safe.
class ColumnSearcher {
 public:
  ColumnSearcher(Context& context, const TextCoverage& coverage, const Filter* filter,
                 const SearchRequest& request)
      : context_(context),
        coverage_(coverage),
        request_(request),
        live_(coverage.Open(context, nullptr)),
        filtered_(filter != nullptr ? std::optional(coverage.Open(context, filter)) : std::nullopt),
        searched_(filtered_ ? *filtered_ : live_),
        k_(std::min<size_t>(request.k, searched_.live_rows())) {
    const Definition& definition = *coverage.version()->definition;
    if (request.exclude) keys_.emplace(context, searched_.parts(), definition.primary_key.indexes);
    if (request.group_by)
      groups_.emplace(context, searched_.parts(),
                      std::array{definition.schema.IndexOf(*request.group_by)});
  }

  size_t live_rows() const { return searched_.live_rows(); }
  uint64_t postings_read() const { return postings_read_; }

  Ranking Find(const TextQueries& queries, const ChosenGroups& chosen) {
    const size_t count = queries.texts.size();
    const size_t most =
        std::min(k_ * std::min<size_t>(request_.group_size, live_rows()), live_rows());
    std::vector<std::optional<Reservation>> memory(count);
    std::vector<std::vector<TextHit>> found(count);
    context_.ParallelRanges(count, kTextQueriesPerTask, [&](size_t begin, size_t end) {
      QueryParser parser(coverage_.language(), queries.matching);
      for (size_t q = begin; q < end; ++q) {
        const TextQuery query = parser.Parse(queries.texts[q]);
        context_.Check();
        if (most > 0) found[q] = FindOne(q, query, most, chosen);
        memory[q].emplace(context_.memory(), found[q].size() * kBytesPerHit, "holding the hits");
      }
      context_.Advance(end - begin);
    });
    Ranking ranking{{searched_.parts().begin(), searched_.parts().end()}};
    size_t hits = 0;
    for (const std::vector<TextHit>& own : found) hits += own.size();
    ranking.hits.Reserve(hits);
    for (size_t q = 0; q < count; ++q) {
      for (const TextHit& hit : found[q])
        ranking.hits.Add(searched_.Locate(hit.index, hit.row), -hit.score, static_cast<int64_t>(q));
    }
    return ranking;
  }

 private:
  std::vector<TextHit> FindOne(size_t number, const TextQuery& query, size_t most,
                               const ChosenGroups& chosen) {
    const QueryWeights weights = coverage_.statistics().Weigh(live_.indexes(), query);
    const auto rank = [&](size_t k, const TextScreen& screen) {
      TextRanking ranking = RankText(context_, searched_.indexes(), query, weights, k, screen);
      postings_read_ += ranking.postings_read;
      return std::move(ranking.hits);
    };
    const auto is_allowed = [&](uint32_t index, uint32_t row) {
      return !keys_ || !request_.exclude->Has(number, (*keys_)[searched_.Locate(index, row)]);
    };
    if (!groups_) return rank(most, keys_ ? TextScreen(is_allowed) : nullptr);

    // One group's rows may fill a round, so each further round ranks only the rows still wanted.
    const auto group_of = [&](uint32_t index, uint32_t row) {
      return (*groups_)[searched_.Locate(index, row)];
    };
    GroupPicker<TextHit> picker(chosen.empty() ? k_ : chosen[number].size(), request_.group_size);
    for (size_t i = 0; !chosen.empty() && i < chosen[number].size(); ++i)
      picker.Admit(chosen[number][i]);
    std::set<std::pair<uint32_t, uint32_t>> offered;
    const auto is_wanted = [&](uint32_t index, uint32_t row) {
      return picker.Wants(group_of(index, row)) && !offered.contains({index, row}) &&
             is_allowed(index, row);
    };
    for (size_t round = most; !picker.is_full(); round *= 2) {
      const std::vector<TextHit> hits = rank(round, is_wanted);
      for (const TextHit& hit : hits) {
        picker.Offer(group_of(hit.index, hit.row), hit);
        offered.emplace(hit.index, hit.row);
      }
      if (hits.size() < round) break;
    }
    return picker.hits();
  }

  Context& context_;
  const TextCoverage& coverage_;
  const SearchRequest& request_;
  const SelectedText live_;
  const std::optional<SelectedText> filtered_;
  const SelectedText& searched_;
  const size_t k_;
  std::optional<RowHashes> keys_;
  std::optional<RowHashes> groups_;
  std::atomic<uint64_t> postings_read_ = 0;
};

Ranking FindInColumns(Context& context, const TextCoverages& columns, const TextQueries& queries,
                      const SearchRequest& request, const ChosenGroups& chosen,
                      Explanation* explanation) {
  const Definition& definition = *columns[0]->version()->definition;
  const auto filter = Filter::Bind(request.where, definition.schema);
  std::vector<WeightedRanking> rankings;
  for (const auto& column : columns) {
    StepMeter meter(explanation, "search");
    context.BeginStage("searching", queries.texts.size(), "queries");
    column->WorkAroundDamage(context, [&] {
      ColumnSearcher searcher(context, *column, filter.get(), request);
      rankings.push_back({searcher.Find(queries, chosen)});
      meter.Describe(nullptr, std::nullopt, kTextIndexType, searcher.live_rows());
      meter.Finish({.rows_scanned = searcher.postings_read()});
      if (explanation != nullptr) explanation->live_rows = searcher.live_rows();
    });
  }
  if (rankings.size() == 1) return std::move(rankings[0].ranking);
  Ranking best = Fuse(context, definition, rankings, Ranker::kBestScore, queries.texts.size());
  best.places.clear();
  KeepFirst(context, definition, request, request.k, best);
  return best;
}

}  // namespace

Ranking FindByKeywords(Context& context, const TextCoverages& columns, const TextQueries& queries,
                       const SearchRequest& request, Explanation* explanation) {
  if (request.exclude) request.exclude->CheckQueries(queries.texts.size());
  ChosenGroups chosen;
  // A group may owe its place to one column, and have further hits in another.
  if (columns.size() > 1 && request.group_size > 1) {
    SearchRequest for_groups = request;
    for_groups.group_size = 1;
    const Ranking best = FindInColumns(context, columns, queries, for_groups, {}, explanation);
    const Schema& schema = columns[0]->version()->definition->schema;
    const std::vector<uint64_t> groups = best.Groups(context, schema.IndexOf(*request.group_by));
    chosen.resize(queries.texts.size());
    for (size_t i = 0; i < groups.size(); ++i) chosen[best.hits.queries[i]].push_back(groups[i]);
  }
  return FindInColumns(context, columns, queries, request, chosen, explanation);
}

}  // namespace lakevec
