#include "lakevec/search/mmr.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "lakevec/search/plan.h"

namespace lakevec {
namespace {

constexpr int64_t kCandidatesPerVariedHit = 4;
constexpr int64_t kLeastCandidatesToVary = 20;
constexpr size_t kQueriesPerVaryingTask = 8;

// Returns indexes into one query's candidates. `vectors` has a null for a row without one.
std::vector<size_t> VaryOne(Context& context, const VectorField& field,
                            std::span<const float> distances, std::span<const RawVector> vectors,
                            size_t k, double mmr) {
  const std::vector<float> zero(field.dim);
  std::vector<RawVector> rows(vectors.begin(), vectors.end());
  for (RawVector& row : rows) {
    if (row == nullptr || FindUnusableElement(row, field.dim) < field.dim) row = zero.data();
  }
  ExactScorer scorer(field.metric);
  std::vector<float> last(field.dim);
  std::vector<float> from_hits(rows.size(), std::numeric_limits<float>::infinity());
  std::vector<bool> is_chosen(rows.size());
  std::vector<size_t> chosen = {0};
  while (chosen.size() < std::min(k, rows.size())) {
    context.Check();
    is_chosen[chosen.back()] = true;
    std::memcpy(last.data(), rows[chosen.back()], field.row_bytes());
    if (field.metric == Metric::kCosine) Normalize(last.data(), field.dim);
    const std::span<const float> from_last = scorer.Score({last.data(), 1, field.dim}, rows);
    std::optional<std::pair<double, size_t>> best;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (is_chosen[i]) continue;
      from_hits[i] = std::min(from_hits[i], from_last[i]);
      const double loss = mmr * distances[i] - (1 - mmr) * from_hits[i];
      if (!best || loss < best->first) best = {loss, i};
    }
    chosen.push_back(best->second);
  }
  return chosen;
}

}  // namespace

int64_t CandidatesToVary(const SearchRequest& request, int64_t k) {
  k = std::min<int64_t>(k, kMaxSearchedRows);
  return std::max(k, request.candidates.value_or(
                         std::max(kLeastCandidatesToVary, kCandidatesPerVariedHit * k)));
}

std::vector<size_t> ChooseVaried(Context& context, std::span<const Part> parts,
                                 const VectorField& field, const Hits& candidates, size_t k,
                                 double mmr) {
  if (candidates.size() == 0) return {};
  const size_t queries = candidates.queries.back() + 1;
  const std::vector<size_t> starts = candidates.Starts(queries);
  std::vector<std::vector<size_t>> chosen(queries);
  context.ParallelRanges(queries, kQueriesPerVaryingTask, [&](size_t begin, size_t end) {
    const std::span<const RowRef> rows = candidates.rows;
    LoadVectors(context, parts, field.column, rows.first(starts[end]).subspan(starts[begin]));
    VectorLocator locate(context, parts, field.column, field.dim);
    for (size_t q = begin; q < end; ++q) {
      std::vector<RawVector> vectors;
      for (size_t i = starts[q]; i < starts[q + 1]; ++i) vectors.push_back(locate(rows[i]));
      if (vectors.empty()) continue;
      const auto distances = std::span(candidates.distances).subspan(starts[q], vectors.size());
      chosen[q] = VaryOne(context, field, distances, vectors, k, mmr);
      locate.Release();
    }
  });
  std::vector<size_t> all;
  for (size_t q = 0; q < queries; ++q) {
    for (const size_t i : chosen[q]) all.push_back(starts[q] + i);
  }
  return all;
}

}  // namespace lakevec
