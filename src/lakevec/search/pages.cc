#include "lakevec/search/pages.h"

#include <algorithm>

namespace lakevec {
namespace {

// Each search asks for this many times the hits of the one before, so together they cost little
// more than the last.
constexpr size_t kGrowthOfDepth = 4;

}  // namespace

Pages::Pages(RouteSearch search)
    : search_(std::move(search)), size_(std::min<size_t>(search_.request().k, kMaxSearchedRows)) {
  Require(search_.queries() == 1, "pages are for one query, not {}", search_.queries());
  Filter::Bind(search_.request().where,
               search_.definition().schema);  // So that a mistake shows now.
}

void Pages::SearchDeeper(Context& context) {
  const size_t depth = depth_ == 0 ? size_ : kGrowthOfDepth * depth_;
  Ranking ranking = search_.Rank(context, static_cast<int64_t>(depth));
  std::vector<std::string> ids;
  if (const auto& column = search_.request().group_by) {
    for (const uint64_t group :
         ranking.Groups(context, search_.definition().schema.IndexOf(*column)))
      ids.push_back(std::to_string(group));
  } else {
    ids = ranking.RowIds(context, search_.definition());
  }

  waiting_.clear();
  size_t items = 0;
  for (size_t hit = 0; hit < ids.size(); ++hit) {
    const bool is_first = hit == 0 || ids[hit] != ids[hit - 1];
    items += is_first ? 1 : 0;
    if (given_.contains(ids[hit])) continue;
    if (is_first) waiting_.push_back({ids[hit]});
    waiting_.back().hits.push_back(hit);
  }
  ranking_ = std::move(ranking);
  depth_ = depth;
  is_exhausted_ = items < depth;
}

std::shared_ptr<arrow::Table> Pages::Next(Context& context) {
  while (waiting_.size() < size_ && !is_exhausted_) SearchDeeper(context);
  const size_t items = std::min(size_, waiting_.size());
  if (items == 0) return nullptr;
  std::vector<size_t> hits;
  for (size_t i = 0; i < items; ++i) std::ranges::copy(waiting_[i].hits, std::back_inserter(hits));
  auto page = search_.Fetch(context, ranking_.Select(hits));
  for (size_t i = 0; i < items; ++i, waiting_.pop_front())
    given_.insert(std::move(waiting_.front().id));
  return page;
}

}  // namespace lakevec
