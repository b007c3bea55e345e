// Replaces candidates' approximate distances with exact ones, computed from the stored vectors.
// Each thread needs its own Reranker.
#pragma once

#include <span>
#include <vector>

#include "lakevec/ann/core/candidate.h"
#include "lakevec/base/bytes.h"
#include "lakevec/search/plan.h"

namespace lakevec {

class Reranker {
 public:
  // `plan` must outlive this object.
  Reranker(Context& context, const SearchPlan& plan)
      : context_(context),
        plan_(plan),
        locate_(context, plan.parts, plan.field.column, plan.field.dim),
        scorer_(plan.field.metric) {}

  // The number of queries, with `shortlist` candidates each, that makes a task worth a thread.
  static size_t QueriesPerTask(size_t dim, size_t shortlist) {
    constexpr size_t kTaskBytes = 256 << 10;
    return CeilDiv(CeilDiv(kTaskBytes, std::max<size_t>(dim, 128) * sizeof(float)), shortlist);
  }

  // Rescores candidates[q] in place against query q, and sorts them. Returns their number.
  size_t Rescore(Matrix queries, std::span<std::vector<Candidate>> candidates);

 private:
  void RescoreOne(Matrix query, std::span<Candidate> candidates);

  Context& context_;
  const SearchPlan& plan_;
  VectorLocator locate_;
  ExactScorer scorer_;
  std::vector<RawVector> vectors_;
};

}  // namespace lakevec
