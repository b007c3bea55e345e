// Measures the recall and speed of approximate searches, with exact search as the truth.
#pragma once

#include "lakevec/search/search.h"

namespace lakevec {

// The share of an exact search's hits that `request` finds. Rows at equal distances count as the
// same. Without queries, it is the lower of the figures for some of the table's rows and for
// random mixtures of them, and a warning gives both.
double MeasureRecall(Context& context, const SearchScope& scope, std::optional<Matrix> queries,
                     SearchRequest request);

struct RecallPoint {
  std::optional<double> target;  // Empty for exact search.
  double recall = 0;
  double queries_per_second = 0;  // In a warm batch, without fetching the rows.
};

// Measures a rising series of recall targets, and then exact search. `request` must set none of
// recall, nprobe and exact.
std::vector<RecallPoint> RecallCurve(Context& context, const SearchScope& scope,
                                     std::optional<Matrix> queries, const SearchRequest& request);

}  // namespace lakevec
