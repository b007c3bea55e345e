#include "lakevec/search/reranker.h"

#include <algorithm>

#include "lakevec/ann/core/sort_candidates.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/base/read_meter.h"

namespace lakevec {

size_t Reranker::Rescore(Matrix queries, std::span<std::vector<Candidate>> candidates) {
  if (AnyRemote(plan_.parts)) {
    std::vector<RowRef> rows;
    for (const std::vector<Candidate>& own : candidates) {
      for (const Candidate candidate : own) rows.push_back(plan_.Locate(candidate.row()));
    }
    LoadVectors(context_, plan_.parts, plan_.field.column, rows);
  }
  size_t count = 0;
  for (size_t q = 0; q < queries.rows; ++q) {
    if (!candidates[q].empty()) RescoreOne(queries.Slice(q, q + 1), candidates[q]);
    count += candidates[q].size();
  }
  return count;
}

void Reranker::RescoreOne(Matrix query, std::span<Candidate> candidates) {
  const size_t row_bytes = query.dim * sizeof(float);
  vectors_.clear();
  vectors_.reserve(candidates.size());
  for (const Candidate candidate : candidates) {
    const RowRef row = plan_.Locate(candidate.row());
    vectors_.push_back(locate_(row));
    if (vectors_.back() == nullptr) {
      Fail(Errc::kCorrupt, "the index holds row {} of {}, which has no vector", row.position,
           plan_.parts[row.source].file->path());
    }
    Prefetch(vectors_.back(), row_bytes);
  }
  const std::span<const float> distances = scorer_.Score(query, vectors_);
  for (size_t i = 0; i < candidates.size(); ++i)
    candidates[i] = {distances[i], candidates[i].row()};
  SortCandidates(candidates);
  locate_.Release();
  ReadMeter::Count(candidates.size(), candidates.size() * row_bytes);
}

}  // namespace lakevec
