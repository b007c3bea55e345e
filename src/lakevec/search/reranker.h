#pragma once

#include <span>
#include <vector>

#include "lakevec/ann/core/shortlists.h"
#include "lakevec/base/bytes.h"
#include "lakevec/search/plan.h"

namespace lakevec {

// Replaces approximate distances with those of the stored vectors. For one thread.
class Reranker {
 public:
  // The plan must outlive it.
  Reranker(Context& context, const SearchPlan& plan)
      : context_(context),
        plan_(plan),
        locate_(context, plan.parts, plan.field.column),
        scorer_(plan.field.metric) {}

  // Enough to be worth a thread, with `shortlist` candidates each.
  static size_t QueriesPerTask(size_t dim, size_t shortlist) {
    constexpr size_t kTaskBytes = 1 << 20;
    return CeilDiv(CeilDiv(kTaskBytes, std::max<size_t>(dim, 128) * sizeof(float)), shortlist);
  }

  // `candidates` has those of each query.
  void Rescore(Matrix queries, std::span<const std::span<Candidate>> candidates);

 private:
  void RescoreOne(Matrix query, std::span<Candidate> candidates);

  Context& context_;
  const SearchPlan& plan_;
  VectorLocator locate_;
  ExactScorer scorer_;
  std::vector<RawVector> vectors_;
};

}  // namespace lakevec
