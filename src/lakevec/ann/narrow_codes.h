// Judges whether an IVF index should keep fewer than 8 bits in memory for each element of a row. A
// query that shares its lists with few others scans at the speed of memory, so narrow codes make it
// faster, until their error sends so many more candidates to be reranked that the gain is lost.
// That depends on the data, and so is measured.
#pragma once

#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/sample_queries.h"

namespace lakevec {

// Errors are given as rerank margins: see StoppingRule::ScaleMargin.
class NarrowCodeJudge {
 public:
  // `spread` is the mean squared distance from a row to its centroid. The other arguments must
  // outlive the judge.
  NarrowCodeJudge(Context& context, const Index& index, const SampleQueries& sample, float spread);

  // The standard deviation that codes of this width add to a distance. Degenerate data, such as
  // many copies of one row, can make it infinite or NaN.
  float MeasureDeviation(CodeBits bits) const;
  // Whether reranking all candidates within `margin` costs less than narrow codes save.
  bool CanAfford(float margin) const;

 private:
  std::vector<std::vector<Candidate>> Search(CodeBits bits, size_t count) const;
  float ScaledMargin(size_t query, float distance, float margin) const;

  Context& context_;
  const Index& index_;
  IndexFacts facts_;
  const SampleQueries& sample_;
  float spread_;
  Matrix queries_;
  std::vector<std::vector<Candidate>> nearest_by_full_codes_;
};

}  // namespace lakevec
