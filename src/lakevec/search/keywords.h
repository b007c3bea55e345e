// Keyword search: finds the rows with the highest BM25 scores, exactly. Deleted rows count in no
// statistic. A filter hides rows before the best are chosen, and changes no score.
#pragma once

#include <string>
#include <vector>

#include "lakevec/search/explanation.h"
#include "lakevec/search/hits.h"
#include "lakevec/search/request.h"
#include "lakevec/table/side/searched_text.h"

namespace lakevec {

struct TextQueries {
  std::vector<std::string> texts;  // One for each query.
  // By default those that searched_text.h chooses. A row scores as its best column does.
  std::vector<std::string> columns;
  TextMatching matching;
};

// `columns` are the resolved ones of `queries`. Of the request, this reads k, where, exclude,
// group_by and group_size.
Ranking FindByKeywords(Context& context, const TextCoverages& columns, const TextQueries& queries,
                       const SearchRequest& request, Explanation* explanation);

}  // namespace lakevec
