// One query's hits, a page at a time, from one snapshot.
//
// An approximate search for more hits is not the same search continued: it may find a row that
// belongs on an earlier page, and so shift all after it. Fused scores change with the depth, too.
// So pages are not offsets. They remember what they have given, and take the best of the rest.
#pragma once

#include <deque>
#include <string>
#include <unordered_set>
#include <vector>

#include "lakevec/search/routes.h"

namespace lakevec {

// For one thread at a time.
class Pages {
 public:
  // A page has the request's k hits, or under group_by that many groups.
  explicit Pages(RouteSearch search);

  // Null after the last page. If it throws, the next call gives the same page.
  std::shared_ptr<arrow::Table> Next(Context& context);

 private:
  // A row, or a group.
  struct Item {
    std::string id;
    std::vector<size_t> hits;  // In `ranking_`.
  };

  void SearchDeeper(Context& context);

  RouteSearch search_;
  size_t size_;
  size_t depth_ = 0;           // The k of the last search.
  bool is_exhausted_ = false;  // Whether that found fewer.
  Ranking ranking_;
  std::deque<Item> waiting_;  // Those of `ranking_` that have not been given.
  std::unordered_set<std::string> given_;
};

}  // namespace lakevec
