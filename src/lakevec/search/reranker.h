#pragma once

#include <span>
#include <vector>

#include "lakevec/ann/shortlists.h"
#include "lakevec/search/plan.h"

namespace lakevec {

// Replaces approximate distances with those of the stored vectors. For one thread.
class Reranker {
 public:
  // The plan must outlive it.
  Reranker(Context& context, const Definition& definition, const SearchPlan& plan)
      : plan_(plan),
        locate_(context, plan.parts, definition.vector_column().value()),
        scorer_(definition.metric()) {}

  void Rescore(Matrix query, std::span<Candidate> candidates);

 private:
  const SearchPlan& plan_;
  VectorLocator locate_;
  ExactScorer scorer_;
  std::vector<RawVector> vectors_;
};

}  // namespace lakevec
