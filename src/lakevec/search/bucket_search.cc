#include "lakevec/search/bucket_search.h"

#include <algorithm>
#include <mutex>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// An exact scan works on patches whose rows stay in the second-level cache.
constexpr size_t kPatchBytes = 192 << 10;
constexpr size_t kPatchQueries = 96;

// Scoring a stored vector takes about as long as this many rows of a list.
constexpr double kExactCost = 5;

std::shared_ptr<const RowFilter> ExcludedRows(Context& context, const SearchPlan& plan,
                                              const IndexedParts& indexed, size_t lists) {
  const auto parts = std::span(plan.parts).subspan(indexed.begin, indexed.end - indexed.begin);
  if (std::ranges::none_of(parts, [](const Part& part) { return part.hidden != nullptr; })) {
    return nullptr;
  }
  return indexed.excluded->Get(context.memory(), [&] {
    Bitmap excluded(plan.first_rows[indexed.end] - plan.first_rows[indexed.begin]);
    size_t first = 0;
    for (const Part& part : parts) {
      if (part.hidden) {
        part.hidden->ForEach([&](size_t position) { excluded.Set(first + position); });
      }
      first += part.file->rows();
    }
    return std::make_shared<RowFilter>(std::move(excluded), lists);
  });
}

void ScanPart(Context& context, const Definition& definition, const Part& part, uint32_t first_row,
              Matrix queries, Shortlists& shortlists) {
  if (part.live_rows() == 0) return;
  const auto pages = part.file->Vectors(context, definition.vector_column().value());
  if (!pages) return;
  const Metric metric = definition.metric();
  const size_t fitting_rows = kPatchBytes / (queries.dim * sizeof(float));
  const size_t strip_rows =
      RoundUp(std::clamp<size_t>(fitting_rows, 1, 384), 12);  // For 3 or 4 a step.
  const size_t blocks = CeilDiv(queries.rows, kPatchQueries);
  const size_t task_rows = strip_rows * 16;
  std::vector<std::mutex> locks(blocks);  // Each guards the shortlists of one block of queries.

  context.ParallelFor(CeilDiv(part.file->rows(), task_rows) * blocks, [&](size_t task) {
    const size_t block = task % blocks;
    const size_t first_query = block * kPatchQueries;
    const Matrix some =
        queries.Slice(first_query, std::min(queries.rows, first_query + kPatchQueries));
    const size_t end = std::min<size_t>(part.file->rows(), (task / blocks + 1) * task_rows);
    ExactScorer scorer(metric);
    std::vector<RawVector> vectors;
    std::vector<uint32_t> rows;
    Pins pins;
    for (uint32_t position = part.NextLive(task / blocks * task_rows); position < end;) {
      vectors.clear();
      rows.clear();
      for (; position < end && rows.size() < strip_rows; position = part.NextLive(position + 1)) {
        const RawVector vector = pages->Row(context, position, pins);
        if (vector == nullptr) continue;
        vectors.push_back(vector);
        rows.push_back(first_row + position);
      }
      const float* distance = scorer.Score(some, vectors).data();
      const std::lock_guard lock(locks[block]);
      for (size_t q = first_query; q < first_query + some.rows; ++q) {
        float bound = shortlists.bound(q);
        for (size_t r = 0; r < rows.size(); ++r, ++distance) {
          // Another engine may have stored a vector that is not finite. It is never a hit.
          if (!(*distance <= bound) || FindUnusableElement(vectors[r], queries.dim) < queries.dim) {
            continue;
          }
          shortlists.Offer(q, {*distance, rows[r]});
          bound = shortlists.bound(q);
        }
      }
    }
    context.Advance(some.rows * (end - task / blocks * task_rows));
  });
}

void SearchPayload(Context& context, const Definition& definition, const SearchPlan& plan,
                   const IndexedParts& indexed, Matrix queries, size_t k,
                   const SearchRequest& request, Shortlists& shortlists) {
  const size_t stored = plan.first_rows[indexed.end] - plan.first_rows[indexed.begin];
  size_t live = 0;
  for (uint32_t part = indexed.begin; part < indexed.end; ++part) {
    live += plan.parts[part].live_rows();
  }
  if (live == 0) return;
  const auto index = indexed.segment->payload->Open(context);
  const size_t nprobe = request.nprobe
                            ? std::min<size_t>(*request.nprobe, index->lists())
                            : indexed.segment->calibration.ChooseProbes(
                                  k, request.recall.value_or(kDefaultRecall), index->lists());

  // The fewer rows are left, the more lists must be probed to meet as many of them. The choice does
  // not look at the batch, so that a query's answer cannot depend on it.
  const double share = static_cast<double>(live) / static_cast<double>(stored);
  const double probed =
      std::min(1.0, static_cast<double>(nprobe) / static_cast<double>(index->lists()) / share);
  if (share * kExactCost < probed) {
    for (uint32_t part = indexed.begin; part < indexed.end; ++part) {
      ScanPart(context, definition, plan.parts[part], plan.first_rows[part], queries, shortlists);
    }
    return;
  }
  const auto filter = ExcludedRows(context, plan, indexed, index->lists());
  index->Search(context, queries,
                {.nprobe = nprobe,
                 .replace_excluded = !request.nprobe,
                 .filter = filter.get(),
                 .first_row = plan.first_rows[indexed.begin]},
                shortlists);
  context.Advance(queries.rows * stored);
}

}  // namespace

void SearchBucket(Context& context, const SearchPlan& plan, const BucketSplit& split,
                  Matrix queries, size_t k, const SearchRequest& request, Shortlists& shortlists) {
  for (const IndexedParts& indexed : split.indexed) {
    SearchPayload(context, *split.bucket->definition(), plan, indexed, queries, k, request,
                  shortlists);
  }
  for (const uint32_t part : split.unindexed) {
    ScanPart(context, *split.bucket->definition(), plan.parts[part], plan.first_rows[part], queries,
             shortlists);
  }
}

}  // namespace lakevec
